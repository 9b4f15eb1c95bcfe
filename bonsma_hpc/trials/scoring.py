"""Scores predicted classes: the same for a training's validation, its test and `predict`."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.trials.trial import Score, SnrScore

Hits = NDArray[np.bool_]
"""For each frame, whether its class was predicted."""

_MOST_SNR_LEVELS, _MOST_SNR_BINS = 64, 24


def score(hits: Hits) -> Score:
    return Score(correct=int(hits.sum()), frames=len(hits))


def score_by(groups: NDArray[Any], hits: Hits) -> dict[Any, Score]:
    """A score for each value in `groups`, ascending."""
    return {group: score(hits[groups == group]) for group in np.unique(groups).tolist()}


def score_by_snr(snrs: NDArray[np.float64], hits: Hits) -> tuple[list[SnrScore], float | None]:
    """Also returns the width of the bins in dB, if the rows are the centres of bins."""
    width = _bin_width(snrs)
    centres = np.floor(snrs / width + 0.5) * width if width else snrs
    return [SnrScore(snr=snr, **dict(row)) for snr, row in score_by(centres, hits).items()], width


def _bin_width(snrs: NDArray[np.float64]) -> float | None:
    """None where the SNRs take few values. Measured ones go in bins of 1, 2, 5, 10, ... dB."""
    if len(np.unique(snrs)) <= _MOST_SNR_LEVELS:
        return None
    widths = (digit * 10.0**power for power in itertools.count() for digit in (1, 2, 5))
    return next(width for width in widths if np.ptp(snrs) <= width * _MOST_SNR_BINS)
