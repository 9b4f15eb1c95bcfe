"""Frames that lie in one or more arrays of a file."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bonsma_hpc.data import layout
from bonsma_hpc.data.sources.arrays.array_like import Arrays
from bonsma_hpc.data.sources.arrays.axes import FRAMES, IQ, OUR_AXES, SAMPLES, UNUSED, Axes
from bonsma_hpc.data.sources.arrays.containers import HDF5, Container
from bonsma_hpc.data.sources.source import (
    Frames,
    LayoutError,
    Reading,
    Rows,
    as_frames,
    blaming,
    runs_of,
)

# Reading past this much that is not wanted is quicker than starting another read.
_SKIPPED_BYTES = 256 << 10
_SAMPLES_FOR_OFFSET = 1 << 16


@dataclass(frozen=True)
class Part:
    key: Hashable
    shape: tuple[int, ...]
    axes: Axes
    frames: int
    offset: int = 0
    """What unsigned samples hold for zero."""


class ArrayFrames:
    def __init__(
        self, path: Path, container: Container, arrays: Arrays, parts: list[Part], frame_length: int
    ) -> None:
        self.path = path
        self._container = container
        self._parts = parts
        self._frame_length = frame_length
        self._loaded = arrays if container.is_read_whole else None

    def __getstate__(self) -> dict[str, Any]:
        """A copy reads the file again, and holds its frames only while it does."""
        return self.__dict__ | {"_loaded": None}

    def read(self, rows: Rows) -> Iterator[Frames]:
        starts = np.cumsum([0] + [part.frames for part in self._parts])
        owners = np.searchsorted(starts, rows, side="right") - 1
        with self._arrays() as arrays:
            for run in runs_of(owners):
                owner = owners[run.start]
                part = self._parts[owner]
                yield from self._read_part(arrays[part.key], part, rows[run] - starts[owner])

    def centre(self, arrays: Arrays, reading: Reading) -> list[str]:
        """From now on, takes the offset out of unsigned samples. Returns the lines for `found`."""
        if reading.as_before_format_4:
            return []
        self._parts = [
            replace(part, offset=self._offset(arrays[part.key], part)) for part in self._parts
        ]
        offsets = sorted({part.offset for part in self._parts} - {0})
        return [f"Unsigned samples: {offset:,} is taken as zero" for offset in offsets]

    def _offset(self, array: Any, part: Part) -> int:
        """Half of the converter's range. One of 12 bits, stored in 16, has its zero at 2,048."""
        number = array.dtype[0] if array.dtype.names else array.dtype
        if number.kind != "u":
            return 0
        bits: int = 8 * number.itemsize - 1
        if number.itemsize > 1:
            count = min(part.frames, -(-_SAMPLES_FOR_OFFSET // self._frame_length))
            first = self._slice(array, part, 0, count)
            if (written := first[first.any(axis=(1, 2))]).size:
                bits = min(bits, round(math.log2(max(1, written.mean(dtype=float)))))
        return 1 << bits

    def contiguous_offset(self) -> int | None:
        if self._container != HDF5 or [part.axes for part in self._parts] != [OUR_AXES]:
            return None
        with self._arrays() as arrays:
            stored = arrays[self._parts[0].key]
            mappable = (
                isinstance(stored, h5py.Dataset)
                and self.path.samefile(stored.file.filename)
                and stored.id.get_storage_size() == stored.nbytes
                and stored.dtype == np.dtype(np.float32)
            )
            return stored.id.get_offset() if mappable else None

    @contextmanager
    def _arrays(self) -> Iterator[Arrays]:
        if self._loaded is not None:
            with blaming(self.path):
                yield self._loaded
            return
        with blaming(self.path), self._container.open(self.path, lambda *_: None) as arrays:
            if any(
                part.shape != getattr(arrays.get(part.key), "shape", None) for part in self._parts
            ):
                raise LayoutError("it changed while it was in use. Run the command again.")
            yield arrays

    def _read_part(self, array: Any, part: Part, rows: Rows) -> Iterator[Frames]:
        row_bytes = math.prod(part.shape) // part.frames * max(array.dtype.itemsize, 4)
        chunks = getattr(array, "chunks", None)
        chunk_rows = chunks[part.axes.index(FRAMES)] if chunks and FRAMES in part.axes else 1
        # Frames that share a chunk are read together, so that it is unpacked only once.
        far = np.diff(rows, prepend=rows[0]) > max(chunk_rows, _SKIPPED_BYTES // row_bytes)
        for run in runs_of(rows // layout.rows_per_block(row_bytes, chunk_rows) + np.cumsum(far)):
            start, stop = int(rows[run.start]), int(rows[run.stop - 1]) + 1
            try:
                block = self._slice(array, part, start, stop)
            except OSError as error:
                raise LayoutError(
                    f"frames {start} to {stop - 1} cannot be read ({error}). Copy the file again "
                    "if it is damaged, or store it with gzip or no compression."
                ) from error
            yield block if len(block) == run.stop - run.start else block[rows[run] - start]

    def _slice(self, array: Any, part: Part, start: int, stop: int) -> Frames:
        axes, length = part.axes, self._frame_length
        cuts = {
            FRAMES: slice(start, stop),
            SAMPLES: slice(None) if FRAMES in axes else slice(start * length, stop * length),
            IQ: slice(2),
            UNUSED: 0,
        }
        kept = [role for role in axes if role != UNUSED]
        block = array[tuple(cuts[role] for role in axes)]
        block = block.transpose([kept.index(role) for role in OUR_AXES if role in kept])
        if block.dtype.names:
            block = np.stack([block[name] for name in block.dtype.names], axis=-1)
        if part.offset:
            block = block.reshape(-1, length, 2)
            # A frame that was never written stays a frame of zeros.
            block = block - float(part.offset) * block.any(axis=(1, 2), keepdims=True)
        return as_frames(block).reshape(-1, length, 2)
