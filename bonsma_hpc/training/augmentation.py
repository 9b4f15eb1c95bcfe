"""Alters each frame of a batch at random, inside the compiled step."""

import math
from collections.abc import Mapping

import numpy as np
from keras import ops

from bonsma_hpc.training.backend import Pair, Tensor


def augmented(frames: Tensor, draws: Mapping[str, Tensor]) -> Tensor:
    """(n, length, 2) frames under any of what `Batches.draws` gives for them."""
    if "noise" in draws:
        frames = frames + draws["noise"] * ops.sqrt(
            ops.mean(frames * frames, (1, 2), keepdims=True)
        )
    if "transforms" in draws:
        frames = ops.matmul(frames, draws["transforms"])
    if not draws.keys() & {"delays", "frequencies"}:
        return frames
    length = frames.shape[1]
    signal = frames[:, :, 0], frames[:, :, 1]
    if "delays" in draws:
        signal = _delayed(signal, draws["delays"])
    if "frequencies" in draws:
        signal = _turned(signal, draws["frequencies"], np.arange(length) - (length - 1) / 2)
    return ops.stack(signal, axis=2)


def _delayed(signal: Pair, samples: Tensor) -> Pair:
    """A ramp of phase over the spectrum, which unlike interpolation leaves noise white.

    A frame and its mirror image repeat without a jump, and the image fills the end that is vacated.
    """
    length = signal[0].shape[1]
    spectrum = ops.fft(tuple(ops.concatenate([x, ops.flip(x, axis=1)], axis=1) for x in signal))
    real, imaginary = _turned(spectrum, -samples, np.fft.fftfreq(2 * length))
    # Keras has no inverse in one dimension. Swapping the parts before and after makes one.
    imaginary, real = ops.fft((imaginary, real))
    return real[:, :length] / (2 * length), imaginary[:, :length] / (2 * length)


def _turned(signal: Pair, slopes: Tensor, axis: np.ndarray) -> Pair:
    """Row r times exp(2πj slopes[r] axis)."""
    angles = ops.matmul(slopes[:, None], (2 * math.pi * axis[None]).astype(np.float32))
    cos, sin = ops.cos(angles), ops.sin(angles)
    real, imaginary = signal
    return real * cos - imaginary * sin, real * sin + imaginary * cos
