"""A *chain* is frames that are linked by shared samples, and so a part of one capture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from bonsma_hpc.data.sources.source import Rows, from_zero


class Links(NamedTuple):
    """Each frame in `later` starts `hops` samples after the one in `earlier`."""

    earlier: Rows
    later: Rows
    hops: Rows


@dataclass(frozen=True, eq=False)
class Chains:
    numbers: Rows
    """For each frame, its chain. Most frames are alone in theirs."""
    starts: Rows
    """For each frame, the sample of its chain at which it starts, from any origin."""

    def __getitem__(self, which: NDArray[Any]) -> "Chains":
        return Chains(self.numbers[which], self.starts[which])

    def places(self, frame_length: int) -> Rows:
        """The frames' starts on one axis, on which no two chains touch."""
        return self.numbers * (np.ptp(self.starts) + frame_length) + self.starts

    def sharing(self, others: NDArray[np.bool_], frame_length: int) -> NDArray[np.bool_]:
        """The frames that have a sample in common with any of the `others`."""
        places = self.places(frame_length)
        taken = np.sort(places[others])
        first = np.searchsorted(taken, places - frame_length, "right")
        return np.asarray(first < np.searchsorted(taken, places + frame_length))

    def overlapping(self) -> NDArray[np.bool_]:
        """The frames whose chain holds more than copies of one frame."""
        is_shifted = self.starts != self.starts[first_alike(self.numbers)]
        return np.isin(self.numbers, self.numbers[is_shifted])


def copies_only(digests: NDArray[Any]) -> Chains:
    """Where overlaps are not looked for."""
    return Chains(first_alike(digests), np.zeros(len(digests), np.int64))


def joined_links(parts: Sequence[Links]) -> Links:
    return Links(*np.concatenate([np.empty((3, 0), np.int64), *map(np.stack, parts)], axis=1))


def chains_of(frames: int, links: Links) -> Chains:
    numbers = _components(frames, links.earlier, links.later)
    starts = np.zeros(frames + 1, np.int64)
    if links.hops.any():
        # One tree over all chains: an extra node, the last, leads to the first frame of each.
        firsts = np.unique(numbers[links.earlier])
        sources = np.concatenate([links.earlier, links.later, np.full(len(firsts), frames)])
        targets = np.concatenate([links.later, links.earlier, firsts])
        hops = np.concatenate([links.hops, -links.hops, np.zeros_like(firsts)])
        graph = _graph(frames + 1, sources, targets)
        parents = scipy.sparse.csgraph.breadth_first_order(graph, frames)[1]
        in_tree = parents[targets] == sources
        starts[targets[in_tree]] = hops[in_tree]
        parents[parents < 0] = frames
        while (parents != frames).any():  # Each round doubles the length of the paths summed.
            starts, parents = starts + starts[parents], parents[parents]
    return Chains(numbers, starts[:frames])


def tied(*keys: NDArray[Any] | None) -> Rows:
    """Numbers the sets of frames that are joined by sharing any key, by their first frames."""
    ties = [first_alike(key) for key in keys if key is not None]
    frames = len(ties[0])
    sources = np.tile(np.arange(frames), len(ties))
    return from_zero(_components(frames, sources, np.concatenate(ties)))


def first_alike(keys: NDArray[Any]) -> Rows:
    """For each key, the index of its first occurrence."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def _components(nodes: int, sources: Rows, targets: Rows) -> Rows:
    """For each node, the first one that it is connected to."""
    graph = _graph(nodes, sources, targets)
    return first_alike(scipy.sparse.csgraph.connected_components(graph, directed=False)[1])


def _graph(nodes: int, sources: Rows, targets: Rows) -> "scipy.sparse.csr_array":
    return scipy.sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(nodes, nodes))
