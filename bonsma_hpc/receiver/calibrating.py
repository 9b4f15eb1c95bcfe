"""Fits a model's calibration to its outputs on validation frames."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Floats
from .rule import LEAST_PROBABILITY, Calibration, Doubles

_GAINS = np.geomspace(1 / 16, 4, 97).round(3).tolist()
# Frames that only share a class and an SNR err more independently than those of a real burst.
_CORRELATIONS = np.linspace(0.25, 1, 31).round(3).tolist()
_BURST_FRAMES = 8
_SNR_BIN = 2.0


def fit_calibration(
    probabilities: Floats, labels: NDArray[Any], snrs: Doubles | None
) -> Calibration:
    """The frames are in the order of their file, so neighbours share a recording if any do."""
    logs = np.log(probabilities.astype(np.float64) + LEAST_PROBABILITY)
    ones = np.ones((len(logs), 1))
    gain = min(_GAINS, key=lambda gain: _loss(Calibration(gain), logs, ones, labels))

    bins = np.zeros(len(logs)) if snrs is None else np.round(snrs / _SNR_BIN)
    order = np.lexsort((bins, labels))
    cells = np.flatnonzero((np.diff(labels[order]) != 0) | (np.diff(bins[order]) != 0)) + 1
    edges = [0, *cells.tolist(), len(logs)]
    starts = np.concatenate(
        [np.arange(first, end, _BURST_FRAMES) for first, end in pairwise(edges)]
    )
    counts = np.diff(starts, append=len(logs))[:, None].astype(np.float64)
    means, truth = np.add.reduceat(logs[order], starts) / counts, labels[order][starts]
    # Where bursts of one frame leave it open, the first and most careful wins.
    choices = (Calibration(gain, correlation) for correlation in reversed(_CORRELATIONS))
    return min(choices, key=lambda choice: _loss(choice, means, counts, truth))


def _loss(calibration: Calibration, logs: Doubles, counts: Doubles, labels: NDArray[Any]) -> float:
    """Cross-entropy, with each class counted equally.

    One error more than was seen is assumed, or a split without errors would promise certainty.
    """
    probabilities = calibration.probabilities(logs, counts)
    right = probabilities[np.arange(len(labels)), labels].clip(1e-12, 1 - 1e-12)
    doubt = 1 / (len(labels) + 2)
    losses = -(1 - doubt) * np.log(right) - doubt * np.log1p(-right)
    return float(np.average(losses, weights=1 / np.bincount(labels)[labels]))
