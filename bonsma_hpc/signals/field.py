"""The field set: what a receiver sees when nothing is locked to the transmitter."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from bonsma_hpc.signals.channel import Channel, add_noise, delay_response
from bonsma_hpc.signals.modulations import Signal
from bonsma_hpc.signals.sets import BASELINE_CLASSES, GUARD, as_frames
from bonsma_hpc.signals.transmitters import Transmitters

FIELD_CHANNEL = Channel(frequency_offset=2000.0, phase_offset=180.0)
ECHOES = 2
ECHO_DELAYS = (0.5, 4.0)  # samples


@dataclass(frozen=True)
class FieldSet(Transmitters):
    """The last three are the largest amplitudes, over that of the signal."""

    classes: tuple[str, ...] = BASELINE_CLASSES
    frame_length: int = 128
    echo: float = 0.15
    iq_imbalance: float = 0.05
    dc_offset: float = 0.05

    def draw_frames(
        self, rng: Generator, name: str, snr_db: float, count: int, channel: Channel
    ) -> NDArray[np.float32]:
        """(count, frame_length, 2) I and Q, each frame from its own burst, with unit energy."""
        sent = self.send(rng, name, count, self.frame_length + 2 * GUARD)
        arrived = channel.apply(rng, self.add_echoes(rng, sent))[:, GUARD:-GUARD]
        return as_frames(self.mix_down(rng, add_noise(rng, arrived, snr_db)))

    def add_echoes(self, rng: Generator, bursts: Signal) -> Signal:
        """Delays are circular: do not use the bursts' ends."""
        count, samples = bursts.shape
        response = 1 + sum(
            _gains(rng, count, self.echo)
            * delay_response(rng.uniform(*ECHO_DELAYS, (count, 1)), samples)
            for _ in range(ECHOES)
        )
        return np.asarray(fft.ifft(fft.fft(bursts) * response))

    def mix_down(self, rng: Generator, bursts: Signal) -> Signal:
        """Unequal I and Q add a mirror image of the spectrum, and the oscillator leaks as DC."""
        level = np.sqrt(np.mean(np.abs(bursts) ** 2, axis=1, keepdims=True))
        image = _gains(rng, len(bursts), self.iq_imbalance) * bursts.conj()
        return np.asarray(bursts + image + _gains(rng, len(bursts), self.dc_offset) * level)


def _gains(rng: Generator, count: int, largest: float) -> Signal:
    """(count, 1), of any phase and of any amplitude up to `largest`."""
    amplitude, turns = rng.random((2, count, 1))
    return np.asarray(largest * amplitude * np.exp(2j * np.pi * turns))
