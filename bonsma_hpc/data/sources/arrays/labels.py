"""Labels as text, whole numbers or one-hot rows, and the names of their classes."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data import layout
from bonsma_hpc.data.names import folded, listed
from bonsma_hpc.data.sources.arrays.array_like import as_text
from bonsma_hpc.data.sources.source import LayoutError, Rows

Names = tuple[str, ...]


def values_of(array: Any) -> NDArray[Any]:
    """All of an array of about one value a frame, flat, as numbers or as text."""
    layout.refuse_past_limits(frames=max(array.shape, default=0))
    values = np.ravel(array[()])
    if values.dtype.kind == "O":  # MATLAB's cells hold arrays of one item.
        values = np.array([_single(item) for item in values])
    if values.dtype.kind not in "SU":
        return values
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([as_text(text) for text in distinct.tolist()], str)[which]


def _single(item: Any) -> Any:
    """Blank, unless it is just one number or text."""
    if isinstance(item, np.ndarray | np.generic) and item.size == 1:
        item = item.item()
    elif isinstance(item, list | tuple) and len(item) == 1:
        item = item[0]
    if isinstance(item, bytes):
        return as_text(item)
    return item if isinstance(item, str | int | float) else ""


def is_vector(array: Any) -> bool:
    return sum(size != 1 for size in array.shape) <= 1


def number_names(texts: Sequence[str]) -> tuple[Names, Rows]:
    """Sorted classes, and each text's index. Spellings that differ only in case are one class."""
    spelling: dict[str, str] = {}
    counts = Counter(texts)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spelling.setdefault(folded(text), text)
    order = sorted(spelling, key=lambda key: (len(key) if key.isdigit() else np.inf, key))
    place = {key: index for index, key in enumerate(order)}
    index_of = {text: place[folded(text)] for text in counts}
    labels = np.array([index_of[text] for text in texts], np.int64)
    return tuple(spelling[key] for key in order), labels


def whole_numbers(name: str, values: NDArray[Any]) -> Rows:
    if values.dtype.kind not in "iufb":
        raise LayoutError(f"{name} holds {values.dtype}. Store labels as numbers or as text.")
    with np.errstate(invalid="ignore"):
        numbers = values.astype(np.int64)
    if not (whole := numbers == values).all():
        raise LayoutError(
            f"the label of frame {whole.argmin()} is {values[whole.argmin()]}. "
            f"Store whole numbers, names or one-hot rows in {name}."
        )
    return numbers


def decode_one_hot(name: str, array: Any, frames: int) -> Rows:
    columns = math.prod(array.shape) // frames
    layout.refuse_past_limits(classes=columns)
    if array.dtype.kind not in "iufb" or not columns:
        raise LayoutError(
            f"{name} has shape {array.shape}, and is neither one-hot rows nor pairs of a class's "
            "name and an SNR. Store one label for each frame, and any SNRs in another array."
        )
    numbers = np.empty(frames, np.int64)
    step = layout.rows_per_block(8 * columns)
    for start in range(0, frames, step):
        some = slice(start, min(start + step, frames))
        rows = array[(some,)] if array.shape[0] == frames else array[slice(None), some].T
        ones = rows == 1
        valid = ones.any(axis=1) & (np.count_nonzero(rows, axis=1) == 1)
        if not valid.all():
            raise LayoutError(
                f"row {start + valid.argmin()} of {name} is not one-hot. Give each frame exactly "
                "one class: a single 1 among zeros."
                + " If its columns are labels and SNRs, save them as two arrays."
                * (columns == 2)
            )
        numbers[start : start + step] = ones.argmax(axis=1)
    return numbers


def name_numbers(numbers: Rows, names: Names, columns: int | None) -> tuple[Names, Rows]:
    """The classes that have frames, and each frame's index. One-hot labels give their `columns`."""
    present = np.unique(numbers)
    layout.refuse_past_limits(classes=len(present))
    labels = np.searchsorted(present, numbers)
    if not names:
        return tuple(str(number) for number in present), labels
    if (repeated := Counter(names).most_common(1)[0])[1] > 1:
        raise LayoutError(f"its class list has {repeated[0]!r} {repeated[1]} times. Name it once.")
    if len(names) == len(present):
        return names, labels
    if columns:
        firsts = [0] if columns == len(names) else []
    else:
        firsts = [
            first for first in (0, 1) if first <= present[0] <= present[-1] < len(names) + first
        ]
    if len(firsts) != 1:
        found = f"{columns} columns" if columns else f"labels {present[0]} to {present[-1]}"
        doubt = ", which could count from 0 or from 1" if firsts else ""
        raise LayoutError(
            f"there are {len(names)} class names for {found}{doubt}. Name the {len(present)} "
            "classes that have frames, in order, with --class-names."
        )
    return tuple(names[number - firsts[0]] for number in present), labels


def merged_spellings(texts: Iterable[str], classes: Names) -> list[str]:
    """The line for `found`, if `number_names` has made one class of several spellings."""
    others = sorted(set(texts) - set(classes))
    return [f"Taken as the class that differs only in case: {listed(others, 5)}"] * bool(others)
