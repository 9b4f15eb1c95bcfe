"""Finds overlaps between successive frames by correlation, which survives what keys do not.

Frames may have been rounded, tapered, padded or detuned one by one. A sample of pairs shows whether
the file has a hop, and only then is every pair looked at.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.chains import Links, joined_links
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.sources.source import Frames, Rows

Turns = NDArray[np.complex128]

_LEAST_OVERLAP = 16
_MOST_PAIRS, _MOST_SAMPLES = 1024, 1 << 19
_LEAST_PAIRS, _LEAST_SHARE_OF_PAIRS = 4, 0.01
_LEAST_CORRELATION = 0.6
# How far the best hop of a pair must stand above all others, which a periodic signal's does not.
_LEAD = 1.5


def neighbour_links(dataset: DataSet, tick: Callable[[], None]) -> Links:
    found, hops, done = [], _hops(dataset), 0
    before: Turns = np.empty((0, max(0, dataset.frame_length - 2)), np.complex128)
    for block in dataset.select(np.arange(dataset.frames if len(hops) else 0)):
        turns = np.concatenate([before, _turns(block)])
        for hop in hops:
            earlier, later = turns[:-1, hop:], turns[1:, :-hop]
            product = np.abs((earlier * later.conj()).sum(axis=1))
            most = np.sqrt(_powers(earlier).sum(axis=1) * _powers(later).sum(axis=1))
            pairs = np.flatnonzero(product > most * _least_correlation(earlier.shape[1]))
            pairs += done - len(before)
            found.append(Links(pairs, pairs + 1, np.full_like(pairs, hop)))
        done, before = done + len(block), turns[-1:]
        tick()
    return joined_links(found)


def _least_correlation(overlap: int) -> float:
    """At a hop that is known, less will do: what chance gives about one pair in a hundred."""
    return float(np.clip(2.1 / np.sqrt(overlap), _LEAST_CORRELATION / 2, _LEAST_CORRELATION))


def _hops(dataset: DataSet) -> Rows:
    count = min(_MOST_PAIRS, max(_LEAST_PAIRS, _MOST_SAMPLES // dataset.frame_length))
    if dataset.frames <= _LEAST_PAIRS or dataset.frame_length <= _LEAST_OVERLAP:
        return np.empty(0, np.int64)
    firsts = np.unique(np.linspace(0, dataset.frames - 2, count).astype(np.int64))
    rows = np.union1d(firsts, firsts + 1)
    turns, at = _turns(np.concatenate(list(dataset.select(rows)))), np.searchsorted(rows, firsts)
    # Frames that all begin and end with one pattern match just as well in the wrong order.
    votes, control = _votes(turns[at], turns[at + 1]), _votes(turns[at + 1], turns[at])
    return np.flatnonzero(
        (votes >= max(_LEAST_PAIRS, _LEAST_SHARE_OF_PAIRS * len(firsts))) & (votes > 8 * control)
    )


def _votes(earlier: Turns, later: Turns) -> Rows:
    """For each hop, the pairs that overlap at that one and no other."""
    length = earlier.shape[1]
    spectra = np.fft.fft(earlier, 2 * length) * np.fft.fft(later, 2 * length).conj()
    hops = np.arange(1, length + 3 - _LEAST_OVERLAP)
    products = np.abs(np.fft.ifft(spectra))[:, hops]
    energies = _powers(earlier)[:, ::-1].cumsum(axis=1) * _powers(later).cumsum(axis=1)
    correlations = products / np.sqrt(energies[:, length - 1 - hops] + 1e-6)
    # Chance alone gives a short overlap a high correlation.
    evidence = correlations * np.sqrt(length - hops)
    best = evidence.argmax(axis=1, keepdims=True)
    others = np.where(np.abs(hops - hops[best]) > 1, evidence, 0).max(axis=1, keepdims=True)
    is_clear = np.take_along_axis(evidence, best, axis=1) > _LEAD * others
    is_clear &= np.take_along_axis(correlations, best, axis=1) > _LEAST_CORRELATION
    return np.bincount(hops[best[is_clear]], minlength=length)


def _turns(block: Frames) -> Turns:
    """The angle between each two steps from sample to sample, as a phasor less the frame's mean.

    Noise decides much of it, and gain, phase and DC nothing.
    """
    steps = np.diff(block.view(np.complex64)[..., 0].astype(np.complex128))
    turns = steps[:, 1:] * steps[:, :-1].conj()
    moves = turns != 0
    turns /= np.where(moves, np.abs(turns), 1)
    mean = turns.sum(axis=1, keepdims=True) / np.maximum(moves.sum(axis=1, keepdims=True), 1)
    # What is left of a pure tone is rounding, which has its period.
    return np.where(moves & (np.abs(mean) < 1 - 1e-6), turns - mean, 0)


def _powers(turns: Turns) -> NDArray[np.float64]:
    return np.square(turns.real) + np.square(turns.imag)
