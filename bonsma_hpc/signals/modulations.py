"""The twenty modulators of the paper's sets.

Each is called as `modulator(rng, bursts, samples, samples_per_symbol)` and returns a complex
(bursts, samples) array of independent, noise-free bursts with unit expected power. A symbol's
centre (linear classes) or start (FSK) falls on sample 0.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy
from numpy.typing import NDArray

from bonsma_hpc.signals import audio, pulses
from bonsma_hpc.signals.constellations import ALPHABETS, Points
from bonsma_hpc.signals.settings import SAMPLE_RATE

Signal = NDArray[np.complex128]
Modulator = Callable[[np.random.Generator, int, int, int], Signal]

FM_DEVIATION = 75_000.0  # Hz, at full-scale audio


def linear(
    points: Points, rng: np.random.Generator, bursts: int, samples: int, samples_per_symbol: int
) -> Signal:
    """Equally likely `points` through a root raised cosine, with no receive filter."""
    taps = pulses.root_raised_cosine(samples_per_symbol)
    return _pulse_train(points, taps, rng, bursts, samples, samples_per_symbol)


def offset_qpsk(
    rng: np.random.Generator, bursts: int, samples: int, samples_per_symbol: int
) -> Signal:
    """QPSK through a plain raised cosine, with I and Q half a symbol apart."""
    taps = pulses.raised_cosine(samples_per_symbol)
    lag = samples_per_symbol // 2
    aligned = _pulse_train(ALPHABETS["QPSK"], taps, rng, bursts, samples + lag, samples_per_symbol)
    return np.asarray(aligned.real[:, :samples] + 1j * aligned.imag[:, lag:])


def binary_fsk(
    rng: np.random.Generator,
    bursts: int,
    samples: int,
    samples_per_symbol: int,
    *,
    index: float,
    bandwidth_time: float | None = None,
) -> Signal:
    """Continuous phase from 0, turning by ±π * `index` a symbol; Gaussian if BT is given."""
    bits = rng.choice([-1.0, 1.0], (bursts, samples // samples_per_symbol + 1))
    frequency = np.repeat(bits, samples_per_symbol, axis=1)
    if bandwidth_time is not None:
        width_in_symbols = float(pulses.gaussian_width(bandwidth_time))
        frequency = scipy.ndimage.gaussian_filter1d(
            frequency, width_in_symbols * samples_per_symbol
        )
    turned = (np.cumsum(frequency, axis=1) - frequency)[:, :samples]
    return np.asarray(np.exp(1j * np.pi * index / samples_per_symbol * turned))


def broadcast_fm(rng: np.random.Generator, bursts: int, samples: int, _: int) -> Signal:
    """Mono FM. Its phase integrates all the sound before the burst, so it starts anywhere."""
    sound = audio.analytic_audio(rng, bursts, samples, SAMPLE_RATE).real.clip(-1, 1)
    turns = rng.random((bursts, 1)) + FM_DEVIATION / SAMPLE_RATE * np.cumsum(sound, axis=1)
    return np.asarray(np.exp(2j * np.pi * turns))


def double_sideband(rng: np.random.Generator, bursts: int, samples: int, _: int) -> Signal:
    """Real, with a suppressed carrier at a quarter of the sample rate."""
    sound = audio.analytic_audio(rng, bursts, samples, SAMPLE_RATE).real
    return _on_carrier(sound * np.sqrt(2))


def lower_sideband(rng: np.random.Generator, bursts: int, samples: int, _: int) -> Signal:
    """Real, just below a suppressed carrier at a quarter of the sample rate."""
    return _on_carrier(audio.analytic_audio(rng, bursts, samples, SAMPLE_RATE).conj())


def _on_carrier(envelope: Signal | NDArray[np.float64]) -> Signal:
    carrier = np.resize(np.array([1, 1j, -1, -1j]), envelope.shape[1])
    return np.asarray((envelope * carrier).real / audio.RMS_LEVEL, dtype=np.complex128)


def _pulse_train(
    points: Points,
    taps: NDArray[np.float64],
    rng: np.random.Generator,
    bursts: int,
    samples: int,
    samples_per_symbol: int,
) -> Signal:
    symbols = rng.choice(points, (bursts, samples // samples_per_symbol + pulses.SPAN_SYMBOLS + 1))
    filled = len(taps) - 1  # the filter's ramp up is dropped
    shaped = scipy.signal.upfirdn(taps, symbols, up=samples_per_symbol)
    return np.asarray(shaped[:, filled : filled + samples])


MODULATORS: dict[str, Modulator] = {
    **{name: partial(linear, points) for name, points in ALPHABETS.items()},
    "OQPSK": offset_qpsk,
    "GFSK": partial(binary_fsk, index=1.0, bandwidth_time=0.35),
    "CPFSK": partial(binary_fsk, index=0.5),
    "BFM": broadcast_fm,
    "DSB-AM": double_sideband,
    "SSB-AM": lower_sideband,
}
