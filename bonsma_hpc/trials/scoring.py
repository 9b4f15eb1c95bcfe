"""Scores predicted classes: the same for a training's validation, its test and `predict`."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.trials.trial import Score, SnrScore

Hits = NDArray[np.bool_]
"""For each frame, whether its class was predicted."""

_MOST_SNR_LEVELS, _MOST_SNR_BINS = 64, 24
# A few recordings can agree by luck, so this many that are all right or all wrong are assumed.
_ASSUMED_RECORDINGS = 4


@dataclass(frozen=True)
class Marks:
    """For each of some frames, what a score needs to know."""

    hits: Hits
    classes: NDArray[Any] | None = None
    """The true ones, which then count equally. Without them, each frame does."""
    recordings: NDArray[Any] | None = None
    """Without them, the frames are independent."""

    def __getitem__(self, which: NDArray[Any]) -> "Marks":
        columns = (self.classes, self.recordings)
        return Marks(self.hits[which], *(None if x is None else x[which] for x in columns))


def score(marks: Marks) -> Score:
    hits = marks.hits
    result = Score(correct=int(hits.sum()), frames=len(hits))
    weights = np.full(len(hits), 1 / len(hits))
    if marks.classes is not None:
        _, classes, counts = np.unique(marks.classes, return_inverse=True, return_counts=True)
        if np.ptp(counts):
            weights = 1 / (len(counts) * counts[classes])
            result.class_mean = float((np.bincount(classes, hits) / counts).mean())
    recordings = np.arange(len(hits)) if marks.recordings is None else marks.recordings
    recordings = np.unique(recordings, return_inverse=True)[1]
    if result.class_mean is not None or recordings.max() + 1 < len(hits):
        result.effective_frames = _effective_frames(hits, weights, recordings, result.accuracy)
    return result


def _effective_frames(
    hits: Hits, weights: NDArray[np.float64], recordings: NDArray[np.intp], accuracy: float
) -> float:
    """From about one for each recording, if each is all right or all wrong, to one a frame."""
    count = 1 / np.square(np.bincount(recordings, weights)).sum()
    variance = np.square(np.bincount(recordings, weights * (hits - accuracy))).sum()
    # The variance between recordings, as a share of the most that this accuracy allows.
    spread = count * variance / (accuracy * (1 - accuracy)) if 0 < accuracy < 1 else 1.0
    spread = (count * spread + _ASSUMED_RECORDINGS) / (count + _ASSUMED_RECORDINGS)
    return float(min(count / spread, 1 / np.square(weights).sum()))


def score_by(groups: NDArray[Any], marks: Marks) -> dict[Any, Score]:
    """A score for each value in `groups`, ascending."""
    order = np.argsort(groups, kind="stable")
    values, starts = np.unique(groups[order], return_index=True)
    members = np.split(order, starts[1:])
    return {value: score(marks[rows]) for value, rows in zip(values.tolist(), members, strict=True)}


def score_by_snr(snrs: NDArray[np.float64], marks: Marks) -> tuple[list[SnrScore], float | None]:
    """Also returns the width of the bins in dB, if the rows are the centres of bins."""
    width = _bin_width(snrs)
    centres = np.floor(snrs / width + 0.5) * width if width else snrs
    return [SnrScore(snr=snr, **dict(row)) for snr, row in score_by(centres, marks).items()], width


def _bin_width(snrs: NDArray[np.float64]) -> float | None:
    """None where the SNRs take few values. Measured ones go in bins of 1, 2, 5, 10, ... dB."""
    if len(np.unique(snrs)) <= _MOST_SNR_LEVELS:
        return None
    widths = (digit * 10.0**power for power in itertools.count() for digit in (1, 2, 5))
    return next(width for width in widths if np.ptp(snrs) <= width * _MOST_SNR_BINS)
