"""Changes a recording's sample rate by a ratio of whole numbers, a piece at a time."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.rates import TOLERANCE

MOST_FACTOR = 10_000
_MOST_AT_ONCE = 1 << 19
# In samples of the lower rate. The filter is flat to 0.43 of that rate, and 60 dB down from 0.57.
_REACH, _KAISER_BETA = 14, 5.8


def ratio_near(factor: float) -> Fraction:
    """Its terms are small enough for a filter, and its error is within the tolerance of rates."""
    larger = max(factor, 1 / factor)
    ratio = Fraction(larger).limit_denominator(math.ceil(1 / (TOLERANCE * larger)))
    return ratio if factor > 1 else 1 / ratio


def resample(
    read: Callable[[range], NDArray[Any]],
    count: int,
    origin: int,
    span: range,
    ratio: Fraction | int,
) -> NDArray[Any]:
    """The new samples of `span`, which counts them from the old sample `origin`.

    `read` gives spans of the `count` old samples. Pieces join without a seam.
    """
    if ratio == 1:
        return read(range(origin + span.start, origin + span.stop))
    from scipy.signal import upfirdn  # Slow, and every trainer imports this package.

    up, down = ratio.as_integer_ratio()
    taps = _low_pass(up, down)
    reach, pieces = len(taps) // 2, []
    step = max(1, int(_MOST_AT_ONCE * min(ratio, 1)))
    for start in range(span.start, span.stop, step):
        stop = min(start + step, span.stop)
        # A multiple of `down`, so that this old sample falls on a new one.
        first = (start * down - reach) // up // down * down
        last = ((stop - 1) * down + reach) // up + 1
        held = range(max(0, origin + first), min(count, origin + last))
        old = np.zeros(last - first, np.complex64)
        old[held.start - origin - first :][: len(held)] = read(held)
        skipped = start + (reach - first * up) // down
        # I and Q apart, or SciPy makes the taps complex too, which takes three times as long.
        i, q = upfirdn(taps, np.stack([old.real, old.imag]), up, down)[:, skipped:]
        pieces.append((i + 1j * q)[: stop - start])
    return np.concatenate(pieces)


@lru_cache(maxsize=8)
def _low_pass(up: int, down: int) -> NDArray[np.float32]:
    """Its delay is a whole number of new samples."""
    period = max(up, down)
    times = np.arange(-_REACH * period, _REACH * period + 1)
    taps = np.sinc(times / period) * np.kaiser(len(times), _KAISER_BETA)
    return np.pad(taps * up / taps.sum(), -_REACH * period % down).astype(np.float32)
