"""The paper's two sets of modulations, and how a received frame is made."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.signals.channel import Channel, add_noise
from bonsma_hpc.signals.modulations import MODULATORS, Signal

SNRS_DB = tuple(range(-6, 19, 2))

# Samples dropped at each end of a burst, where the channel's delays wrap around.
GUARD = 48
# A whole number of symbol pairs and of AM carrier cycles, so that every timing is equally
# likely and a frame is as likely as its negative.
WINDOW_STARTS = 32


@dataclass(frozen=True)
class SignalSet:
    classes: tuple[str, ...]
    frame_length: int
    samples_per_symbol: int
    snrs: tuple[int, ...] = SNRS_DB

    def symmetries(self, channel: Channel) -> tuple[str, ...]:
        """The changes to a frame that leave every class's distribution as it is.

        Conjugation would swap sidebands at baseband, but both AM classes are real signals.
        """
        return ("conjugation", "negation", *(("rotation",) if channel.randomises_phase else ()))

    def draw_frames(
        self, rng: np.random.Generator, name: str, snr_db: float, count: int, channel: Channel
    ) -> NDArray[np.float32]:
        """(count, frame_length, 2) I and Q, each frame from its own burst, with unit energy."""
        samples = self.frame_length + WINDOW_STARTS + 2 * GUARD
        sent = MODULATORS[name](rng, count, samples, self.samples_per_symbol)
        received = add_noise(rng, channel.apply(rng, sent)[:, GUARD:-GUARD], snr_db)
        window = rng.integers(WINDOW_STARTS, size=(count, 1)) + np.arange(self.frame_length)
        return as_frames(np.take_along_axis(received, window, axis=1))


def as_frames(received: Signal) -> NDArray[np.float32]:
    """I and Q, with unit energy."""
    frames = received / np.linalg.norm(received, axis=1, keepdims=True)
    return np.stack([frames.real, frames.imag], axis=-1, dtype=np.float32)


BASELINE_CLASSES = (
    *("BPSK", "QPSK", "8PSK", "16QAM", "64QAM", "PAM4"),
    *("GFSK", "CPFSK", "BFM", "DSB-AM", "SSB-AM"),
)
ALL_CLASSES = (
    *BASELINE_CLASSES,
    *("OQPSK", "32QAM", "128QAM", "256QAM"),
    *("16APSK", "32APSK", "64APSK", "128APSK", "256APSK"),
)
SETS = {
    "baseline": SignalSet(BASELINE_CLASSES, frame_length=128, samples_per_symbol=4),
    "extended": SignalSet(ALL_CLASSES, frame_length=1024, samples_per_symbol=8),
}
