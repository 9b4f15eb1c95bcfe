"""The field set: what a receiver sees when nothing is locked to the transmitter."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import settings
from bonsma_hpc.signals.channel import Channel, add_noise, delay_response
from bonsma_hpc.signals.modulations import Signal
from bonsma_hpc.signals.sets import ALL_CLASSES, BASELINE_CLASSES, GUARD, as_frames
from bonsma_hpc.signals.transmitters import Transmitters

FIELD_CHANNEL = Channel(
    frequency_offset=settings.FREQUENCY_OFFSET.default, phase_offset=settings.PHASE_OFFSET.default
)
ECHOES = 2
ECHO_DELAYS = (0.5, 4.0)  # samples
# AM's carrier and FSK's phase start from 0, so only the channel can make -x as likely as x.
CLASSES_WITH_A_SIGN = frozenset({"DSB-AM", "GFSK", "CPFSK"})


@dataclass(frozen=True)
class FieldSet(Transmitters):
    """The last three are the largest amplitudes, over that of the signal."""

    classes: tuple[str, ...] = BASELINE_CLASSES
    frame_length: int = settings.FRAME_LENGTH.default
    min_snr: int = settings.MIN_SNR.default
    max_snr: int = settings.MAX_SNR.default
    echo: float = settings.ECHO.default
    iq_imbalance: float = settings.IQ_IMBALANCE.default
    dc_offset: float = settings.DC_OFFSET.default

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_snr > self.max_snr:
            raise BadInput(
                f"--min-snr is {self.min_snr} dB, above --max-snr at {self.max_snr} dB. "
                "Lower the first, or raise the second."
            )
        for name in self.classes:
            if name not in ALL_CLASSES:
                raise BadInput(f"--class is {name!r}. Choose among {', '.join(ALL_CLASSES)}.")
            if self.classes.count(name) > 1:
                raise BadInput(f"--class names {name} more than once. Give each class once.")
        if len(self.classes) < 2:
            raise BadInput("A classifier needs at least two classes. Give --class for each.")

    @property
    def snrs(self) -> tuple[int, ...]:
        """In dB: both ends, and the even numbers between."""
        ends = (self.min_snr, self.max_snr)
        return tuple(snr for snr in range(ends[0], ends[1] + 1) if snr % 2 == 0 or snr in ends)

    def symmetries(self, channel: Channel) -> tuple[str, ...]:
        """The changes to a frame that leave every class's distribution as it is.

        Conjugation swaps sidebands, but SSB is on either side.
        """
        if channel.randomises_phase:
            return ("conjugation", "negation", "rotation")
        if CLASSES_WITH_A_SIGN.isdisjoint(self.classes):
            return ("conjugation", "negation")
        return ("conjugation",)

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
