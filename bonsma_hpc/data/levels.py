"""What the level of some frames shows: frames of zeros, and a strong DC term."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.names import listed
from bonsma_hpc.data.sources.source import Frames, Rows

_STRONG_DC = 0.25


def are_zeros(block: Frames) -> NDArray[np.bool_]:
    return np.asarray(~block.any(axis=(1, 2)))


def relative_means(block: Frames) -> NDArray[np.complex64]:
    """Each frame's mean, over its RMS level. 0 for a frame of zeros."""
    samples = block.view(np.complex64)[..., 0]
    with np.errstate(all="ignore"):
        power = np.einsum("nij,nij->n", block, block) / block.shape[1]
        return np.asarray(np.nan_to_num(samples.mean(axis=1) / np.sqrt(power), posinf=0, neginf=0))


def dc_warning(means: NDArray[np.complex64], labels: Rows, classes: Sequence[str]) -> list[str]:
    """A mean counts as DC only if it keeps its phase from frame to frame, as no modulation's does.

    `means` are `relative_means`. Frames without a label count as one more class.
    """
    names, labels = [*classes, "unlabelled"], labels % (len(classes) + 1)
    sums = np.bincount(labels, means.real) + 1j * np.bincount(labels, means.imag)
    shares = np.abs(sums / np.maximum(np.bincount(labels, means != 0), 1)) ** 2
    if not len(strong := np.flatnonzero(shares > _STRONG_DC)):
        return []
    return [
        f"A constant (DC) term holds up to {shares.max():.0%} of the power in "
        f"the frames of {listed(names[label] for label in strong)}. Unless it is the "
        "signal's own carrier, subtract it: a model will learn it, or be misled by it."
    ]
