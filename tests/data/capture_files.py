"""Captures as radios and their programs save them."""

import struct

import numpy as np

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.source import Reading

RAW = {"cf32": "<f4", "cf64": "<f8", "cs16": "<i2", "cs8": "i1", "cu8": "u1"}


def qpsk(rng, count, amplitude=0.2, snr=20):
    """Four samples a symbol, smoothed, at any phase."""
    symbols = np.exp(2j * np.pi * (rng.integers(4, size=count // 4 + 3) / 4 + rng.random()))
    clean = np.convolve(symbols.repeat(4), np.ones(4) / 4, "valid")[:count]
    return amplitude * (clean + noise(rng, count) * 10 ** (-snr / 20))


def noise(rng, count):
    return rng.normal(0, 0.5**0.5, (count, 2)).view(complex)[:, 0]


def stored(samples, kind):
    """Full scale is 1."""
    pairs, component = np.asarray(samples, complex).view(float), np.dtype(RAW[kind])
    if component.kind == "f":
        return pairs.astype(component)
    counts = pairs * 2 ** (8 * component.itemsize - 1) + 127.5 * (kind == "cu8")
    return counts.round().clip(np.iinfo(component).min, np.iinfo(component).max).astype(component)


def save(path, samples, kind=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, samples)
    else:
        stored(samples, kind or path.suffix[1:].replace("cfile", "cf32")).tofile(path)
    return path


def wav_bytes(content, bits=16, coding=1, channels=2, length=None, before=b"", after=b""):
    width = channels * bits // 8
    form = struct.pack(
        "<4sIHHIIHH", b"fmt ", 16, coding, channels, 48000, 48000 * width, width, bits
    )
    data = b"data" + struct.pack("<I", len(content) if length is None else length)
    body = b"WAVE" + before + form + data + content + after
    return b"RIFF" + struct.pack("<I", len(body)) + body


def class_folders(root, rng, takes=3, count=1024, suffix=".cfile"):
    for name in ("BPSK", "QPSK"):
        for take in range(takes):
            save(root / name / f"{take}{suffix}", qpsk(rng, count), "cf32")
    return root


def read(path, frame_length=128, **options):
    return open_dataset(path, Reading(frame_length=frame_length, from_flags=True, **options))


def samples_in(dataset):
    frames = np.concatenate([block for _, block in dataset.blocks()])
    return frames.view(np.complex64).ravel()
