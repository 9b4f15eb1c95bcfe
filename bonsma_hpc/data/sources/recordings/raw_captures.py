"""Captures as a radio saves them: one file, or a folder for each class."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonsma_hpc.data.names import quoted, tally
from bonsma_hpc.data.rates import same_rate
from bonsma_hpc.data.sources.arrays.class_folders import class_folders
from bonsma_hpc.data.sources.arrays.labels import merged_spellings
from bonsma_hpc.data.sources.recordings import capture_tuning, raw_files
from bonsma_hpc.data.sources.recordings.burst_frames import Signal, cut_into_frames
from bonsma_hpc.data.sources.recordings.capture_bursts import find_bursts, silence_in_words
from bonsma_hpc.data.sources.recordings.capture_table import (
    CaptureTable,
    find_capture_table,
    read_capture_table,
)
from bonsma_hpc.data.sources.recordings.raw_clipping import ClippingMeter
from bonsma_hpc.data.sources.recordings.raw_files import Capture
from bonsma_hpc.data.sources.recordings.sample_file import Samples
from bonsma_hpc.data.sources.source import (
    DEFAULT_FRAME_LENGTH,
    LayoutError,
    Reading,
    Source,
    blaming,
    from_zero,
)


@dataclass
class _Scanned:
    name: str
    capture: Capture
    bursts: list[Signal]
    is_clipped: bool


def read_captures(path: Path, files: list[Path], tables: list[Path], reading: Reading) -> Source:
    """`files` are `path` itself, or lie below it. One of `tables` may describe them."""
    is_folder = path.is_dir()
    names = {file: str(file.relative_to(path)) if is_folder else file.name for file in files}
    table, found, left_out = None, [], []
    if table_file := reading.label_file or find_capture_table(tables, files):
        table = read_capture_table(table_file, files, is_folder, reading)
        unlisted = [names[file] for file in files if file not in table.listed]
        files = [file for file in files if file in table.listed]
        found.append(table.found)
        left_out += table.left_out + tally(unlisted, "capture", f"not in {table_file.name}")
    elif reading.labels_from or reading.snrs_from:
        raise LayoutError("captures have no columns to choose from. Give a CSV with --label-file.")
    labels, how = _labels(path, files, table, reading)
    if reading.needs_labels:
        loose = [names[file] for file in files if file not in labels]
        left_out += tally(loose, "capture", "in no class's folder")
        files = [file for file in files if file in labels]

    captures = _open(files, reading)
    rate = _one_rate(captures, names, reading)
    scanned = _scan(captures, names, labels, reading)
    bursts = [burst for own in scanned for burst in own.bursts]
    if not any(capture.samples.count for capture in captures):
        raise LayoutError("it holds no samples. Copy or record it again.")
    if not bursts and reading.needs_labels:
        raise LayoutError("its samples are all zeros. Record it again, with the squelch lower.")

    source = cut_into_frames(path, [capture.samples for capture in captures], bursts, reading)
    source.sample_rate, source.label_file = rate, table_file
    counts = np.zeros(len(files), np.int64)
    for burst in bursts:
        counts[burst.recording] += burst.length // source.frame_length
    if table and table.snrs:
        source.snrs = np.repeat([table.snrs[file] for file in files], counts)
    if table and table.sessions:
        sessions = from_zero(np.array([table.sessions[file] for file in files]))
        source.groups = from_zero(np.repeat(sessions, counts))
        found.append("Each session counts as one recording")
    kinds = ", ".join(sorted({capture.kind for capture in captures} - {"empty"}))
    with_dc = [own.name for own in scanned if any(burst.dc for burst in own.bursts)]
    source.found[:0] = [
        f"Captures of {kinds}: files {len(files):,}, bursts {len(bursts):,}",
        *how,
        *found,
        *merged_spellings(list(labels.values()), source.classes),
        *capture_tuning.tuning_in_words(reading),
        *tally(with_dc, "capture", "less the DC term that their silence shows"),
        *tally(
            [own.name for own in scanned if own.is_clipped], "capture", "clipped (lower the gain)"
        ),
    ]
    source.left_out[:0] = left_out + _unused(scanned, reading.frame_length or DEFAULT_FRAME_LENGTH)
    return source


def _labels(
    path: Path, files: list[Path], table: CaptureTable | None, reading: Reading
) -> tuple[dict[Path, str], list[str]]:
    """The class of each file that has one, and where it comes from."""
    below = [file for file in files if file != path and file.parent != path]
    if reading.class_names and (below or (table and table.labels) or len(reading.class_names) > 1):
        raise LayoutError(
            "--class-names gives one class to captures that have none. For several, put each "
            "class in a folder of its name, or give a CSV with the columns file and label."
        )
    if table and table.labels:
        return table.labels, []
    if reading.class_names:
        return dict.fromkeys(files, reading.class_names[0]), []
    if below:
        try:
            folders = class_folders([file.relative_to(path) for file in below])
        except LayoutError as error:
            if not reading.needs_labels:
                return {}, []
            raise LayoutError(f"{error} Or add a CSV with the columns file and label.") from error
        example = f"{below[0].relative_to(path)} is {folders[0]}"
        return dict(zip(below, folders, strict=True)), [f"Labelled by their folders: {example}"]
    if not reading.needs_labels:
        return {}, []
    name = files[0].absolute().parent.resolve().name or "signal"
    how = f"Labelled {quoted(name)}, after the folder (--class-names gives another name)"
    return dict.fromkeys(files, name), [how]


def _open(files: list[Path], reading: Reading) -> list[Capture]:
    """Where some suffixes give no type, --sample-type is for those files alone."""
    untyped = set(filter(raw_files.needs_type, files))
    captures = []
    for file in files:
        with blaming(file):
            is_told = file in untyped or not untyped
            capture = raw_files.open_capture(file, reading.sample_type if is_told else None)
            captures.append(
                capture._replace(rate=capture_tuning.recorded_rate(capture.rate, reading))
            )
    return captures


def _one_rate(captures: list[Capture], names: dict[Path, str], reading: Reading) -> float | None:
    ordered = sorted(
        (capture for capture in captures if capture.samples.count), key=lambda c: c.rate or 0
    )
    if not ordered:
        return None
    rates = [
        capture_tuning.final_rate(capture.rate, reading) for capture in (ordered[0], ordered[-1])
    ]
    if same_rate(*rates):
        return rates[0]
    stated = [
        f"{quoted(names[c.samples.name])} has {f'{c.rate:,.10g} Hz' if c.rate else 'none'}"
        for c in (ordered[0], ordered[-1])
    ]
    remedy = "Bring them to one with --resample-to HZ" if rates[0] else "Give it with --sample-rate"
    raise LayoutError(f"its captures differ in sample rate: {', and '.join(stated)}. {remedy}.")


def _scan(
    captures: list[Capture], names: dict[Path, str], labels: dict[Path, str], reading: Reading
) -> list[_Scanned]:
    scanned, done = [], 0
    total = sum(capture.samples.count for capture in captures)
    for number, capture in enumerate(captures):
        file, meter = capture.samples, ClippingMeter(capture.samples.component)

        def watch(
            stop: int, samples: Samples, meter: ClippingMeter = meter, done: int = done
        ) -> None:
            meter.add(samples)
            reading.progress(done + stop, total)

        bursts = []
        with blaming(file.name):
            if file.count:
                whole = Signal(number, 0, file.count, labels.get(file.name, ""))
                whole = capture_tuning.retuned(whole, capture.rate, reading)
                found = find_bursts(file, whole, watch)  # It also checks the samples.
                bursts = [whole] if reading.keep_silence else found
        scanned.append(_Scanned(names[file.name], capture, bursts, meter.is_clipped))
        done += file.count
    return scanned


def _unused(scanned: list[_Scanned], frame_length: int) -> list[str]:
    empty, zeros, short, cut = [], [], [], []
    for own in scanned:
        if not own.capture.samples.count:
            empty.append(own.name)
        elif not own.bursts:
            zeros.append(own.name)
        elif all(burst.length < frame_length for burst in own.bursts):
            short.append(own.name)
        if own.capture.samples.count and own.capture.bytes_over:
            cut.append(own.name)
    total = sum(own.capture.samples.count for own in scanned)
    return [
        *silence_in_words(total, [burst for own in scanned for burst in own.bursts]),
        *tally(empty, "capture", "empty"),
        *tally(zeros, "capture", "all zeros"),
        *tally(short, "capture", "too short for a frame"),
        *tally(cut, "last sample", "cut short by the end of the file"),
    ]
