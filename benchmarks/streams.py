"""Seeded signals, noise and bursts, made without the package's generator, for the burst finder."""

import numpy as np
from scipy import signal

from bonsma_hpc.receiver.bursts import BurstFinder

KINDS = ("BPSK", "QPSK", "16QAM", "PAM4", "FSK", "FM", "AM", "SSB", "OOK", "OFDM", "tone")
POINTS = {
    "BPSK": [1, -1],
    "QPSK": [1, 1j, -1, -1j],
    "16QAM": [i + 1j * q for i in (-3, -1, 1, 3) for q in (-3, -1, 1, 3)],
    "PAM4": [-3, -1, 1, 3],
    "OOK": [0, 1],
}


def noise(rng, count, band=1.0):
    """Of unit power, filling that share of the band."""
    samples = rng.normal(size=(count + 400, 2)).view(complex)[:, 0]
    if band < 1:
        samples = signal.oaconvolve(samples, signal.firwin(201, band), "same")
    return unit(samples[200:-200])


def unit(samples):
    return samples / np.sqrt(np.mean(abs(samples) ** 2))


def modulated(rng, kind, count, sps=4):
    """Of unit power, at any phase, and within a thousandth of the sample rate of 0 Hz."""
    audio = noise(rng, count, 0.045).real
    if kind in POINTS:
        samples = signal.resample_poly(rng.choice(POINTS[kind], count // sps + 30) + 0j, sps, 1)
        samples = samples[10 * sps + rng.integers(sps) :]
    elif kind == "FSK":
        steps = rng.choice([-1, 1], count // sps + 1).repeat(sps) * np.pi / 2 / sps
        samples = np.exp(1j * np.cumsum(steps))
    else:
        samples = {
            "FM": lambda: np.exp(1j * np.cumsum(audio)),
            "AM": lambda: 1 + 0.6 * audio,
            "SSB": lambda: signal.hilbert(audio),
            "OFDM": lambda: noise(rng, count, 0.8),
            "tone": lambda: np.ones(count),
        }[kind]()
    turns = rng.uniform(-1e-3, 1e-3) * np.arange(count) + rng.random()
    return unit(samples[:count] * np.exp(2j * np.pi * turns))


def fading(rng, count, doppler):
    """Rayleigh gains, with a highest Doppler shift in cycles a sample."""
    shifts = doppler * np.cos(rng.uniform(0, np.pi, (16, 1)))
    times = np.arange(0, count + 16, 16)
    gains = np.exp(2j * np.pi * (shifts * times + rng.random((16, 1)))).sum(axis=0)
    return unit(np.interp(np.arange(count), times, gains))


def with_bursts(rng, count, bursts, snrs, kinds=KINDS, band=1.0):
    """Noise of unit power, and in it a signal for each range, at its SNR in dB."""
    samples = noise(rng, count, band)
    for burst, snr in zip(bursts, np.broadcast_to(snrs, len(bursts)), strict=True):
        clean = modulated(rng, rng.choice(kinds), len(burst))
        samples[burst.start : burst.stop] += clean * 10 ** (snr / 20)
    return samples.astype(np.complex64)


def scattered(rng, count, lengths, pauses):
    """That many ranges, with a pause before each, and the length of a stream that holds them."""
    edges = np.cumsum([(rng.integers(*pauses), rng.integers(*lengths)) for _ in range(count)])
    bursts = [range(*pair) for pair in edges.reshape(-1, 2).tolist()]
    return bursts, int(edges[-1] + rng.integers(*pauses))


def find(samples, cuts=()):
    finder = BurstFinder()
    return [b for block in np.split(samples, cuts) for b in finder.push(block)] + finder.finish()


def agree(found, true, tolerance):
    return len(found) == len(true) and all(
        abs(a.start - b.start) <= tolerance and abs(a.stop - b.stop) <= tolerance
        for a, b in zip(found, true, strict=True)
    )
