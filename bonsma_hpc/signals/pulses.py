"""Pulse shapes: as functions of time in symbols, and as the taps of the paper's sets."""

import numpy as np
import scipy
from numpy.typing import NDArray

Reals = NDArray[np.float64]

ROLL_OFF = 0.35
SPAN_SYMBOLS = 4


def root_raised_cosine_at(time: Reals, roll_off: Reals | float) -> Reals:
    """Of unit energy."""
    # Written with sincs, because the textbook quotient is 0/0 at some times.
    edges = sum(
        np.sinc(roll_off * time + shift) * np.cos(np.pi * (time + shift)) for shift in (-0.25, 0.25)
    )
    return np.asarray((1 - roll_off) * np.sinc((1 - roll_off) * time) + roll_off * edges)


def triangle_at(time: Reals) -> Reals:
    """Joins a value at each symbol to the next by a straight line."""
    return np.asarray(np.maximum(1 - np.abs(time), 0))


def smoothed_triangle_at(time: Reals, bandwidth_time: Reals) -> Reals:
    """The triangle after GFSK's Gaussian filter."""
    width = gaussian_width(bandwidth_time)

    def ramp(start: int) -> Reals:
        scaled = (time - start) / width
        bell = np.exp(-(scaled**2) / 2) / np.sqrt(2 * np.pi)
        return np.asarray(width * (scaled * scipy.special.ndtr(scaled) + bell))

    return ramp(-1) - 2 * ramp(0) + ramp(1)


def gaussian_width(bandwidth_time: Reals | float) -> Reals:
    """The standard deviation of GFSK's filter, in symbols."""
    return np.asarray(np.sqrt(np.log(2)) / (2 * np.pi * bandwidth_time))


def root_raised_cosine(samples_per_symbol: int) -> Reals:
    """SPAN_SYMBOLS * samples_per_symbol + 1 taps, which turn unit-power symbols into unit power."""
    taps = root_raised_cosine_at(_symbol_times(samples_per_symbol), ROLL_OFF)
    return _unit_power(taps, samples_per_symbol)


def raised_cosine(samples_per_symbol: int) -> Reals:
    """As many taps, at the same scale, and zero at every other symbol's centre."""
    time = _symbol_times(samples_per_symbol)
    taps = np.sinc(time) * (np.sinc(ROLL_OFF * time - 0.5) + np.sinc(ROLL_OFF * time + 0.5))
    return _unit_power(taps, samples_per_symbol)


def _symbol_times(samples_per_symbol: int) -> Reals:
    return np.linspace(-SPAN_SYMBOLS / 2, SPAN_SYMBOLS / 2, SPAN_SYMBOLS * samples_per_symbol + 1)


def _unit_power(taps: Reals, samples_per_symbol: int) -> Reals:
    return taps * float(np.sqrt(samples_per_symbol / np.sum(taps**2)))
