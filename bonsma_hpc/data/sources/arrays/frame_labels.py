"""Finds the labels of an array of frames, beside it or in another file, and names their classes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import folded, listed, quoted, tally
from bonsma_hpc.data.sources.arrays import benchmark_classes as benchmarks
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.arrays.array_like import Unreadable
from bonsma_hpc.data.sources.arrays.companions import Companions
from bonsma_hpc.data.sources.arrays.labels import (
    Names,
    decode_one_hot,
    is_vector,
    merged_spellings,
    name_numbers,
    number_names,
    values_of,
    whole_numbers,
)
from bonsma_hpc.data.sources.sheet import Table
from bonsma_hpc.data.sources.source import LayoutError, Reading, Rows, Source


@dataclass(frozen=True)
class Pairs:
    """A class's name and an SNR for each frame, as RadioML 2016's notebooks keep them."""

    names: NDArray[Any]
    snrs: NDArray[np.float64]


def find_labels(beside: Companions, sizes: Collection[int], reading: Reading) -> str | None:
    """`sizes` are the numbers of frames that there could be."""
    if reading.labels_from:
        return roles.named_by_user(reading.labels_from, beside.arrays)
    named = beside.called(roles.LABELS)
    fitting = [name for name in named if set(sizes) & set(counts_of(beside.arrays[name]))]
    if not reading.needs_labels:
        fitting = [name for name in fitting if not isinstance(beside.arrays[name], Unreadable)]
        return roles.only(fitting, "the labels", "--labels-from", "Y")
    misfits = [name for name in named if not roles.called(roles.CLASS_NAMES, [name])]
    name = roles.only(
        named if "Y" in named else fitting or misfits, "the labels", "--labels-from", "Y"
    )
    if name is None:
        remedy = "Name their array with --labels-from" if beside.arrays else "Add them as Y"
        raise LayoutError(
            f"it has no labels (beside the frames it holds {listed(beside.arrays)}). {remedy}, or "
            "give a CSV or .npy file of them with --label-file."
        )
    return name


def counts_of(labels: Any) -> list[int]:
    """How many frames these could be the labels of. One-hot labels may lie either way."""
    if is_vector(labels) or len(labels.shape) > 2:
        return [math.prod(labels.shape)]
    return list(labels.shape)


def as_pairs(stored: Any, frames: int) -> Pairs | None:
    if stored.dtype.kind not in "OSU" or stored.shape not in ((frames, 2), (2, frames)):
        return None
    values = values_of(stored).reshape(stored.shape)
    first, second = values.T if stored.shape == (frames, 2) else values
    match _as_numbers(first), _as_numbers(second):
        case None, np.ndarray() as snrs:
            return Pairs(first, snrs)
        case np.ndarray() as snrs, None:
            return Pairs(second, snrs)
    return None


def _as_numbers(texts: NDArray[Any]) -> NDArray[np.float64] | None:
    try:
        return texts.astype(np.float64)
    except ValueError:
        return None


def take_labels(
    source: Source, name: str, stored: Any, beside: Companions, reading: Reading
) -> None:
    names, columns = _ClassList.of(beside, name, source.frames, reading), None
    if len(stored.shape) == 2 and not is_vector(stored):
        numbers = decode_one_hot(name, stored, source.frames)
        columns = math.prod(stored.shape) // source.frames
    elif (values := values_of(stored)).dtype.kind == "U":
        if (blank := values == "").any():
            raise LayoutError(f"frame {blank.argmax()} has no label in {name}. Give it one.")
        source.found.append(f"Labels from {name}: names")
        _take_names(source, values.tolist(), names)
        return
    else:
        numbers = whole_numbers(name, values)
    source.found.append(f"Labels from {name}: {'one-hot' if columns else 'numbers'}")
    if not names.names and benchmarks.is_radioml_2018(source, numbers, columns):
        origin = "RadioML 2018.01A, whose shape it has (--class-names gives others)"
        names = _ClassList(benchmarks.RADIOML_2018_CLASSES, f"the corrected list of {origin}")
    elif benchmarks.is_wrong_radioml_list(names.names):
        names = _corrected(source, names, "format_version" in beside.arrays, reading)
    _take_numbers(source, numbers, names, columns)


def take_table_labels(source: Source, table: Table, beside: Companions, reading: Reading) -> None:
    names, numbers = _ClassList.of(beside, "", source.frames, reading), table.numbers()
    # Under a heading, numbers such as 01 or 2.0 are names as they stand, unless two are equal.
    if numbers is None or (
        table.has_header and not names.names and len(set(table.labels)) == len(np.unique(numbers))
    ):
        _take_names(source, table.labels, names)
        return
    if not names.names and (known := benchmarks.hisarmod_classes(numbers)):
        names = _ClassList(known, "HisarMod, whose numbers it has (--class-names gives others)")
    _take_numbers(source, numbers, names, None)


@dataclass(frozen=True)
class _ClassList:
    names: Names = ()
    origin: str = ""

    @classmethod
    def of(cls, beside: Companions, labels: str, frames: int, reading: Reading) -> "_ClassList":
        """A list called `mods` or `labels` counts too, if it is text and not one a frame."""
        if reading.class_names:
            return cls(reading.class_names, "--class-names")
        texts = [
            name
            for name in beside.plainly_called(roles.LABELS)
            if beside.arrays[name].dtype.kind in "OSU"
            and counts_of(beside.arrays[name]) != [frames]
        ]
        lists = [name for name in beside.called(roles.CLASS_NAMES) or texts if name != labels]
        if len(lists) > 1 and "classes" not in lists:
            raise LayoutError(
                f"the class names could be any of {listed(lists)}. Give them with --class-names."
            )
        if not lists:
            return cls()
        name = "classes" if "classes" in lists else lists[0]
        refuse_past_limits(classes=math.prod(beside.arrays[name].shape))
        return cls(tuple(str(item) for item in values_of(beside.take(name)).tolist()), name)


def _corrected(source: Source, names: _ClassList, is_ours: bool, reading: Reading) -> _ClassList:
    wrong = f"{names.origin} has the order of RadioML 2018.01A's classes.txt, which is wrong"
    if reading.class_names or is_ours or reading.as_before_format_4:
        source.found.append(
            f"Warning: {wrong}. The right one is {','.join(benchmarks.RADIOML_2018_CLASSES)}"
        )
        return names
    source.left_out.append(f"The stored class names: {wrong}")
    origin = "the corrected list of RadioML 2018.01A (--class-names gives others)"
    return _ClassList(benchmarks.RADIOML_2018_CLASSES, origin)


def _take_numbers(source: Source, numbers: Rows, names: _ClassList, columns: int | None) -> None:
    source.classes, source.labels = name_numbers(numbers, names.names, columns)
    if names.names:
        if "" in source.classes:
            raise LayoutError(f"{names.origin} has a blank name. Give all with --class-names.")
        first = f"{numbers.min()} is {quoted(source.classes[0])}"
        source.found.append(f"Class names from {names.origin}: {first}, and so on")
        _note_empty_classes(source, names)


def _take_names(source: Source, texts: Sequence[str], names: _ClassList) -> None:
    classes, labels = number_names(texts)
    refuse_past_limits(classes=len(classes))
    place = {folded(name): index for index, name in enumerate(names.names)}
    order = np.argsort(
        [place.get(folded(name), len(names.names)) for name in classes], kind="stable"
    )
    source.classes, source.labels = tuple(classes[at] for at in order), np.argsort(order)[labels]
    source.found += merged_spellings(texts, classes)
    if names.names:
        source.found.append(
            f"The labels are names already, so {names.origin} gives only their order"
        )
        _note_empty_classes(source, names)


def _note_empty_classes(source: Source, names: _ClassList) -> None:
    present = set(map(folded, source.classes))
    empty = [name for name in names.names if folded(name) not in present]
    source.left_out += tally(empty, "class name", "without frames")
