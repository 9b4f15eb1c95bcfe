"""An array for each class, or each class and SNR: RadioML 2016, and the paper's authors' files."""

import math
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import folded, tally
from bonsma_hpc.data.sources.arrays import axes as shapes
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.arrays.array_frames import ArrayFrames, Part
from bonsma_hpc.data.sources.arrays.array_like import Arrays, as_text
from bonsma_hpc.data.sources.arrays.axes import FRAMES, IQ, SAMPLES, Axes
from bonsma_hpc.data.sources.arrays.companions import unused_arrays
from bonsma_hpc.data.sources.arrays.containers import Container
from bonsma_hpc.data.sources.arrays.labels import merged_spellings, number_names
from bonsma_hpc.data.sources.source import FrameStore, LayoutError, Reading, Source

_AUTHORS_FIELD = re.compile(r"ds/(.+?)rer(neg)?(\d+)(?:rer\w+)?")
_AUTHORS_ROWS = 14
_RADIOML_2016_10A = (220_000, 128, 11)
_RADIOML_AXES = (FRAMES, IQ, SAMPLES)
# Distances between halves of frames that are scaled to unit length; float32 rounds at 1e-7.
_SAME, _DIFFERENT = 1e-5, 1e-2


class _Cell(NamedTuple):
    name: str
    snr: float | None
    key: Hashable
    axes: Axes


def is_radioml_2016(arrays: Arrays) -> bool:
    return any(isinstance(key, tuple) for key in arrays)


def is_authors(arrays: Arrays) -> bool:
    return any(_AUTHORS_FIELD.fullmatch(key) for key in arrays)


def is_named_by_class(arrays: Arrays) -> bool:
    """Several arrays of frames, most of them called after a modulation, and no labels."""
    names = _arrays_of_frames(arrays)
    known = [name for name in names if roles.is_modulation(name)]
    # With a number for each signal, as in QPSK_17, the names are not those of classes.
    are_classes = not any(re.search(r"[/.]|[_ -]\d+$", name) for name in names)
    is_most = len(known) > max(1, len(names) / 2)
    return is_most and are_classes and not roles.called(roles.LABELS | roles.FRAMES, arrays)


def _arrays_of_frames(arrays: Arrays) -> list[str]:
    possible = ((name, shapes.readings(array)) for name, array in arrays.items())
    return [name for name, ways in possible if ways and FRAMES in ways[0]]


def read_named_by_class(
    path: Path, container: Container, arrays: Arrays, reading: Reading
) -> Source:
    cells = [
        _Cell(
            name,
            None,
            name,
            shapes.choose_axes(
                name,
                arrays[name],
                reading.axes,
                is_matlab=container.is_matlab,
                frame_length=reading.frame_length,
            ),
        )
        for name in _arrays_of_frames(arrays)
    ]
    return _join(path, container, arrays, cells, "with an array for each class", reading)


def read_radioml_2016(path: Path, container: Container, arrays: Arrays, reading: Reading) -> Source:
    cells = [_radioml_cell(key, arrays[key], reading) for key in arrays if isinstance(key, tuple)]
    source = _join(path, container, arrays, cells, "in RadioML 2016's layout", reading)
    size = (source.frames, source.frame_length, len(source.classes))
    if size == _RADIOML_2016_10A and "AM-SSB" in source.classes:
        source.found.append(
            "Shaped like RadioML 2016.10a, whose AM-SSB is only noise (--exclude-class drops it)"
        )
    follows = _follows_on(source.store, source.frames)
    if follows.any():
        source.groups, source.neighbours_overlap = np.cumsum(~follows) - 1, True
        source.found.append("Neighbouring frames overlap by half, as in RadioML 2016.04c")
    return source


def read_authors(path: Path, container: Container, arrays: Arrays, reading: Reading) -> Source:
    cells = [_authors_cell(key, array) for key, array in arrays.items() if key.startswith("ds/")]
    source = _join(path, container, arrays, cells, "from the paper's authors' generator", reading)
    source.found.append("Rows 0 and 1 are taken: the received I and Q")
    if any(arrays[cell.key].shape[1:2] > (2,) for cell in cells):
        source.left_out.append("The other rows of each array, among them the clean signal")
    return source


