"""Interleaved I and Q of one type, somewhere in a file."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.sources.recordings.stored_files import ReadBytes, Stored

Samples = NDArray[np.complex64]
ReadSamples = Callable[[int, int], Samples]
"""Gives the samples from a start to a stop."""


@dataclass(frozen=True, slots=True)
class SampleFile:
    """Small when pickled. Integers are scaled to ±1, exactly as the sigmf library scales them."""

    name: Path
    """What the user knows the recording as."""
    stored: Stored
    component: str
    """NumPy's name for the type of I, and of Q: `<f4`, `>i2`, `u1`."""
    count: int
    segments: tuple[tuple[int, int], ...] = ((0, 0),)
    """The first sample and first byte of each stretch that follows a header, from sample 0."""
    channels: int = 1
    """How many are interleaved. The first is read."""
    zero: float | None = None
    """The unsigned value that stands for 0, if it is not the power of two in the middle."""

    @contextmanager
    def opened(self) -> Iterator[ReadSamples]:
        with self.stored.opened() as read_bytes:
            yield partial(self._read, read_bytes)

    def _read(self, read_bytes: ReadBytes, start: int, stop: int) -> Samples:
        kind = np.dtype(self.component)
        width = 2 * kind.itemsize * self.channels
        at = bisect_right(self.segments, start, key=lambda segment: segment[0])
        parts = []
        while start < stop:
            first, byte = self.segments[at - 1]
            end = min(stop, self.segments[at][0]) if at < len(self.segments) else stop
            parts.append(read_bytes(byte + (start - first) * width, (end - start) * width))
            start, at = end, at + 1
        stored = np.frombuffer(b"".join(parts), kind).reshape(-1, self.channels, 2)[:, 0]
        # A value too large for float32 becomes infinite, and its frame is then refused.
        with np.errstate(over="ignore", invalid="ignore"):
            pairs = np.array(stored, np.float32, order="C")
        if kind.kind != "f":
            full_scale = 2.0 ** (8 * kind.itemsize - 1)
            if kind.kind == "u":
                pairs -= full_scale if self.zero is None else self.zero
            pairs /= full_scale
        return pairs.view(np.complex64)[:, 0]
