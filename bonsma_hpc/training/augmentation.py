"""Alters (n, length, 2) frames: at random for training, and by given offsets for a test."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from bonsma_hpc.trials.trial import Recipe

Frames = NDArray[np.float32]

_NOISE_RANGE_DB = 23


def augmented(frames: Frames, recipe: Recipe, rng: np.random.Generator) -> Frames:
    count, symmetries = len(frames), recipe.augmentations
    is_mirrored = rng.random(count) < 0.5 if "conjugation" in symmetries else np.zeros(count, bool)
    turns = np.zeros(count)
    if "rotation" in symmetries:
        turns = rng.random(count)
    elif "negation" in symmetries:
        turns = (rng.random(count) < 0.5) / 2
    delays, cycles = (
        rng.uniform(-most, most, count) if most else np.zeros(count)
        for most in (recipe.time_shift, recipe.frequency_offset)
    )
    if recipe.added_noise:
        powers = recipe.added_noise * 10 ** (-rng.uniform(0, _NOISE_RANGE_DB, count) / 10)
        levels = np.sqrt(powers * np.mean(frames * frames, (1, 2)), dtype=np.float32)
        frames = frames + rng.standard_normal(frames.shape, np.float32) * levels[:, None, None]
    if is_mirrored.any():
        frames = frames.copy()
        frames[is_mirrored, :, 1] *= -1
    return turned(delayed(frames, delays), turns, cycles)


def delayed(frames: Frames, samples: ArrayLike) -> Frames:
    """Each by its own number of samples: a ramp of phase over the spectrum leaves noise white.

    A frame and its mirror image repeat without a jump, and the image fills the end that is vacated.
    """
    if not np.any(samples):
        return frames
    signal, length = _as_complex(frames), frames.shape[1]
    spectrum = fft.fft(np.hstack([signal, signal[:, ::-1]]), overwrite_x=True)
    spectrum *= _phasors(0, np.negative(samples), fft.fftfreq(2 * length))
    return _as_frames(fft.ifft(spectrum, overwrite_x=True)[:, :length])


def turned(frames: Frames, turns: ArrayLike, cycles: ArrayLike) -> Frames:
    """Each gets a phase at its middle, in turns, and a frequency offset, in cycles a sample."""
    if not (np.any(turns) or np.any(cycles)):
        return frames
    times = np.arange(frames.shape[1]) - (frames.shape[1] - 1) / 2
    return _as_frames(_as_complex(frames) * _phasors(turns, cycles, times))


def _phasors(turns: ArrayLike, slopes: ArrayLike, axis: ArrayLike) -> NDArray[np.complex64]:
    """Row r is exp(2πj (turns[r] + slopes[r] axis)). NumPy's own exp takes ten times as long."""
    start, slope = (
        np.reshape(x, (-1, 1)).astype(np.float32) * (2 * np.pi) for x in (turns, slopes)
    )
    angles = start + slope * np.asarray(axis, np.float32)
    phasors = np.empty(angles.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return phasors


def _as_complex(frames: Frames) -> NDArray[np.complex64]:
    return frames.view(np.complex64)[..., 0]


def _as_frames(signal: NDArray[np.complex64]) -> Frames:
    return signal[..., None].view(np.float32)
