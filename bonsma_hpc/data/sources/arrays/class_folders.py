"""A folder for each class, whose files each hold an array of frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import bare, listed, tally
from bonsma_hpc.data.rates import same_rate
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.arrays.labels import merged_spellings, number_names
from bonsma_hpc.data.sources.source import (
    Frames,
    FrameStore,
    LayoutError,
    Reading,
    Rows,
    Source,
    blaming,
    runs_of,
)

_MOST_FILES_DESCRIBED = 5
_SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")


@dataclass(frozen=True)
class JoinedFrames:
    path: Path
    stores: list[FrameStore]
    counts: list[int]

    def read(self, rows: Rows) -> Iterator[Frames]:
        starts = np.cumsum([0, *self.counts])
        owners = np.searchsorted(starts, rows, side="right") - 1
        for run in runs_of(owners):
            owner = owners[run.start]
            yield from self.stores[owner].read(rows[run] - starts[owner])


def read_class_folders(
    path: Path, files: list[Path], reading: Reading, read_file: Callable[[Path, Reading], Source]
) -> Source:
    names = [str(file.relative_to(path)) for file in files]
    folders = class_folders([file.relative_to(path) for file in files])
    parts: list[Source] = []
    for file in files:
        with blaming(file):
            parts.append(read_file(file, replace(reading, needs_labels=False)))
        _require_alike(names[0], parts[0], names[len(parts) - 1], parts[-1])
        reading.progress(len(parts), len(files))
    counts = [part.frames for part in parts]
    refuse_past_limits(frames=sum(counts))
    classes, labels = number_names(folders)
    source = Source(
        JoinedFrames(path, [part.store for part in parts], counts),
        frame_length=parts[0].frame_length,
        classes=classes,
        labels=np.repeat(labels, counts),
        found=[
            f"{len(files):,} files, labelled by their folders: {names[0]} is {folders[0]}",
            *merged_spellings(folders, classes),
            *parts[0].found,
        ],
        sample_rate=parts[0].sample_rate,
    )
    if len(files) > len(classes) or any(part.groups is not None for part in parts):
        source.groups = np.arange(len(files)).repeat(counts)
        source.found.append("Each file counts as one recording")
    snrs = {
        name: part.snrs for name, part in zip(names, parts, strict=True) if part.snrs is not None
    }
    if len(snrs) == len(parts):
        source.snrs = np.concatenate(list(snrs.values()))
    else:
        source.left_out += tally(snrs, "array", "of SNRs, which other files lack; in")
    notes = [
        f"In {n}: {note}" for n, part in zip(names, parts, strict=True) for note in part.left_out
    ]
    source.left_out += notes[:_MOST_FILES_DESCRIBED]
    if more := len(notes[_MOST_FILES_DESCRIBED:]):
        source.left_out.append(f"{more:,} more parts of its files, which `info` of each file names")
    return source


def class_folders(files: list[Path]) -> list[str]:
    """Each file's topmost folder, unless it is doubtful that those are the classes."""
    tops = [file.parts[0] for file in files]
    is_split = any(bare(top) in _SPLITS for top in tops)
    is_deep = any(len(file.parts) > 2 for file in files)
    if is_split or (is_deep and not any(map(roles.is_modulation, set(tops)))):
        raise LayoutError(
            f"its folders, {listed(sorted(set(tops)), 5)}, may not be classes. Give one file, or "
            "the folder in which each file lies as CLASS/FILE."
        )
    return tops


def _require_alike(first_name: str, first: Source, name: str, part: Source) -> None:
    if part.classes or (part.groups is not None and part.groups.any()):
        raise LayoutError(
            f"{name} has labels or recordings of its own, so its folder is not taken for its "
            "class. Give one file, or join the files into one."
        )
    if part.frame_length != first.frame_length:
        raise LayoutError(
            f"{first_name} has frames of {first.frame_length:,} samples, and {name} of "
            f"{part.frame_length:,}. Give frames of one length; or, if the samples are on the "
            "first axis, say so with --axes."
        )
    if not same_rate(*(rates := (first.sample_rate, part.sample_rate))):
        stated = [f"{rate:,.10g} Hz" if rate else "none" for rate in rates]
        raise LayoutError(
            f"its files differ in sample rate: {first_name} has {stated[0]}, and {name} has "
            f"{stated[1]}. Give files of one rate."
        )
