"""What a file of arrays says of all its frames: its version, sample rate and symmetries."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import FORMAT_VERSION, SYMMETRIES
from bonsma_hpc.data.names import quoted
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.arrays.array_like import Arrays
from bonsma_hpc.data.sources.arrays.companions import Companions
from bonsma_hpc.data.sources.arrays.labels import values_of
from bonsma_hpc.data.sources.source import (
    LayoutError,
    Source,
)


def check_version(arrays: Arrays) -> None:
    if "format_version" in arrays:
        version = _positive("format_version", arrays["format_version"])
        if version > FORMAT_VERSION:
            raise LayoutError(
                f"its format version is {version:g}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade bonsma-hpc."
            )


def take_attributes(source: Source, beside: Companions) -> None:
    if "format_version" in beside.arrays:
        beside.take("format_version")
    if "symmetries" in beside.arrays:
        source.symmetries = _symmetries(beside.take("symmetries"))
    generator = beside.arrays.get("generator")
    if generator is not None and generator.shape == () and generator.dtype.kind in "SU":
        source.generator = str(values_of(beside.take("generator"))[0])
    rates = beside.called(roles.SAMPLE_RATES)
    if name := roles.only(rates, "the sample rate", "", "sample_rate"):
        source.sample_rate = _positive(name, beside.take(name), source.frames)


def _symmetries(stored: Any) -> frozenset[str]:
    declared = " ".join(map(str, _few_values("symmetries", stored, len(SYMMETRIES) ** 2)))
    symmetries = frozenset(re.findall(r"[^\s,]+", declared.lower()))
    if unknown := symmetries - SYMMETRIES:
        raise LayoutError(
            f"`symmetries` has the unknown entry {quoted(min(unknown))}. "
            f"Choose among {', '.join(sorted(SYMMETRIES))}."
        )
    return symmetries


def _few_values(name: str, array: Any, most: int) -> NDArray[Any]:
    if math.prod(array.shape) > most:
        raise LayoutError(f"{name} has shape {array.shape}, which is too large. Rename it.")
    return np.unique(values_of(array))


def _positive(name: str, array: Any, most: int = 1) -> float:
    """It may be stored up to `most` times over."""
    values = _few_values(name, array, most)
    if values.size != 1 or values.dtype.kind not in "iuf" or not 0 < values[0] < np.inf:
        held = ", ".join(map(str, values[:3])) or "empty"
        raise LayoutError(f"{name} is {held}. Store one positive number, or remove it.")
    return float(values[0])
