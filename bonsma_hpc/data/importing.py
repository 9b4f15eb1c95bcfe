"""Writes the chosen frames of any source as a data file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from bonsma_hpc.data.dataset import DataSet, Piece, open_dataset
from bonsma_hpc.data.division import Rules, divide
from bonsma_hpc.data.scan import Scan, scan
from bonsma_hpc.data.selection import (
    refuse_simultaneous_classes,
    simultaneous_pairs,
    thinned,
    wanted_frames,
)
from bonsma_hpc.data.signal_facts import signal_facts
from bonsma_hpc.data.sources.source import Frames, Progress, Rows
from bonsma_hpc.data.writing import creating
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import DataSettings


def shaped(
    dataset: DataSet,
    choice: DataSettings,
    frame_length: int | None = None,
    split_by_time: bool = False,
    keep_overlaps: bool = False,
) -> DataSet:
    """What the options of `data import` make of a source's frames."""
    dataset = dataset.take(wanted_frames(dataset, choice))
    # A split by time has its own refusal, which --keep-overlaps does not lift.
    if not (keep_overlaps or split_by_time):
        refuse_simultaneous_classes(dataset)
    length = frame_length or dataset.frame_length
    dataset = _split_by_time(dataset, length) if split_by_time else cut_frames(dataset, length)
    if not choice.per_cell:
        return dataset
    unsplit = np.zeros(dataset.frames, np.uint8)
    return dataset.take(thinned(dataset.labels, dataset.cells(), unsplit, choice.per_cell, seed=0))


def without_zeros(scanned: Scan) -> Scan:
    """They are named as left out."""
    dataset = scanned.dataset
    if scanned.zeros.all():
        raise BadInput(f"{dataset.path} holds only zeros. Check the program that wrote it.")
    dataset = replace(dataset, left_out=[*dataset.left_out, *scanned.zeros_in_words()])
    return replace(scanned, dataset=dataset).take(~scanned.zeros)


def _split_by_time(dataset: DataSet, frame_length: int) -> DataSet:
    if pairs := simultaneous_pairs(dataset):
        raise BadInput(
            f"{dataset.path}: bursts of {pairs[0][0]!r} and {pairs[0][1]!r} cover the same "
            "samples, which --split-by-time would put in two splits. Exclude one class, or "
            "add recordings instead."
        )
    # The source's frames may overlap, so gaps are whole ones wherever there are enough of them.
    scanned = without_zeros(scan(dataset))
    dataset = scanned.dataset
    stretched = dataset.in_stretches(scanned.chains())
    if stretched.frames < dataset.frames:
        return cut_frames(stretched, frame_length)
    scanned = without_zeros(scan(cut_frames(dataset, frame_length)))
    return scanned.dataset.in_stretches(scanned.chains())


def training_notes(scanned: Scan, written: Path) -> list[str]:
    """What a search would say of the file that the frames were written to."""
    try:
        rules = Rules(DataSettings(), seed=0)
        return divide(replace(scanned, dataset=open_dataset(written)), None, rules).warnings
    except BadInput as obstacle:
        refusal = f"It can be test data, but a search cannot train on it. {obstacle}"
        return [*scanned.dc_in_words(), refusal]


def write_dataset(dataset: DataSet, path: Path, force: bool, progress: Progress) -> None:
    with creating(path, dataset.frames * dataset.frame_length, force) as file:
        file["Y"] = dataset.labels
        names = np.array([name.encode() for name in dataset.classes])
        file["classes"] = names.astype(h5py.string_dtype("utf-8", names.itemsize))
        if dataset.snrs is not None:
            file["Z"] = dataset.snrs
        if dataset.groups is not None:
            file["group"] = dataset.groups
        if dataset.sample_rate:
            file.attrs["sample_rate"] = dataset.sample_rate
        if dataset.symmetries:
            file.attrs["symmetries"] = sorted(dataset.symmetries)
        if signal_facts(dataset.generator):
            file.attrs["generator"] = dataset.generator
        frames = file.create_dataset("X", (dataset.frames, dataset.frame_length, 2), np.float32)
        for start, block in dataset.blocks():
            frames[start : start + len(block)] = block
            progress(start + len(block), dataset.frames)


@dataclass(frozen=True)
class _CutFrames:
    path: Path
    longer: DataSet
    frame_length: int

    def read(self, rows: Rows) -> Iterator[Frames]:
        cuts = self.longer.frame_length // self.frame_length
        wholes, place = np.unique(rows // cuts, return_inverse=True)
        done = 0
        for block in self.longer.select(wholes):
            frames = block[:, : cuts * self.frame_length].reshape(len(block), cuts, -1, 2)
            here = slice(*np.searchsorted(place, [done, done + len(block)]))
            yield frames[place[here] - done, rows[here] % cuts]
            done += len(block)


def cut_frames(dataset: DataSet, frame_length: int) -> DataSet:
    """The parts of one frame count as one recording, so they stay in one split."""
    if frame_length == dataset.frame_length:
        return dataset
    if not (cuts := dataset.frame_length // frame_length):
        raise BadInput(
            f"{dataset.path} has frames of {dataset.frame_length} samples, which cannot be made "
            f"longer. Give a --frame-length of at most {dataset.frame_length}."
        )
    store = _CutFrames(dataset.path, dataset, frame_length)
    rest = dataset.frame_length % frame_length
    ends = [f"the last {rest:,} samples of each frame, too few for another"] if rest else []
    note = f"Each frame of {dataset.frame_length:,} samples is cut into {cuts:,}"
    return replace(
        dataset,
        frame_length=frame_length,
        labels=dataset.labels.repeat(cuts),
        snrs=None if dataset.snrs is None else dataset.snrs.repeat(cuts),
        groups=dataset.recordings().repeat(cuts),
        pieces=(Piece(store, np.arange(dataset.frames * cuts)),),
        found=[*dataset.found, note],
        left_out=[*dataset.left_out, *ends],
        bursts=None,
    )
