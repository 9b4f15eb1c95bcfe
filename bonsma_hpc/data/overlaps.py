"""Finds frames that share samples, in any order and at any hop, in time linear in the data.

If two frames overlap, the first samples of the later one lie somewhere in the earlier one. So the
scan keeps the keys of each frame's first and last few samples, and a second pass looks for those
keys at every position.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.chains import Chains, Links, chains_of, first_alike, joined_links
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.neighbours import neighbour_links
from bonsma_hpc.data.sources.source import Rows
from bonsma_hpc.data.window_keys import (
    KINDS,
    LONG,
    MIXER,
    SAMPLES_IN_CACHE,
    SHORT,
    SINGLE,
    Keys,
    Kind,
    Samples,
    as_complex,
)

# A kind of key is of no use for a class in which more of the frames' first keys occur twice.
_MOST_REPEATED = 0.01
# An overlap that chance could explain counts only at a hop that this share of the frames have.
_REGULAR_SHARE = 0.25
# At a hop of one sample, a frame overlaps hundreds. The nearest are enough to chain them all.
_MOST_LINKS = 3


def find_chains(
    dataset: DataSet, digests: Keys, ends: Keys, tick: Callable[[], None], may_overlap: bool
) -> Chains:
    """`ends` are the frames' `end_keys`. Copies of a frame count as overlapping it wholly."""
    originals = first_alike(_identities(dataset.labels, digests, ends))
    is_original = originals == np.arange(dataset.frames)
    copies = np.flatnonzero(~is_original)
    found = [Links(originals[copies], copies, np.zeros_like(copies))]
    if may_overlap and (searches := _searches(dataset, ends, is_original)):
        rows = np.flatnonzero(is_original)
        done, at_once = 0, max(1, SAMPLES_IN_CACHE // dataset.frame_length)
        for block in dataset.select(rows):
            for first in range(0, len(block), at_once):
                samples = as_complex(block[first : first + at_once])
                for search in searches:
                    search.look_in(samples, rows[done : done + len(samples)])
                done += len(samples)
            tick()
        found += [search.links(dataset.frame_length) for search in searches]
    if may_overlap:
        found.append(neighbour_links(dataset, tick))
    return chains_of(dataset.frames, joined_links(found))


def _identities(labels: Rows, digests: Keys, ends: Keys) -> Keys:
    """The same for a frame and its copies, also at another gain or phase."""
    first, last = ends[:, KINDS.index(LONG)].T
    both = first * MIXER + last
    # Without noise, frames that start alike often end otherwise, and may end alike by chance.
    is_telling = _distinct(both, labels) <= (1 + _MOST_REPEATED) * _distinct(first, labels)
    # Any two tones of one frequency differ only in gain and phase, and are no copies.
    return np.where(is_telling[labels] & (first != last), both, digests)


def _distinct(keys: Keys, labels: Rows) -> Rows:
    """For each class, how many of the keys occur first in it."""
    return np.bincount(labels[np.unique(keys, return_index=True)[1]], minlength=labels.max() + 1)


class _Table:
    """The frames that some keys belong to."""

    def __init__(self, keys: Keys, frames: Rows) -> None:
        order = np.argsort(keys)
        self.keys, self._frames = keys[order], frames[order]

    def find(self, keys: Keys, among: NDArray[np.bool_]) -> tuple[Rows, Rows]:
        """The indices of the `keys` that are known, and the frames of those."""
        asked = np.flatnonzero(among)
        places = np.searchsorted(self.keys, keys[asked]).clip(max=len(self.keys) - 1)
        is_known = self.keys[places] == keys[asked]
        return asked[is_known], self._frames[places[is_known]]


class _BloomFilter:
    """Rules out nearly all unknown keys, many times faster than a search of the tables."""

    def __init__(self, keys: Keys) -> None:
        self._bits = len(keys).bit_length() + 4
        self._is_taken = np.zeros(1 << self._bits, bool)
        self._is_taken[self._slots(keys)] = self._is_taken[self._slots(_rehashed(keys))] = True

    def candidates(self, keys: Keys) -> tuple[Rows, Rows]:
        """Their rows and columns, in that order."""
        places = np.flatnonzero(self._is_taken.take(self._slots(keys)))
        rows, columns = np.divmod(places, keys.shape[1])
        remains = self._is_taken.take(self._slots(_rehashed(keys[rows, columns])))
        return rows[remains], columns[remains]

    def _slots(self, keys: Keys) -> Rows:
        return (keys >> np.uint64(64 - self._bits)).view(np.int64)


def _rehashed(keys: Keys) -> Keys:
    return (keys ^ (keys >> np.uint64(32))) * MIXER


class _Search:
    def __init__(self, kind: Kind, heads: _Table, tails: _Table) -> None:
        self._kind, self._heads, self._tails = kind, heads, tails
        self._filter = _BloomFilter(np.concatenate([heads.keys, tails.keys]))
        self._found: list[Links] = []

    def look_in(self, samples: Samples, frames: Rows) -> None:
        last = samples.shape[1] - self._kind.window
        positions = np.arange(last + 1)
        if self._kind == SINGLE:
            positions = positions[np.minimum(positions, last - positions) < SHORT.sure_overlap - 1]
            samples = samples.take(positions, axis=1)
        keys = self._kind.keys(samples)
        rows, columns = self._filter.candidates(keys)
        keys, places = keys[rows, columns], positions[columns]

        # Every frame has its own keys at its two ends, which need no search.
        at, later = self._heads.find(keys, among=places > 0)
        self._keep_nearest(rows[at], Links(frames[rows[at]], later, places[at]))
        at, earlier = self._tails.find(keys, among=places < last)
        self._keep_nearest(rows[at], Links(earlier, frames[rows[at]], last - places[at]))

    def _keep_nearest(self, rows: Rows, links: Links) -> None:
        if len(rows):
            order = np.lexsort((links.hops, rows))
            order = order[(links.earlier != links.later)[order]]
            ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
            self._found.append(Links(*(column[order[ranks < _MOST_LINKS]] for column in links)))

    def links(self, frame_length: int) -> Links:
        """Those that chance does not explain: one false link would misplace half a chain."""
        found = np.stack(joined_links(self._found))
        found = found[:, np.lexsort(found)]
        earlier, later, hops = found
        by_both_ends = np.zeros(len(hops), bool)
        by_both_ends[1:] = (found[:, 1:] == found[:, :-1]).all(axis=0)
        counts = np.bincount(hops[by_both_ends], minlength=frame_length)
        is_regular = counts[hops] > _REGULAR_SHARE * len(self._heads.keys)
        sure = by_both_ends & (is_regular | (frame_length - hops >= self._kind.sure_overlap))
        # Rounding may have changed the key at one end, which leaves a break in a regular chain.
        mends = is_regular & ~np.isin(earlier, earlier[sure]) & ~np.isin(later, later[sure])
        return Links(*found[:, sure | mends])


def _searches(dataset: DataSet, ends: Keys, is_original: NDArray[np.bool_]) -> list[_Search]:
    frames = np.flatnonzero(is_original)
    labels, classes = dataset.labels[frames], len(dataset.classes)
    keys = {k: ends[frames, at] for at, k in enumerate(KINDS) if k.window < dataset.frame_length}
    useful = {kind: np.zeros(classes, bool) for kind in KINDS}
    for kind, both in keys.items():
        _, first, counts = np.unique(both[:, 0], return_index=True, return_counts=True)
        distinct = np.bincount(labels[first], minlength=classes)
        repeated = np.bincount(labels[first[counts > 1]], minlength=classes)
        useful[kind] = repeated < _MOST_REPEATED * distinct
    useful[SINGLE] &= useful[SHORT]
    useful[LONG] &= ~useful[SHORT]
    searches = []
    for kind, both in keys.items():
        chosen = [useful[kind][labels] & _occurs_once(column) for column in both.T]
        if all(each.any() for each in chosen):
            tables = (_Table(both[each, end], frames[each]) for end, each in enumerate(chosen))
            searches.append(_Search(kind, *tables))
    return searches


def _occurs_once(keys: Keys) -> NDArray[np.bool_]:
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(counts[inverse] == 1)
