"""Simulates a receiver's SigMF recordings, for docs/tutorial.md.

Writes labelled ones to captures/, and one without a label to fresh.sigmf-*, in the working folder.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sigmf import SigMFFile

Signal = NDArray[np.complex128]

SAMPLE_RATE = 200_000  # Hz
SAMPLES = 12_800  # in a recording
SAMPLES_PER_SYMBOL = 4
ROLL_OFF = 0.35
RECORDINGS_PER_CLASS = 30
LEVELS = np.array([-3, -1, 1, 3])
CONSTELLATIONS = {
    "BPSK": np.array([1, -1]),
    "QPSK": np.array([1, 1j, -1, -1j]),
    "8PSK": np.exp(2j * np.pi * np.arange(8) / 8),
    "16QAM": (LEVELS[:, None] + 1j * LEVELS).ravel(),
}
CLASSES = (*CONSTELLATIONS, "MSK")


def transmit(modulation: str, rng: np.random.Generator) -> Signal:
    """Random symbols. The linear modulations have a root-raised-cosine pulse."""
    symbols = SAMPLES // SAMPLES_PER_SYMBOL
    if modulation == "MSK":
        bits = rng.choice([-1, 1], symbols).repeat(SAMPLES_PER_SYMBOL)
        return np.asarray(np.exp(0.5j * np.pi * bits.cumsum() / SAMPLES_PER_SYMBOL))
    impulses = np.zeros(SAMPLES, complex)
    impulses[::SAMPLES_PER_SYMBOL] = rng.choice(CONSTELLATIONS[modulation], symbols)
    cycles_per_symbol = np.abs(np.fft.fftfreq(SAMPLES)) * SAMPLES_PER_SYMBOL
    into_roll_off = np.clip((cycles_per_symbol - 0.5) / ROLL_OFF + 0.5, 0, 1)
    return np.fft.ifft(np.fft.fft(impulses) * np.cos(np.pi / 2 * into_roll_off))


def receive(sent: Signal, rng: np.random.Generator) -> Signal:
    """Any phase and timing, a tuning error of up to 500 Hz, and an SNR of 4 to 8 dB."""
    delay = rng.uniform(0, SAMPLES_PER_SYMBOL)
    delayed = np.fft.ifft(np.fft.fft(sent) * np.exp(-2j * np.pi * np.fft.fftfreq(SAMPLES) * delay))
    turns = rng.random() + rng.uniform(-500, 500) * np.arange(SAMPLES) / SAMPLE_RATE
    noise_power = np.mean(np.abs(sent) ** 2) / 10 ** (rng.uniform(4, 8) / 10)
    noise = rng.normal(0, np.sqrt(noise_power / 2), (2, SAMPLES))
    return np.asarray(delayed * np.exp(2j * np.pi * turns) + noise[0] + 1j * noise[1])


def save(path: Path, samples: Signal, label: str | None) -> None:
    """Writes path.sigmf-data and path.sigmf-meta. A label covers the whole recording."""
    data = path.with_suffix(".sigmf-data")
    samples.astype("<c8").tofile(data)
    about = {"core:datatype": "cf32_le", "core:sample_rate": SAMPLE_RATE}
    recording = SigMFFile(data_file=data, global_info=about)
    recording.add_capture(0)
    if label:
        recording.add_annotation(0, len(samples), {"core:label": label})
    path.with_suffix(".sigmf-meta").write_text(recording.dumps())


def main() -> None:
    rng = np.random.default_rng(0)
    folder = Path("captures")
    folder.mkdir(exist_ok=True)
    for name in CLASSES:
        for number in range(RECORDINGS_PER_CLASS):
            save(folder / f"{name}-{number:02}", receive(transmit(name, rng), rng), name)
    save(Path("fresh"), receive(transmit("QPSK", rng), rng), None)
    print(f"Wrote {len(CLASSES) * RECORDINGS_PER_CLASS} recordings to {folder}/, and fresh.sigmf-*")


if __name__ == "__main__":
    main()
