"""One pass over the frames, which checks their values and identifies the data."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.chains import Chains
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.levels import are_zeros, dc_warning, relative_means
from bonsma_hpc.data.names import listed
from bonsma_hpc.data.overlaps import find_chains
from bonsma_hpc.data.sources.source import Progress
from bonsma_hpc.data.window_keys import KINDS, end_keys


@dataclass(frozen=True, eq=False)
class Scan:
    """For each frame of `dataset`, what its samples showed."""

    dataset: DataSet
    digests: NDArray[np.uint64]
    """A hash. A chance collision only keeps two frames in the same split."""
    ends: NDArray[np.uint64]
    zeros: NDArray[np.bool_]
    means: NDArray[np.complex64]

    @property
    def fingerprint(self) -> str:
        """A hash of the content, whatever the file's name, chunking or compression."""
        return _fingerprint(self.dataset, self.digests)

    def take(self, keep: NDArray[np.bool_]) -> "Scan":
        if keep.all():
            return self
        return Scan(self.dataset.take(keep), *(column[keep] for column in self._columns))

    def followed_by(self, other: "Scan") -> "Scan":
        """The two keep their classes apart, and lose their SNRs and recordings."""
        first, second = self.dataset, other.dataset
        both = replace(
            first,
            classes=first.classes + second.classes,
            labels=np.concatenate([first.labels, second.labels + len(first.classes)]),
            snrs=None,
            groups=None,
            pieces=first.pieces + second.pieces,
        )
        return Scan(both, *map(np.concatenate, zip(self._columns, other._columns, strict=True)))

    def chains(self, tick: Callable[[], None] = lambda: None, may_overlap: bool = True) -> Chains:
        """Reads the frames again, unless they are known not to overlap."""
        return find_chains(self.dataset, self.digests, self.ends, tick, may_overlap)

    def zeros_in_words(self) -> list[str]:
        if not self.zeros.any():
            return []
        names = [self.dataset.classes[at] for at in np.unique(self.dataset.labels[self.zeros])]
        return [f"{self.zeros.sum():,} frames of zeros, labelled {listed(names)}"]

    def dc_in_words(self) -> list[str]:
        return dc_warning(self.means, self.dataset.labels, self.dataset.classes)

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.digests, self.ends, self.zeros, self.means


def scan(dataset: DataSet, progress: Progress = lambda done, total: None) -> Scan:
    """Read every frame once. Refuses NaN and infinity."""
    frames = dataset.frames
    digests, ends = np.empty(frames, np.uint64), np.empty((frames, len(KINDS), 2), np.uint64)
    zeros, means = np.empty(frames, bool), np.empty(frames, np.complex64)
    for start, block in dataset.blocks():
        rows = slice(start, start + len(block))
        digests[rows], ends[rows] = digests_of(block), end_keys(block)
        zeros[rows], means[rows] = are_zeros(block), relative_means(block)
        progress(rows.stop, frames)
    return Scan(dataset, digests, ends, zeros, means)


def digests_of(block: NDArray[np.float32]) -> NDArray[np.uint64]:
    block += 0.0  # turns -0.0 into 0.0, so that equal frames have equal bytes
    return np.frombuffer(b"".join([hashlib.sha256(frame).digest()[:8] for frame in block]), "<u8")


def _fingerprint(dataset: DataSet, digests: NDArray[np.uint64]) -> str:
    columns = (digests, dataset.labels, dataset.snrs, dataset.groups)
    column_hashes = [
        None if column is None else hashlib.sha256(column.tobytes()).hexdigest()
        for column in columns
    ]
    content = [column_hashes, dataset.classes, sorted(dataset.symmetries)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
