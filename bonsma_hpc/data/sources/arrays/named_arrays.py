"""One array of frames with others beside it: our own format, RadioML 2018, and people's own."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import find_name, listed
from bonsma_hpc.data.sources.arrays import axes as shapes
from bonsma_hpc.data.sources.arrays import frame_labels, roles
from bonsma_hpc.data.sources.arrays.array_frames import ArrayFrames, Part
from bonsma_hpc.data.sources.arrays.array_like import Arrays, Unreadable
from bonsma_hpc.data.sources.arrays.attributes import check_version, take_attributes
from bonsma_hpc.data.sources.arrays.companions import Companions
from bonsma_hpc.data.sources.arrays.containers import NPY, Container
from bonsma_hpc.data.sources.arrays.label_table import (
    find_label_file,
    read_label_table,
    read_snr_table,
)
from bonsma_hpc.data.sources.arrays.labels import is_vector, number_names, values_of
from bonsma_hpc.data.sources.sheet import Table
from bonsma_hpc.data.sources.source import (
    DEFAULT_FRAME_LENGTH,
    UNLABELLED,
    LayoutError,
    Reading,
    Source,
    from_zero,
)

_WITHOUT_SNRS = "or do without SNRs: --no-snrs."


def read_named_arrays(path: Path, container: Container, arrays: Arrays, reading: Reading) -> Source:
    check_version(arrays)
    name = _find_frames(arrays, reading)
    frames, beside = arrays[name], Companions(arrays, name, bool(reading.frames_from))
    if not shapes.readings(frames):
        shapes.choose_axes(name, frames, None)  # Says why these are no frames.
    label_file = reading.label_file
    if label_file is None and container == NPY and not beside.arrays:
        label_file = find_label_file(path, reading)
    labels = _find_labels(label_file, frames, beside, reading)
    counts = [] if labels is None else _counts(labels, beside)
    axes = shapes.choose_axes(
        name,
        frames,
        reading.axes,
        counts=counts,
        frame_length=reading.frame_length,
        is_matlab=container.is_matlab,
    )
    count, length = (shapes.size_of(role, axes, frames) for role in (shapes.FRAMES, shapes.SAMPLES))
    found, left_out = [container.name, shapes.describe(name, frames, axes)], []
    if shapes.FRAMES not in axes and not counts:
        samples, length = length, reading.frame_length or DEFAULT_FRAME_LENGTH
        count, rest = divmod(samples, length)
        if not count:
            raise LayoutError(f"{name} has {samples} samples, and one frame takes {length}.")
        found.append(f"One recording, cut into frames of {length:,} samples")
        left_out += [f"The last {rest:,} samples, which do not fill a frame"] * bool(rest)
    elif not counts and not reading.axes:
        found[-1] += " (--axes gives another order)"
    elif not reading.axes and axes != shapes.readings(frames)[0]:
        found[-1] += ", as the number of labels shows"
    refuse_past_limits(frames=count, frame_length=length)
    if labels is not None and count not in counts:
        raise _misfit(labels, beside, f"{name} has shape {frames.shape}", count)

    store = ArrayFrames(path, container, arrays, [Part(name, frames.shape, axes, count)], length)
    source = Source(
        store,
        frame_length=length,
        classes=(),
        labels=np.full(count, UNLABELLED),
        found=found + store.centre(arrays, reading),
        left_out=left_out,
        label_file=label_file,
    )
    take_attributes(source, beside)
    _take_columns(source, labels, beside, reading)
    if shapes.FRAMES not in axes and not counts and source.groups is None:
        source.groups = np.zeros(count, np.int64)
    source.left_out += beside.left_out(count, source.snrs is None and not reading.no_snrs)
    return source


def _find_frames(arrays: Arrays, reading: Reading) -> str:
    if reading.frames_from:
        return roles.named_by_user(reading.frames_from, arrays)
    if "X" in arrays:
        return "X"
    # Labels of two classes, one-hot, have the shape of a recording.
    unclaimed = [name for name in arrays if not roles.called(roles.LABELS, [name])]
    possible = [name for name in unclaimed if shapes.readings(arrays[name])]
    named = roles.called(roles.FRAMES, arrays)
    candidates = [name for name in named if name in possible] or possible or named
    if 1 < len(candidates) <= roles.MOST_SETS:
        labels = {
            n for rival in candidates for n in roles.called_alike(roles.LABELS, arrays, rival)
        }
        candidates = [name for name in candidates if name not in labels]
    if len(arrays) == 1:
        candidates = candidates or unclaimed
    if len(candidates) > roles.MOST_SETS:
        raise LayoutError(
            f"it has {len(candidates):,} arrays of samples: {listed(candidates, 5)}. Stack them "
            "into one array X, with their labels in Y, or take one alone with --frames-from NAME."
        )
    if (name := roles.only(candidates, "the frames", "--frames-from")) is None:
        raise LayoutError(
            f"it has no array of frames (it holds {listed(arrays)}). Store them as X, with shape "
            "(frames, length, 2)."
        )
    return name


def _find_labels(
    file: Path | None, frames: Any, beside: Companions, reading: Reading
) -> Table | str | None:
    """A file's table, or the name of an array."""
    if file and file.suffix != ".npy":
        names_an_array = reading.snrs_from and find_name(reading.snrs_from, beside.arrays)
        return read_label_table(
            file, reading, not (reading.no_snrs or reading.snr_file or names_an_array)
        )
    sizes = {shapes.size_of(shapes.FRAMES, axes, frames) for axes in shapes.readings(frames)}
    name = beside.add_file(file) if file else frame_labels.find_labels(beside, sizes, reading)
    if isinstance(unreadable := beside.arrays.get(name), Unreadable):
        raise unreadable.refusal
    return name


