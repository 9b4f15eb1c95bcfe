"""One array of frames with others beside it: our own format, RadioML 2018, and people's own."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import FORMAT_VERSION, SYMMETRIES
from bonsma_hpc.data.names import folded, listed
from bonsma_hpc.data.sources import axes as shapes
from bonsma_hpc.data.sources import roles
from bonsma_hpc.data.sources.array_frames import ArrayFrames, Part
from bonsma_hpc.data.sources.containers import MAT5, MAT73, NPY, Arrays, Container, MatlabObject
from bonsma_hpc.data.sources.label_table import LabelTable, find_label_file, read_label_table
from bonsma_hpc.data.sources.labels import (
    Names,
    decode_one_hot,
    is_vector,
    name_numbers,
    number_names,
    values_of,
    whole_numbers,
)
from bonsma_hpc.data.sources.source import (
    DEFAULT_FRAME_LENGTH,
    UNLABELLED,
    LayoutError,
    Reading,
    Source,
    from_zero,
    import_option,
)

# DeepSig's file holds no names, and the list that ships with it is in the wrong order.
RADIOML_2018_SHAPE = (2_555_904, 1024)
RADIOML_2018_SNRS = range(-20, 31, 2)
RADIOML_2018_CLASSES = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK"),
    *("16APSK", "32APSK", "64APSK", "128APSK", "16QAM", "32QAM", "64QAM", "128QAM", "256QAM"),
    *("AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM", "GMSK", "OQPSK"),
)


def read_named_arrays(path: Path, container: Container, arrays: Arrays, reading: Reading) -> Source:
    _check_version(arrays)
    name = _find_frames(arrays, reading)
    frames, others = arrays[name], {key: arrays[key] for key in arrays if key != name}
    label_file = reading.label_file
    if label_file is None and container == NPY:
        label_file = find_label_file(path, reading)
    table = read_label_table(label_file, reading) if label_file else None
    labels = None if table else _find_labels(others, frames, reading)

    counts = [len(table.labels)] if table else _counts(others[labels]) if labels else []
    axes = shapes.choose_axes(
        name,
        frames,
        reading.axes,
        counts=counts,
        frame_length=reading.frame_length,
        usual=None if container in (MAT5, MAT73) else shapes.OUR_AXES,
    )
    count, length = (shapes.size_of(role, axes, frames) for role in (shapes.FRAMES, shapes.SAMPLES))
    if counts and count not in counts:
        held = (
            f"{labels} has shape {others[labels].shape}"
            if labels
            else f"{label_file} has {counts[0]:,} rows"
        )
        raise LayoutError(
            f"{held}, but {name} has shape {frames.shape}. Give each frame one label, or "
            f"say which axis counts the frames with {import_option('--axes')}."
        )
    if shapes.FRAMES not in axes and not counts:
        samples, length = length, reading.frame_length or DEFAULT_FRAME_LENGTH
        if not (count := samples // length):
            raise LayoutError(f"{name} has {samples} samples, and one frame takes {length}.")

    store = ArrayFrames(path, container, arrays, [Part(name, frames.shape, axes, count)], length)
    found = [container.name, shapes.describe(name, frames, axes)]
    unlabelled = np.full(count, UNLABELLED)
    source = Source(store, frame_length=length, classes=(), labels=unlabelled, found=found)
    source.symmetries, source.sample_rate = _symmetries(others), _sample_rate(others)
    source.generator = _generator(others)
    if table:
        _take_table(source, table, reading)
    _take_columns(source, others, reading)
    if labels:
        _take_labels(source, labels, others, reading)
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
    if len(arrays) == 1:
        candidates = candidates or unclaimed
    if (name := roles.only(candidates, "the frames", "--frames-from")) is None:
        raise LayoutError(
            f"it has no array of frames (it holds {listed(arrays)}). Store them as X, with shape "
            "(frames, length, 2)."
        )
    return name


def _find_labels(arrays: Arrays, frames: Any, reading: Reading) -> str | None:
    if reading.labels_from:
        name: str | None = roles.named_by_user(reading.labels_from, arrays)
    else:
        named = roles.called(roles.LABELS, arrays)
        sizes = {shapes.size_of(shapes.FRAMES, axes, frames) for axes in shapes.readings(frames)}
        fitting = [name for name in named if sizes & set(_counts(arrays[name])) or name == "Y"]
        misfits = [name for name in named if not roles.called(roles.CLASS_NAMES, [name])]
        name = roles.only(fitting or misfits, "the labels", "--labels-from", "Y")
    if isinstance(undecodable := arrays.get(name), MatlabObject):
        if reading.needs_labels:
            raise undecodable.refusal
        return None
    if name is None and reading.needs_labels:
        remedy = (
            f"Name their array with {import_option('--labels-from')}, or"
            if arrays
            else "Add them as Y, or"
        )
        raise LayoutError(
            f"it has no labels (beside the frames it holds {listed(arrays)}). {remedy} "
            "give a CSV file with --label-file."
        )
    return name


def _counts(labels: Any) -> list[int]:
    """How many frames these could be the labels of. One-hot labels may lie either way."""
    if is_vector(labels) or len(labels.shape) > 2:
        return [math.prod(labels.shape)]
    return list(labels.shape)


def _take_table(source: Source, table: LabelTable, reading: Reading) -> None:
    source.classes, source.labels = number_names(table.labels)
    if reading.class_names and all(name.isdecimal() for name in source.classes):
        numbers = np.array([int(name) for name in source.classes])[source.labels]
        source.classes, source.labels = name_numbers(numbers, reading.class_names, None)
    source.snrs = table.snrs
    source.groups = None if table.groups is None else number_names(table.groups)[1]
    source.found.append(table.found)


def _take_columns(source: Source, arrays: Arrays, reading: Reading) -> None:
    if source.snrs is None and (name := roles.snrs_among(arrays, reading)):
        source.snrs = _snrs(name, _column(name, arrays[name], source.frames))
        source.found.append(f"SNRs from {name}")
    name = roles.only(roles.called(roles.GROUPS, arrays), "the recordings", "", "group")
    if name and source.groups is None:
        source.groups = from_zero(_column(name, arrays[name], source.frames))
        source.found.append(f"Recordings from {name}")


def _take_labels(source: Source, name: str, arrays: Arrays, reading: Reading) -> None:
    frames, stored = source.frames, arrays[name]
    names = reading.class_names or _class_names(arrays, name, frames)
    columns = None
    if len(stored.shape) == 2 and not is_vector(stored):
        numbers, columns = decode_one_hot(name, stored, frames), math.prod(stored.shape) // frames
    elif (values := values_of(stored)).dtype.kind == "U":
        if (blank := values == "").any():
            raise LayoutError(f"frame {blank.argmax()} has no label in {name}. Give it one.")
        source.classes, source.labels = number_names(values.tolist())
        _order_as_listed(source, names)
        source.found.append(f"Labels from {name}: names")
        return
    else:
        numbers = whole_numbers(name, values)
    source.found.append(f"Labels from {name}: {'one-hot' if columns else 'numbers'}")
    if not names and _is_radioml_2018(source, columns or len(np.unique(numbers)), bool(columns)):
        names = RADIOML_2018_CLASSES
        source.found.append(
            "Shaped like RadioML 2018.01A, so its corrected class names are used "
            "(--class-names gives others)"
        )
    source.classes, source.labels = name_numbers(numbers, names, columns)


def _order_as_listed(source: Source, names: Names) -> None:
    place = {folded(name): index for index, name in enumerate(names)}
    places = [place.get(folded(name), len(names)) for name in source.classes]
    order = np.argsort(places, kind="stable")
    source.classes = tuple(source.classes[index] for index in order)
    source.labels = np.argsort(order)[source.labels]


def _class_names(arrays: Arrays, labels: str, frames: int) -> Names:
    """A list that is called `mods` or `labels` counts too, if it is text and not one a frame."""
    lists = roles.called(roles.CLASS_NAMES, arrays) or [
        name
        for name in roles.called(roles.LABELS, arrays)
        if arrays[name].dtype.kind in "OSU" and _counts(arrays[name]) != [frames]
    ]
    lists = [name for name in lists if name != labels]
    name = roles.only(lists, "the class names", "", "classes")
    return tuple(str(item) for item in values_of(arrays[name]).tolist()) if name else ()


def _is_radioml_2018(source: Source, classes: int, is_one_hot: bool) -> bool:
    """The whole file, or an extract that kept its 24 columns and its SNRs."""
    if (classes, source.frame_length) != (len(RADIOML_2018_CLASSES), RADIOML_2018_SHAPE[1]):
        return False
    has_its_snrs = source.snrs is not None and np.isin(source.snrs, RADIOML_2018_SNRS).all()
    return source.frames == RADIOML_2018_SHAPE[0] or bool(is_one_hot and has_its_snrs)


def _column(name: str, array: Any, frames: int) -> NDArray[Any]:
    """A single value stands for every frame."""
    if not is_vector(array) or math.prod(array.shape) not in (1, frames):
        raise LayoutError(
            f"{name} has shape {array.shape}, but there are {frames} frames. "
            "Store one value for each frame."
        )
    return np.resize(values_of(array), frames) if math.prod(array.shape) == 1 else values_of(array)


def _snrs(name: str, values: NDArray[Any]) -> NDArray[np.float64] | None:
    way_out = f"or do without SNRs: {import_option('--no-snrs')}."
    if values.dtype.kind not in "iuf":
        raise LayoutError(f"{name} holds {values.dtype}, not numbers. Store SNRs in dB, {way_out}")
    snrs = values.astype(np.float64)
    if np.isnan(snrs).all():
        return None
    if not (finite := np.isfinite(snrs)).all():
        raise LayoutError(
            f"the SNR of frame {finite.argmin()} is {snrs[finite.argmin()]}. "
            f"Store a finite SNR for every frame, {way_out}"
        )
    return snrs


def _check_version(arrays: Arrays) -> None:
    if "format_version" in arrays:
        version = _positive("format_version", arrays["format_version"])
        if version > FORMAT_VERSION:
            raise LayoutError(
                f"its format version is {version:g}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade bonsma-hpc."
            )


def _symmetries(arrays: Arrays) -> frozenset[str]:
    declared = values_of(arrays["symmetries"]).tolist() if "symmetries" in arrays else []
    symmetries = frozenset(re.findall(r"[^\s,]+", " ".join(map(str, declared)).lower()))
    if unknown := symmetries - SYMMETRIES:
        raise LayoutError(
            f"`symmetries` has the unknown entry {min(unknown)!r}. "
            f"Choose among {', '.join(sorted(SYMMETRIES))}."
        )
    return symmetries


def _generator(arrays: Arrays) -> str | None:
    array = arrays.get("generator")
    is_text = array is not None and array.shape == () and array.dtype.kind in "SU"
    return str(values_of(array)[0]) if is_text else None


def _sample_rate(arrays: Arrays) -> float | None:
    names = roles.called(roles.SAMPLE_RATES, arrays)
    name = roles.only(names, "the sample rate", "", "sample_rate")
    return _positive(name, arrays[name]) if name else None


def _positive(name: str, array: Any) -> float:
    values = np.unique(values_of(array))
    if values.size != 1 or values.dtype.kind not in "iuf" or not 0 < values[0] < np.inf:
        raise LayoutError(
            f"{name} is {', '.join(map(str, values[:3]))}. Store one positive number, or remove it."
        )
    return float(values[0])
