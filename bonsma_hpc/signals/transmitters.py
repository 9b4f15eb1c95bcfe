"""The field set's transmitters: the same modulations as a tuned receiver meets them.

Each burst has its own symbol rate, timing, pulse and depth, drawn from the ranges.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import audio, pulses, settings
from bonsma_hpc.signals.constellations import ALPHABETS
from bonsma_hpc.signals.modulations import Signal
from bonsma_hpc.signals.pulses import Reals
from bonsma_hpc.signals.settings import SAMPLE_RATE, Range

PULSE_REACH = 6  # symbols on either side
MUSIC_SHARE = 0.5


@dataclass(frozen=True)
class Transmitters:
    samples_per_symbol: Range = settings.SAMPLES_PER_SYMBOL.default
    clock_offset: float = settings.CLOCK_OFFSET.default  # parts per million, either way
    roll_off: Range = settings.ROLL_OFF.default
    gfsk_index: Range = settings.GFSK_INDEX.default
    bandwidth_time: Range = settings.BANDWIDTH_TIME.default
    cpfsk_index: Range = settings.CPFSK_INDEX.default
    fm_deviation: Range = settings.FM_DEVIATION.default  # Hz, at full-scale audio
    am_depth: Range = settings.AM_DEPTH.default  # that of a tone of the same power

    def __post_init__(self) -> None:
        settings.check_limits(self)
        fewest = self.samples_per_symbol[0]
        for setting, (_, index) in (
            (settings.GFSK_INDEX, self.gfsk_index),
            (settings.CPFSK_INDEX, self.cpfsk_index),
        ):
            if index >= fewest:
                raise BadInput(
                    f"{setting.option} reaches {index:g}, so at {fewest:g} samples a symbol the "
                    "tones would alias. Keep it below the low end of --samples-per-symbol."
                )

    def send(self, rng: Generator, name: str, bursts: int, samples: int) -> Signal:
        """(bursts, samples), without noise, of about unit power."""
        draw = partial(_uniform, rng, bursts)
        if name in ("BFM", "DSB-AM", "SSB-AM"):
            sound = audio.analytic_audio(rng, bursts, samples, SAMPLE_RATE, MUSIC_SHARE)
            return self._analog(name, sound, draw)
        times = self.symbol_times(rng, bursts, samples)
        symbols = (bursts, int(times.max()) + PULSE_REACH + 2)
        if name in ("GFSK", "CPFSK"):
            return self._fsk(name, rng.choice([-1.0, 1.0], symbols), times, draw)
        pulse = partial(pulses.root_raised_cosine_at, roll_off=draw(self.roll_off))
        if name == "OQPSK":
            points = rng.choice(ALPHABETS["QPSK"], symbols)
            lagging = pulse_train(points.imag, times + 0.5, pulse)
            return np.asarray(pulse_train(points.real, times, pulse) + 1j * lagging)
        return pulse_train(rng.choice(ALPHABETS[name], symbols), times, pulse)

    def symbol_times(self, rng: Generator, bursts: int, samples: int) -> Reals:
        """When each sample is taken, in symbols. Rates are even on a logarithmic scale."""
        low, high = np.log(self.samples_per_symbol)
        nominal = np.exp(_uniform(rng, bursts, (low, high)))
        clock = 1 + 1e-6 * self.clock_offset * _uniform(rng, bursts, (-1, 1))
        return PULSE_REACH + _uniform(rng, bursts, (0, 1)) + np.arange(samples) / (nominal * clock)

    def _fsk(self, name: str, bits: Reals, times: Reals, draw: Callable[[Range], Reals]) -> Signal:
        """The phase turns by ±π times the index in each symbol."""
        pulse: Callable[[Reals], Reals] = pulses.triangle_at
        if name == "GFSK":
            pulse = partial(pulses.smoothed_triangle_at, bandwidth_time=draw(self.bandwidth_time))
        index = draw(self.gfsk_index if name == "GFSK" else self.cpfsk_index)
        turned = pulse_train(np.cumsum(bits, axis=1), times, pulse)
        return np.asarray(np.exp(1j * np.pi * index * turned))

    def _analog(self, name: str, sound: Signal, draw: Callable[[Range], Reals]) -> Signal:
        if name == "BFM":
            rate = draw(self.fm_deviation) / SAMPLE_RATE * sound.real.clip(-1, 1)
            return np.asarray(np.exp(2j * np.pi * (draw((0, 1)) + np.cumsum(rate, axis=1))))
        sound = sound / (audio.RMS_LEVEL * np.sqrt(2))
        if name == "SSB-AM":
            return np.asarray(np.where(draw((0, 1)) < 0.5, sound, sound.conj()))
        depth = draw(self.am_depth)
        return np.asarray((1 + depth * sound.real) / np.sqrt(1 + depth**2 / 2), np.complex128)


def pulse_train(
    symbols: NDArray[Any], times: Reals, pulse: Callable[[Reals], Reals]
) -> NDArray[Any]:
    """The sum of each symbol's pulse at `times`, where symbol n is centred on time n."""
    nearest = np.round(times).astype(np.intp)
    total = np.zeros(times.shape, symbols.dtype)
    for step in range(-PULSE_REACH, PULSE_REACH + 1):
        total += np.take_along_axis(symbols, nearest + step, axis=1) * pulse(times - nearest - step)
    return total


def _uniform(rng: Generator, bursts: int, bounds: Range) -> Reals:
    return rng.uniform(*bounds, (bursts, 1))