def _counts(labels: Table | str, beside: Companions) -> list[int]:
    if isinstance(labels, Table):
        return [labels.rows]
    return frame_labels.counts_of(beside.arrays[labels])


def _misfit(labels: Table | str, beside: Companions, frames: str, count: int) -> LayoutError:
    if isinstance(labels, Table):
        return _table_misfit(labels, f"{frames}, read as {count:,} frames", count, "--labels-from")
    return LayoutError(
        f"{labels} has shape {beside.arrays[labels].shape}, but {frames}. Give each frame one "
        "label, or name another array of labels with --labels-from."
    )


def _table_misfit(table: Table, frames: str, count: int, option: str) -> LayoutError:
    may_be_headed = not table.has_header and table.rows == count + 1
    return LayoutError(
        f"{table.name} has {table.rows:,} rows, but {frames}. Give each frame one row."
        + f" If its first line is a heading, give that with {option}." * may_be_headed
    )


def _take_columns(
    source: Source, labels: Table | str | None, beside: Companions, reading: Reading
) -> None:
    """Labels come last, since the SNRs help to recognise a published data set."""
    stored = beside.take(labels) if isinstance(labels, str) else None
    if isinstance(labels, Table):
        _note_table(source, labels)
        source.groups = None if labels.groups is None else number_names(labels.groups)[1]
    elif labels and (pairs := frame_labels.as_pairs(stored, source.frames)):
        stored = pairs.names
        if reading.no_snrs or reading.snr_file or reading.snrs_from:
            source.left_out.append(f"The SNRs in {labels}")
        else:
            _take_snrs(source, labels, pairs.snrs)
    if source.snrs is None and not reading.no_snrs:
        _find_snrs(source, beside, reading)
    name = roles.only(beside.called(roles.GROUPS), "the recordings", "", "group")
    if name and source.groups is None:
        remedy = "or rename it if it does not give their recordings."
        source.groups = from_zero(_column(name, beside.take(name), source.frames, remedy))
        source.found.append(f"Recordings from {name}")
    if isinstance(labels, Table):
        frame_labels.take_table_labels(source, labels, beside, reading)
    elif labels:
        frame_labels.take_labels(source, labels, stored, beside, reading)


def _note_table(source: Source, table: Table) -> None:
    source.snrs = table.snrs
    source.found.append(table.found)
    source.left_out += table.left_out


def _find_snrs(source: Source, beside: Companions, reading: Reading) -> None:
    file, name = reading.snr_file, None
    if file and file.suffix != ".npy":
        table = read_snr_table(file, reading)
        if table.rows != source.frames:
            frames = f"there are {source.frames:,} frames"
            raise _table_misfit(table, frames, source.frames, "--snrs-from")
        _note_table(source, table)
    elif file:
        name = beside.add_file(file)
    elif reading.snrs_from:
        name = roles.named_by_user(reading.snrs_from, beside.arrays)
    else:
        name = roles.only(beside.called(roles.SNRS), "the SNRs", "--snrs-from", "Z")
    if name:
        stored = beside.take(name)
        _take_snrs(source, name, _column(name, stored, source.frames, _WITHOUT_SNRS))
        if source.snrs is not None and math.prod(stored.shape) < source.frames:
            source.found[-1] += ": one value for every frame"


def _column(name: str, array: Any, frames: int, way_out: str) -> NDArray[Any]:
    """A single value stands for every frame."""
    if not is_vector(array) or math.prod(array.shape) not in (1, frames):
        raise LayoutError(
            f"{name} has shape {array.shape}, but there are {frames:,} frames. "
            f"Store one value for each frame, {way_out}"
        )
    return np.resize(values_of(array), frames) if math.prod(array.shape) == 1 else values_of(array)


def _take_snrs(source: Source, name: str, values: NDArray[Any]) -> None:
    if values.dtype.kind not in "iuf":
        raise LayoutError(
            f"{name} holds {values.dtype}, not numbers. Store SNRs in dB, {_WITHOUT_SNRS}"
        )
    snrs = values.astype(np.float64)
    if np.isnan(snrs).all():
        source.left_out.append(f"The SNRs in {name}, which are all NaN")
        return
    if not (finite := np.isfinite(snrs)).all():
        raise LayoutError(
            f"the SNR of frame {finite.argmin()} is {snrs[finite.argmin()]}. "
            f"Store a finite SNR for every frame, {_WITHOUT_SNRS}"
        )
    source.snrs = snrs
    source.found.append(f"SNRs from {name}")