def _radioml_cell(key: Any, array: Any, reading: Reading) -> _Cell:
    try:
        name, snr = key
        if not isinstance(name, str | bytes | int) or not math.isfinite(snr := float(snr)):
            raise ValueError
    except (TypeError, ValueError, OverflowError) as error:
        raise LayoutError(f"it has the key {key!r}. Every key must be (class, SNR).") from error
    shape = array.shape
    if len(shape) == 3 and shape[1] == 2 < shape[2] and shapes.readings(array) and not reading.axes:
        return _Cell(as_text(name), snr, key, _RADIOML_AXES)
    if 0 in shape:
        return _Cell(as_text(name), snr, key, ())
    axes = shapes.choose_axes(
        repr(key), array, reading.axes, counts=() if reading.axes else shape[:1]
    )
    return _Cell(as_text(name), snr, key, axes)


def _authors_cell(key: str, array: Any) -> _Cell:
    if not (match := _AUTHORS_FIELD.fullmatch(key)):
        raise LayoutError(
            f"{key} is not named like QPSKrerneg6rer4rer0rer1rer1. Rename or remove it."
        )
    shape = array.shape
    is_as_made = len(shape) == 3 and 2 <= shape[1] <= _AUTHORS_ROWS and array.dtype.kind in "iuf"
    if 0 not in shape and not is_as_made:
        raise LayoutError(
            f"{key} has shape {shape} and holds {array.dtype}. The authors' generator writes real "
            f"(frames, {_AUTHORS_ROWS}, length)."
        )
    return _Cell(match[1], -int(match[3]) if match[2] else int(match[3]), key, _RADIOML_AXES)


def _in_order(cells: list[_Cell], arrays: Arrays) -> list[_Cell]:
    """Those that have frames. A dict's order depends on the Python that saved it."""
    filled = [cell for cell in cells if 0 not in arrays[cell.key].shape]
    if not filled:
        raise LayoutError("it has no array of frames for any class and SNR. Give a file that has.")
    return sorted(filled, key=lambda cell: (folded(cell.name), cell.snr or 0))


def _join(
    path: Path,
    container: Container,
    arrays: Arrays,
    every: list[_Cell],
    kind: str,
    reading: Reading,
) -> Source:
    cells = _in_order(every, arrays)
    first, parts = cells[0], []
    length = shapes.size_of(SAMPLES, first.axes, arrays[first.key])
    for cell in cells:
        array = arrays[cell.key]
        if (other := shapes.size_of(SAMPLES, cell.axes, array)) != length:
            raise LayoutError(
                f"{first.key} has frames of {length} samples, and {cell.key} of {other}. "
                "Give frames of one length."
            )
        parts.append(
            Part(cell.key, array.shape, cell.axes, shapes.size_of(FRAMES, cell.axes, array))
        )
    counts = [part.frames for part in parts]
    refuse_past_limits(frames=sum(counts), frame_length=length)
    names = [cell.name for cell in cells]
    classes, labels = number_names(names)
    store = ArrayFrames(path, container, arrays, parts, length)
    empty = [str(cell.key) for cell in every if 0 in arrays[cell.key].shape]
    example = shapes.describe(
        f"{len(cells)} arrays such as {first.key}", arrays[first.key], first.axes
    )
    return Source(
        store=store,
        frame_length=length,
        classes=classes,
        labels=np.repeat(labels, counts),
        found=[
            f"{container.name}, {kind}",
            example,
            *store.centre(arrays, reading),
            *merged_spellings(names, classes),
        ],
        left_out=tally(empty, "array", "without frames")
        + unused_arrays(set(arrays) - {cell.key for cell in every}),
        snrs=None
        if first.snr is None
        else np.array([cell.snr for cell in cells], float).repeat(counts),
    )


def _follows_on(store: FrameStore, frames: int) -> NDArray[np.bool_]:
    """Whether each frame starts with the second half of the one before, at whatever scale."""
    follows, last_tail = [], None
    for block in store.read(np.arange(frames)):
        half = block.shape[1] // 2
        with np.errstate(all="ignore"):
            heads, tails = (
                part.reshape(len(block), -1) / np.linalg.norm(part, axis=(1, 2))[:, None]
                for part in (block[:, :half], block[:, -half:])
            )
            before = np.vstack([-heads[0] if last_tail is None else last_tail, tails[:-1]])
            repeats = np.linalg.norm(heads - before, axis=1) < _SAME
            # Halves of a constant or periodic signal are alike without sharing a sample.
            varies = np.linalg.norm(heads - tails, axis=1) > _DIFFERENT
        follows.append(repeats & varies)
        last_tail = tails[-1]
    return np.concatenate(follows)
