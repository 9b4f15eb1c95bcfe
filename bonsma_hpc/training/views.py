"""Fixed functions of a signal, made of stock operations so that a saved model needs no code."""

import math

import numpy as np
from keras import layers, ops

from bonsma_hpc.networks.layers import ViewMode
from bonsma_hpc.training.backend import Tensor

# A noisy signal's amplitude varies by about a third of its RMS.
_AMPLITUDE_GAIN = 3.0


def view(frames: Tensor, mode: ViewMode) -> Tensor:
    """(n, length, 2) frames, followed by more channels."""
    i, q = ops.split(frames, 2, axis=-1)
    if mode == "polar":
        more = [ops.sqrt(i * i + q * q), ops.arctan2(q, i) / math.pi]
    elif mode == "lag":
        earlier = ops.pad(frames[:, :-1], ((0, 0), (1, 0), (0, 0)))
        i_before, q_before = ops.split(earlier, 2, axis=-1)
        products = [i * i + q * q, i * i_before + q * q_before, q * i_before - i * q_before]
        more = [product * 0.5 for product in products]
    else:
        real, imaginary = (i * i - q * q) * 0.5, i * q
        more = [real, imaginary, (real * real - imaginary * imaginary) * 0.5, real * imaginary]
    return ops.concatenate([frames, *more], axis=-1)


def amplitude_and_phase(frames: Tensor, centred: bool) -> Tensor:
    """Unless centred, the amplitude is so faint beside the phase that an LSTM is slow to learn."""
    i, q = ops.split(frames, 2, axis=-1)
    amplitude = layers.UnitNormalization(axis=1)(ops.sqrt(i * i + q * q))
    if centred:
        gain = _AMPLITUDE_GAIN * math.sqrt(frames.shape[1])
        amplitude = layers.Rescaling(gain, -_AMPLITUDE_GAIN)(amplitude)
    return ops.concatenate([amplitude, ops.arctan2(q, i) / math.pi], axis=-1)


def derotate(frames: Tensor, angles: Tensor) -> Tensor:
    """Turn (n, length, 2) frames back by (n, 1) angles."""
    i, q = ops.split(ops.cast(frames, "float32"), 2, axis=-1)
    angles = ops.expand_dims(ops.cast(angles, "float32"), -1)
    cosine, sine = ops.cos(angles), ops.sin(angles)
    return ops.concatenate([i * cosine + q * sine, q * cosine - i * sine], axis=-1)


def resample(frames: Tensor, steering: Tensor) -> Tensor:
    """Interpolate (n, length, 2) frames linearly at moved times, and mix I and Q.

    `steering` is (n, 6): the shift in samples, how many samples farther the frame's ends move
    outwards, and what is added to the identity to give the mixing matrix.
    """
    frames, length = ops.cast(frames, "float32"), frames.shape[1]
    shift, stretch, mixing = ops.split(ops.cast(steering, "float32"), [1, 2], axis=-1)
    samples = np.arange(length, dtype=np.float32)[None]
    outwards = np.linspace(-1, 1, length, dtype=np.float32)[None]
    times = ops.expand_dims(ops.clip(shift + stretch * outwards + samples, 0, length - 1), -1)
    whole = ops.floor(times)
    # Clipped as integers too: a diverged network's NaN must come out as NaN, not as a bad index.
    before, after = (
        ops.take_along_axis(frames, ops.clip(ops.cast(at, "int32"), 0, length - 1), axis=1)
        for at in (whole, whole + 1)
    )
    moved = before + (after - before) * (times - whole)
    return moved + ops.matmul(moved, ops.reshape(mixing, (-1, 2, 2)))
