"""The channel of the paper's Eq. 1: r(t) = exp(j(φ - 2π Δf t)) s(t - Δt) * h(t) + v(t).

Signals are complex (bursts, samples) arrays. Every offset and fade is drawn once for each burst.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import scipy
from numpy.typing import NDArray

from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import settings
from bonsma_hpc.signals.modulations import Signal
from bonsma_hpc.signals.settings import SAMPLE_RATE

PATH_DELAYS = np.array([0.0, 1.8, 3.4])  # samples
PATH_POWERS_DB = np.array([0.0, -2.0, -10.0])


class Fading(StrEnum):
    NONE = "none"
    RAYLEIGH = "rayleigh"
    RICIAN = "rician"


@dataclass(frozen=True)
class Channel:
    """What happens to a burst before the noise. Each offset is uniform within ± its setting."""

    timing_offset: float = settings.TIMING_OFFSET.default  # samples
    frequency_offset: float = 0.0  # Hz
    phase_offset: float = 0.0  # degrees
    fading: str = Fading.NONE
    # Direct over scattered power on the first path of a Rician channel.
    k_factor: float = settings.K_FACTOR.default

    def __post_init__(self) -> None:
        settings.check_limits(self)
        if self.fading not in tuple(Fading):
            raise BadInput(f"--fading is {self.fading!r}. Choose among {', '.join(Fading)}.")

    @property
    def randomises_phase(self) -> bool:
        """Whether every carrier phase is equally likely at the output."""
        no_direct_path = self.fading != Fading.NONE and self._direct_share == 0
        return self.phase_offset == 180 or no_direct_path

    @property
    def _direct_share(self) -> float:
        return self.k_factor / (self.k_factor + 1) if self.fading == Fading.RICIAN else 0.0

    def apply(self, rng: np.random.Generator, bursts: Signal) -> Signal:
        """Delay, fade and turn the bursts. Delays are circular: do not use the bursts' ends."""
        count, samples = bursts.shape
        delay, frequency, phase = rng.uniform(-1, 1, (3, count, 1))
        if self.timing_offset or self.fading != Fading.NONE:
            response = delay_response(self.timing_offset * delay, samples)
            if self.fading != Fading.NONE:
                paths = delay_response(PATH_DELAYS[:, None], samples)
                response *= np.einsum("bp,pf->bf", self.path_gains(rng, count), paths)
            bursts = scipy.fft.ifft(scipy.fft.fft(bursts) * response)
        if self.frequency_offset or self.phase_offset:
            seconds = np.arange(samples) / SAMPLE_RATE
            drift = 2 * np.pi * self.frequency_offset * frequency * seconds
            bursts = bursts * np.exp(1j * (math.radians(self.phase_offset) * phase - drift))
        return bursts

    def path_gains(self, rng: np.random.Generator, count: int) -> Signal:
        """(count, paths) complex gains of a fading channel, whose expected powers sum to 1."""
        gains = _complex_normal(rng, (count, len(PATH_DELAYS)))
        direct = self._direct_share
        gains[:, 0] = math.sqrt(direct) + math.sqrt(1 - direct) * gains[:, 0]
        powers = 10 ** (PATH_POWERS_DB / 10)
        return np.asarray(gains * np.sqrt(powers / powers.sum()))


def add_noise(rng: np.random.Generator, bursts: Signal, snr_db: float) -> Signal:
    """Add white circular Gaussian noise.

    The SNR is each burst's measured power over the noise power of I and Q together, per sample:
    the noise fills the whole sampled band, so Es/N0 is higher by the samples per symbol.
    """
    power = np.mean(np.abs(bursts) ** 2, axis=1, keepdims=True)
    deviation = np.sqrt(power / 10 ** (snr_db / 10))
    return np.asarray(bursts + deviation * _complex_normal(rng, bursts.shape))


def _complex_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Signal:
    return rng.normal(scale=math.sqrt(0.5), size=(*shape, 2)).view(np.complex128)[..., 0]


def delay_response(delays: NDArray[np.float64], samples: int) -> Signal:
    """(n, 1) delays in samples, whole or not -> (n, samples) frequency responses."""
    return np.asarray(np.exp(-2j * np.pi * delays * scipy.fft.fftfreq(samples)))
