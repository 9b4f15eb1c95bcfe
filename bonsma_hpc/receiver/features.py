"""Measures of a frame's spectrum and envelope, which its level and carrier phase do not change.

Stored rules depend on every detail here, and docs/predict.md repeats it. A change needs a new
version of the model's metadata.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Signal = NDArray[Any]
"""Complex, (frames, samples)."""

_BANDS = 16
_LAGS = (1, 2, 4, 8, 16)
# Under each logarithm, as a share of the power, so that all high SNRs look alike.
_FLOOR = 0.03


def as_signal(frames: Floats) -> Signal:
    """(n, length, 2) frames at unit power. A frame of zeros stays so."""
    # The peak comes first, because float32 cannot square every amplitude.
    peak = np.abs(frames).max(axis=(1, 2), keepdims=True)
    scaled = np.ascontiguousarray(frames / np.where(peak > 0, peak, 1), np.float32)
    return at_unit_power(scaled.view(np.complex64)[..., 0])


def at_unit_power(signal: Signal, floor: float = 1e-12) -> Signal:
    return np.asarray(signal * (_power(signal).mean(axis=1, keepdims=True) + floor) ** -0.5)


def features(signal: Signal) -> Floats:
    """(n, 33) measures of frames at unit power."""
    mean = signal.mean(axis=1, keepdims=True)
    varying = at_unit_power(signal - mean, _FLOOR / 10)
    smooth = at_unit_power(varying + np.roll(varying, 1, axis=1) + np.roll(varying, 2, axis=1))

    spectrum = _spectrum(varying)
    bands, cos, sin = (spectrum @ weights for weights in _weights_of_bins(signal.shape[1]))
    correlations = np.hypot(cos, sin)

    # A carrier, two or four phases, and a symbol rate each leave a line in one of these.
    square, envelope = smooth * smooth, np.abs(signal)
    fourth = square * square * (_power(square) + _FLOOR) ** -0.75
    others = (square, fourth, envelope - envelope.mean(axis=1, keepdims=True))
    lines = [spectrum.max(axis=1), *(_spectrum(other).max(axis=1) for other in others)]

    moments = []
    for power in map(_power, (signal, varying, smooth)):
        moments += [np.sqrt(power).mean(axis=1), np.square(power).mean(axis=1)]
    shares = np.column_stack([bands, _power(mean), 1 - _power(mean), *lines])
    return np.column_stack([np.log(shares + _FLOOR), correlations, *moments]).astype(np.float32)


@cache
def _weights_of_bins(length: int) -> tuple[Floats, ...]:
    """From a spectrum to its bands, and to the two parts of the autocorrelation at each lag."""
    bins = np.arange(length)
    in_band = ((bins * _BANDS + length // 2) // length % _BANDS)[:, None] == np.arange(_BANDS)
    angles = 2 * np.pi * np.outer(bins, _LAGS) / length
    return tuple(x.astype(np.float32) for x in (_BANDS * in_band, np.cos(angles), np.sin(angles)))


def _spectrum(signal: Signal) -> Floats:
    return _power(np.fft.fft(signal, norm="forward"))


def _power(signal: Signal) -> Floats:
    return np.asarray(np.square(np.abs(signal)))
