"""Made-up frames that should get no class: a receiver's noise, and other signals on the air.

All are complex (count, length) at unit power, and each frame has its own draw of every quantity.
Frequencies are in cycles a sample.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .features import Signal, at_unit_power

Column = NDArray[Any]
"""(count, 1): a value for each frame."""


def noise(rng: Generator, count: int, length: int) -> Signal:
    """White, or as a receiver leaves it: also with a spur, overdriven, or barely above one step."""
    spur = _sometimes(rng, count, 0.1) * 10 ** (rng.uniform(-25, -10, (count, 1)) / 20)
    signal = _white(rng, count, length) + shifted(spur, rng.random((count, 1)), length)
    limit = np.where(_sometimes(rng, count, 0.05), rng.uniform(0.8, 2, (count, 1)), np.inf)
    signal = signal.real.clip(-limit, limit) + 1j * signal.imag.clip(-limit, limit)
    return received(rng, signal, strongest_dc=3, coarsest_step=4)


def other_signals(rng: Generator, snrs: Column, length: int) -> Signal:
    """Bands of noise (as OFDM is), tones, keyed carriers and sweeps, in equal shares."""
    kinds, count = (_noise_band, _tone, _keyed_carrier, _sweep), len(snrs)
    clean = np.concatenate([kind(rng, -(-count // len(kinds)), length) for kind in kinds])
    power = 10 ** (-snrs / 10)
    power[: count // 8] = 0  # Half of the bands stand for noise through a narrow filter.
    return received(rng, with_noise(rng, at_unit_power(clean[:count]), power))


def with_noise(rng: Generator, signal: Signal, power: Column) -> Signal:
    return at_unit_power(signal + np.sqrt(power) * _white(rng, *signal.shape))


def shifted(signal: Signal, frequency: Column, length: int) -> Signal:
    return np.asarray(signal * _turned(frequency * np.arange(length)))


def received(
    rng: Generator, signal: Signal, strongest_dc: float = -4, coarsest_step: float = 1
) -> Signal:
    """Some frames are low-pass filtered, some get a DC term (in dB), and some are quantised."""
    count, length = signal.shape
    edge = np.where(_sometimes(rng, count, 0.6), 0.5 - 0.28 * rng.random((count, 1)) ** 1.5, np.inf)
    order = _log_uniform(rng, count, 2, 40)
    gain = (1 + (np.abs(np.fft.fftfreq(length)) / edge) ** (2 * order)) ** -0.5
    signal = at_unit_power(np.fft.ifft(np.fft.fft(signal) * gain))

    dc = _sometimes(rng, count, 0.5) * 10 ** (rng.uniform(-25, strongest_dc, (count, 1)) / 20)
    signal = signal + dc * _turned(rng.random((count, 1)))

    step = _log_uniform(rng, count, 0.1, coarsest_step)
    zero = rng.choice([0, 0.5 + 0.5j], (count, 1))  # Unsigned samples have no level at zero.
    quantised = (np.round(signal / step + zero) - zero) * step
    signal = np.where(_sometimes(rng, count, 0.25), quantised, signal)
    return at_unit_power(signal).astype(np.complex64)


def _tone(rng: Generator, count: int, length: int) -> Signal:
    return _off_centre(rng, np.ones((count, length)))


def _noise_band(rng: Generator, count: int, length: int) -> Signal:
    wide = _white(rng, count, 2 * length)
    return _off_centre(rng, _low_passed(wide, _log_uniform(rng, count, 0.06, 0.45))[:, :length])


def _keyed_carrier(rng: Generator, count: int, length: int) -> Signal:
    period = _log_uniform(rng, count, 2, 32)
    symbols = (np.arange(2 * length) / period + rng.random((count, 1))).astype(int)
    keyed = np.take_along_axis(rng.integers(2, size=(count, length + 2)), symbols, axis=1)
    edge = _log_uniform(rng, count, 0.5, 2) / period
    return _off_centre(rng, _low_passed(keyed, edge)[:, :length])


def _sweep(rng: Generator, count: int, length: int) -> Signal:
    period = _log_uniform(rng, count, 32, 1024) * rng.choice([-1, 1], (count, 1))
    phase = (np.arange(length) / period + rng.random((count, 1))) % 1
    return _turned(np.cumsum(_log_uniform(rng, count, 0.2, 1) * (phase - 0.5), axis=1))


def _off_centre(rng: Generator, signal: Signal) -> Signal:
    """Most are nearly tuned in, where they are hardest to tell from the classes."""
    count, length = signal.shape
    most = np.where(_sometimes(rng, count, 1 / 3), 0.5, 0.02)
    return shifted(signal, most * rng.uniform(-1, 1, (count, 1)), length)


def _low_passed(signal: Signal, edge: Column) -> Signal:
    return np.fft.ifft(np.fft.fft(signal) * (np.abs(np.fft.fftfreq(signal.shape[1])) <= edge))


def _turned(turns: NDArray[Any]) -> Signal:
    return np.asarray(np.exp(2j * np.pi * turns))


def _sometimes(rng: Generator, count: int, share: float) -> Column:
    return rng.random((count, 1)) < share


def _log_uniform(rng: Generator, count: int, low: float, high: float) -> Column:
    return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))


def _white(rng: Generator, count: int, length: int) -> Signal:
    pairs = rng.standard_normal((count, length, 2), np.float32) * np.float32(0.5**0.5)
    return pairs.view(np.complex64)[..., 0]
