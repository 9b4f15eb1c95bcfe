"""A data set: labelled frames from a source of any layout, or some of those of one or two."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.chains import Chains, copies_only, tied
from bonsma_hpc.data.sources.arrays.array_frames import ArrayFrames
from bonsma_hpc.data.sources.detect import open_source
from bonsma_hpc.data.sources.source import (
    Description,
    Frames,
    FrameStore,
    Reading,
    Rows,
    Source,
    from_zero,
)
from bonsma_hpc.data.stretches import FRAMES_PER_STRETCH, GAP, stretches
from bonsma_hpc.errors import BadInput


@dataclass(frozen=True, eq=False)
class Piece:
    """Some of the frames of a store."""

    store: FrameStore
    rows: Rows
    is_whole: bool = True

    def read(self, rows: Rows) -> Iterator[Frames]:
        """`rows` count the store's frames. Refuses NaN and infinity."""
        done = 0
        for block in self.store.read(rows):
            if not (finite := np.isfinite(block).all(axis=(1, 2))).all():
                raise BadInput(
                    f"{self.store.path}: frame {rows[done + finite.argmin()]} holds NaN or a value "
                    "that is infinite as float32. Remove or repair every such frame."
                )
            done += len(block)
            yield block


@dataclass(eq=False)
class DataSet(Description):
    """Its frames are read on demand. Every class has a frame."""

    path: Path
    pieces: tuple[Piece, ...] = ()

    def blocks(self) -> Iterator[tuple[int, Frames]]:
        """Yield every frame in order, as (first index, (n, frame_length, 2) array)."""
        start = 0
        for block in self.select(np.arange(self.frames)):
            yield start, block
            start += len(block)

    def select(self, indices: Rows) -> Iterator[Frames]:
        """Yield the frames at the ascending `indices`, in (n, frame_length, 2) pieces."""
        for piece, rows in self._rows_by_piece(indices):
            yield from piece.read(rows)

    def contiguous_offset(self) -> int | None:
        """The byte at which the frames start, if `np.memmap` can map them as native float32."""
        first, *others = self.pieces
        if others or not first.is_whole or not isinstance(first.store, ArrayFrames):
            return None
        return first.store.contiguous_offset()

    def take(self, keep: NDArray[np.bool_]) -> Self:
        """The data set of these frames alone. Classes and recordings without any are dropped."""
        if keep.all():
            return self
        indices = np.flatnonzero(keep)
        present, labels = np.unique(self.labels[indices], return_inverse=True)
        return replace(
            self,
            classes=tuple(self.classes[label] for label in present),
            labels=labels,
            snrs=None if self.snrs is None else self.snrs[indices],
            groups=None if self.groups is None else from_zero(self.groups[indices]),
            bursts=None,
            pieces=tuple(Piece(p.store, rows, False) for p, rows in self._rows_by_piece(indices)),
        )

    def recordings(self) -> Rows:
        """Each frame's. Where none are known, each frame is its own."""
        return np.arange(self.frames) if self.groups is None else self.groups

    @property
    def has_measured_snrs(self) -> bool:
        """As against the levels that a generator or an attenuator was set to."""
        return self.snrs is not None and bool((self.snrs % 0.5).any())

    def cells(self) -> Rows:
        """For each frame, a number that it shares with those of its class and SNR.

        Measured SNRs count to the nearest dB.
        """
        if self.snrs is not None and self.has_measured_snrs:
            return replace(self, snrs=np.floor(self.snrs + 0.5)).exact_cells()
        return self.exact_cells()

    def exact_cells(self) -> Rows:
        if self.snrs is None:
            return self.labels
        levels = from_zero(self.snrs)
        return from_zero(self.labels * (levels.max() + 1) + levels)

    def sweeps(self) -> Rows:
        """For each frame, the capture that it is taken to be from, where none is known.

        That is its class, and also its SNR if that stays the same from frame to frame.
        """
        cells = self.exact_cells()
        changes = np.count_nonzero(np.diff(cells[np.argsort(self.labels, kind="stable")]))
        return cells if changes * FRAMES_PER_STRETCH < self.frames else self.labels

    def in_stretches(self, chains: Chains | None = None) -> Self:
        """Each recording in stretches of time, with gaps between, which then count as recordings.

        Without `chains`, a frame overlaps its neighbours at most.
        """
        series = self.sweeps() if self.groups is None else self.groups
        if chains:
            series = tied(series, chains.numbers)
        chains = chains or copies_only(np.arange(self.frames))
        groups = stretches(series, self.labels, chains, self.frame_length)
        gaps, count = int((groups == GAP).sum()), len(np.unique(groups[groups != GAP]))
        note = f"Split by time: {count:,} stretches, less {gaps:,} frames for the gaps"
        return replace(self, groups=groups, found=[*self.found, note]).take(groups != GAP)

    def _rows_by_piece(self, indices: Rows) -> Iterator[tuple[Piece, Rows]]:
        start = 0
        for piece in self.pieces:
            first, last = np.searchsorted(indices, [start, start + len(piece.rows)])
            if last > first:
                yield piece, piece.rows[indices[first:last] - start]
            start += len(piece.rows)


def open_dataset(path: Path, reading: Reading | None = None) -> DataSet:
    """Read and check everything in a labelled source except the frames' values."""
    source = open_source(path, reading or Reading())
    dataset = as_dataset(path, source)
    return dataset.in_stretches() if source.neighbours_overlap else dataset


def as_dataset(path: Path, source: Source) -> DataSet:
    description = {field.name: getattr(source, field.name) for field in fields(Description)}
    return DataSet(path, (Piece(source.store, np.arange(source.frames)),), **description)
