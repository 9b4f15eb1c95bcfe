"""Finds frames that share samples, in any order and at any hop, in time linear in the data.

If two frames overlap, the first samples of the later one lie somewhere in the earlier one. So the
scan keeps a *key* of each frame's first and last few samples, and a second pass looks for those
keys at every position. A key ignores gain, phase and DC, since frames are often normalised singly.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.chains import Chains, Links, chains_of, first_alike, joined_links
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.sources.source import Frames, Rows

Keys = NDArray[np.uint64]
Samples = NDArray[np.complex64]

SINGLE, SHORT, LONG = WINDOWS = (1, 8, 32)
"""The samples in a key. LONG is for signals that repeat short ones by chance, as noiseless ones do.
SINGLE is a sample's own bits, for overlaps that are too short for SHORT."""

# A window is of no use for a class in which more of the frames' first windows occur twice.
_MOST_REPEATED = 0.01
# In a shorter overlap the two ends are nearly one window, and agree by chance. It counts only at
# a hop that this share of the frames have.
_SURE_OVERLAP, _REGULAR_SHARE = {SINGLE: 2, SHORT: 12, LONG: 48}, 0.25
# Fine enough to see noise, and so coarse that rounding seldom changes a key. Neither is a round
# number, because ratios of integer samples are.
_STEPS_PER_UNIT, _FIRST_STEP, _LAST_STEP = 90.51, 0.3719, 2**20
# At a hop of one sample, a frame overlaps hundreds. The nearest are enough to chain them all.
_MOST_LINKS = 3
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SAMPLES_IN_CACHE = 1 << 15


def end_keys(block: Frames) -> Keys:
    """(n, windows, 2): the keys of each frame's first and last samples. 0 where it is too short."""
    samples, keys = _complex(block), np.zeros((len(block), len(WINDOWS), 2), np.uint64)
    for kind, window in enumerate(WINDOWS):
        if window < samples.shape[1]:
            at_once = _SAMPLES_IN_CACHE // window
            for rows in (slice(at, at + at_once) for at in range(0, len(block), at_once)):
                keys[rows, kind, 0] = _keys(samples[rows, :window], window)[:, 0]
                keys[rows, kind, 1] = _keys(samples[rows, -window:], window)[:, 0]
    return keys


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
        done, at_once = 0, max(1, _SAMPLES_IN_CACHE // dataset.frame_length)
        for block in dataset.select(rows):
            for first in range(0, len(block), at_once):
                samples = _complex(block[first : first + at_once])
                for search in searches:
                    search.look_in(samples, rows[done : done + len(samples)])
                done += len(samples)
            tick()
        found += [search.links(dataset.frame_length) for search in searches]
    return chains_of(dataset.frames, joined_links(found))


def _complex(block: Frames) -> Samples:
    return block.view(np.complex64)[..., 0]


def _keys(samples: Samples, window: int) -> Keys:
    """(n, positions): a key for each run of `window` samples."""
    if window == SINGLE:
        return (samples + np.complex64(0)).view(np.uint64) * _MIXER  # The sum turns -0 into 0.
    # All rows as one run, which is faster. Keys that span two rows are dropped at the end.
    run = np.concatenate([samples.ravel(), np.zeros(window - 1, np.complex64)])
    # The ratios of successive steps. Complex arithmetic would round by processor and by position.
    i, q = np.diff(run.real), np.diff(run.imag)
    levels = np.empty((len(i) - 1, 2), np.int32)
    with np.errstate(all="ignore"):
        scale = _STEPS_PER_UNIT / (i * i + q * q)[:-1]
        for at, part in enumerate(
            (i[1:] * i[:-1] + q[1:] * q[:-1], q[1:] * i[:-1] - i[1:] * q[:-1])
        ):
            # fmin also replaces NaN, whose conversion to an integer differs between processors.
            levels[:, at] = np.fmin(np.abs(part * scale + _FIRST_STEP), _LAST_STEP)
    keys: Keys = levels.view(np.uint64)[:, 0]
    covered = 1
    while covered < window - 2:
        reach = min(covered, window - 2 - covered)
        keys = keys[:-reach] * np.uint64(pow(int(_MIXER), 2 * covered, 2**64)) + keys[reach:]
        covered += reach
    return (keys * _MIXER).reshape(samples.shape)[:, : samples.shape[1] - window + 1]


def _identities(labels: Rows, digests: Keys, ends: Keys) -> Keys:
    """The same for a frame and its copies, also at another gain or phase."""
    first, last = ends[:, WINDOWS.index(LONG)].T
    both = first * _MIXER + last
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
    return (keys ^ (keys >> np.uint64(32))) * _MIXER


class _Search:
    def __init__(self, window: int, heads: _Table, tails: _Table) -> None:
        self._window, self._heads, self._tails = window, heads, tails
        self._filter = _BloomFilter(np.concatenate([heads.keys, tails.keys]))
        self._found: list[Links] = []

    def look_in(self, samples: Samples, frames: Rows) -> None:
        last = samples.shape[1] - self._window
        positions = np.arange(last + 1)
        if self._window == SINGLE:
            positions = positions[
                np.minimum(positions, last - positions) < _SURE_OVERLAP[SHORT] - 1
            ]
            samples = samples.take(positions, axis=1)
        keys = _keys(samples, self._window)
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
        sure = by_both_ends & (is_regular | (frame_length - hops >= _SURE_OVERLAP[self._window]))
        # Rounding may have changed the key at one end, which leaves a break in a regular chain.
        mends = is_regular & ~np.isin(earlier, earlier[sure]) & ~np.isin(later, later[sure])
        return Links(*found[:, sure | mends])


def _searches(dataset: DataSet, ends: Keys, is_original: NDArray[np.bool_]) -> list[_Search]:
    frames = np.flatnonzero(is_original)
    labels, classes = dataset.labels[frames], len(dataset.classes)
    keys = {w: ends[frames, at] for at, w in enumerate(WINDOWS) if w < dataset.frame_length}
    useful = {w: np.zeros(classes, bool) for w in WINDOWS}
    for window, both in keys.items():
        _, first, counts = np.unique(both[:, 0], return_index=True, return_counts=True)
        distinct = np.bincount(labels[first], minlength=classes)
        repeated = np.bincount(labels[first[counts > 1]], minlength=classes)
        useful[window] = repeated < _MOST_REPEATED * distinct
    useful[SINGLE] &= useful[SHORT]
    useful[LONG] &= ~useful[SHORT]
    searches = []
    for window, both in keys.items():
        chosen = [useful[window][labels] & _occurs_once(column) for column in both.T]
        if all(each.any() for each in chosen):
            tables = (_Table(both[each, end], frames[each]) for end, each in enumerate(chosen))
            searches.append(_Search(window, *tables))
    return searches


def _occurs_once(keys: Keys) -> NDArray[np.bool_]:
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(counts[inverse] == 1)
