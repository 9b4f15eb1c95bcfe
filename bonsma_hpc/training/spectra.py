"""The highest line in a signal's spectrum: of stock layers for keeping, and faster for training.

A signal comes as its real part, and its imaginary part if it has one. A line's height is 1 for a
complex tone of unit amplitude.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import layers, ops

from bonsma_hpc.networks.signal_layers import Line, Spectrum
from bonsma_hpc.training import backend
from bonsma_hpc.training.backend import Tensor
from bonsma_hpc.training.invariants import TINY, energy_of, first_samples


def stock_highest_line(name: str, line: Line, parts: list[Tensor], spectrum: Spectrum) -> Tensor:
    """From (n, signals, length) parts to (n, signals) heights."""
    _, signals, length = parts[0].shape
    used = spectrum.segments * spectrum.points * spectrum.decimation
    if used < length:
        parts = [first_samples(part, used, -1) for part in parts]
    if spectrum.decimation > 1:
        rows = (-1, signals * used // spectrum.decimation, spectrum.decimation)
        parts = [ops.sum(ops.reshape(part, rows), axis=-1) for part in parts]
    segments = [
        ops.reshape(part, (-1, signals * spectrum.segments, spectrum.points)) for part in parts
    ]
    # A layer that is never trained, so that the matrix is saved as weights and not as text.
    fourier = layers.Dense(
        2 * len(spectrum.bins),
        use_bias=False,
        kernel_initializer="zeros",
        trainable=False,
        name=f"{name}_{line}",
        dtype="float32",
    )
    fourier.build((None, None, spectrum.parts * spectrum.points))
    fourier.kernel.assign(_fourier_matrix(spectrum))
    power = energy_of(ops.split(fourier(ops.concatenate(segments, axis=-1)), 2, axis=-1))
    if spectrum.segments > 1:
        by_segment = (-1, signals, spectrum.segments, len(spectrum.bins))
        power = ops.mean(ops.reshape(power, by_segment), axis=2)
    return ops.sqrt(ops.max(power, axis=-1) + TINY)


def highest_line(line: Line, parts: list[Tensor], spectrum: Spectrum) -> Tensor:
    """From (length, signals, n) parts to (signals, n) heights."""
    length, signals, _ = parts[0].shape
    segments, points, decimation = spectrum[:3]
    if (used := segments * points * decimation) < length:
        parts = [first_samples(part, used, 0) for part in parts]
    upper = [frequency for frequency in spectrum.bins if frequency >= 0]
    bins = upper + [-frequency for frequency in upper] * (spectrum.parts - 1)

    def transformed(part: Tensor, rows: Tensor) -> list[Tensor]:
        """Each is (segments, bins, signals times n)."""
        if decimation > 1:
            part = ops.sum(ops.reshape(part, (segments, points, decimation, -1)), axis=2)
        else:
            part = ops.reshape(part, (segments, points, -1))
        return list(ops.split(ops.matmul(rows, part), 2, axis=1))

    def undecimated(change: Tensor) -> Tensor:
        repeated = ops.tile(change, (1, 1, decimation)) if decimation > 1 else change
        return ops.reshape(repeated, (used, signals, -1))

    def heights_and_gradient(*parts: Tensor) -> Any:
        rows = ops.convert_to_tensor(np.vstack(_waves(spectrum, upper)))
        (real, imaginary), *others = (transformed(part, rows) for part in parts)
        for other_real, other_imaginary in others:
            # A real part's spectrum is symmetric, so half of the bins give the rest.
            real = ops.concatenate([real - other_imaginary, real + other_imaginary], axis=1)
            imaginary = ops.concatenate([other_real + imaginary, other_real - imaginary], axis=1)
        power = ops.mean(energy_of((real, imaginary)), axis=0)
        heights = ops.sqrt(ops.max(power, axis=0) + TINY)

        def gradient(upstream: Tensor) -> tuple[Tensor, ...]:
            """Only the highest bin has one, so its wave takes the place of the whole matrix."""
            best = ops.argmax(power, axis=0)
            scale = ops.reshape(upstream, (-1,)) / (heights * segments)
            scale = ops.one_hot(best, len(bins), axis=0) * scale
            a, b = (ops.sum(x * scale, axis=1, keepdims=True) for x in (real, imaginary))
            waves = backend.rows_at(np.hstack(_waves(spectrum, bins)), best)
            c, d = ops.split(ops.transpose(waves), 2)
            changes = [a * c + b * d, b * c - a * d] if others else [a * c + b * d]
            return tuple(map(undecimated, changes))

        return ops.reshape(heights, (signals, -1)), gradient

    return backend.with_gradient(heights_and_gradient)(*parts)


def _waves(spectrum: Spectrum, bins: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The real and imaginary parts of the (bins, points) Fourier matrix."""
    times = np.arange(spectrum.points) * spectrum.decimation
    waves = np.exp(-2j * np.pi * spectrum.bin_width * np.outer(bins, times))
    waves /= spectrum.points * spectrum.decimation
    return waves.real.astype(np.float32), waves.imag.astype(np.float32)


def _fourier_matrix(spectrum: Spectrum) -> np.ndarray:
    """From a segment's real and imaginary parts to those of its spectrum."""
    real, imaginary = (part.T for part in _waves(spectrum, spectrum.bins))
    return np.block([[real, imaginary], [-imaginary, real]][: spectrum.parts])
