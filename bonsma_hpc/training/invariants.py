"""Functions of complex signals that rotation does not change, made of stock operations.

Inside, a signal is a pair of (n, signals, length) tensors: sums over time are several times as
fast with time innermost.
"""

import numpy as np
from keras import layers, ops

from bonsma_hpc.networks.signal_layers import ORDERS, Line, Lines, Products, Spectrum
from bonsma_hpc.training.backend import Pair, Tensor

# Under every root and logarithm, so that silence has finite values and gradients.
_TINY = 1e-6
_LEAST_POWER = _LEAST_VARIANCE = 1e-4


def products(layer: Products, source: Tensor) -> Tensor:
    signal, _ = _at_unit_power(source)
    lagged = _times_conjugate(
        signal, (_delayed(signal[0], layer.lag), _delayed(signal[1], layer.lag))
    )
    channels: list[Tensor] = []
    for product in layer.products:
        if product == "amplitude":
            channels.append(ops.sqrt(_energy(signal) + _TINY))
        elif product == "discriminator":
            channels.append(ops.abs(lagged[1]))
        elif product == "lag":
            channels += lagged
        else:
            later, earlier = (
                (ops.split(signal[0], [at], axis=1)[side], ops.split(signal[1], [at], axis=1)[side])
                for at, side in ((1, 1), (signal[0].shape[1] - 1, 0))
            )
            channels += _times_conjugate(later, earlier)
    return ops.transpose(ops.concatenate(channels, axis=1), (0, 2, 1))


def lines(layer: Lines, source: Tensor, name: str) -> Tensor:
    signal, power = _at_unit_power(source)
    # Beyond the square, a limiter comes first: the peaks of noise would drown the line.
    square, energy = _squared(signal), _energy(signal) + _TINY
    fourth = _squared((square[0] / energy, square[1] / energy))
    raised = {1: signal, 2: square, 4: fourth, 8: _squared(fourth)}

    def measure(line: Line) -> Tensor:
        if line == "power":
            return ops.log(power[..., 0] + _LEAST_POWER)
        if line == "symbol_rate":
            # The amplitude strays least from its level at the symbols' centres.
            straying = ops.square(ops.sqrt(energy) - 1)
            parts = [straying - ops.mean(straying, axis=-1, keepdims=True)]
        else:
            parts = list(raised[ORDERS[line]])
        return _highest_line(parts, layer.spectrum(line, source.shape[1]), f"{name}_{line}")

    return ops.concatenate([measure(line) for line in layer.lines], axis=-1)


def moments(source: Tensor) -> Tensor:
    channels = ops.transpose(ops.cast(source, "float32"), (0, 2, 1))
    mean = ops.mean(channels, axis=-1, keepdims=True)
    variance = ops.mean(ops.square(channels - mean), axis=-1)
    return ops.concatenate([mean[..., 0], ops.sqrt(variance + _LEAST_VARIANCE)], axis=-1)


def _highest_line(parts: list[Tensor], spectrum: Spectrum, name: str) -> Tensor:
    """(n, signals) magnitudes, 1 for a complex tone of unit amplitude."""
    _, signals, length = parts[0].shape
    used = spectrum.segments * spectrum.points * spectrum.decimation
    if used < length:
        parts = [_first(part, used) for part in parts]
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
        name=name,
        dtype="float32",
    )
    fourier.build((None, None, spectrum.parts * spectrum.points))
    fourier.kernel.assign(_fourier_matrix(spectrum))
    real, imaginary = ops.split(fourier(ops.concatenate(segments, axis=-1)), 2, axis=-1)
    power = _energy((real, imaginary))
    if spectrum.segments > 1:
        by_segment = (-1, signals, spectrum.segments, len(spectrum.bins))
        power = ops.mean(ops.reshape(power, by_segment), axis=2)
    return ops.sqrt(ops.max(power, axis=-1) + _TINY)


def _fourier_matrix(spectrum: Spectrum) -> np.ndarray:
    """From a segment's real and imaginary parts to those of its spectrum."""
    times = np.arange(spectrum.points) * spectrum.decimation
    angles = 2 * np.pi * spectrum.bin_width * np.outer(times, spectrum.bins)
    cos, sin = np.cos(angles), np.sin(angles)
    matrix: np.ndarray = np.block([[cos, -sin], [sin, cos]][: spectrum.parts])
    return np.asarray(matrix / (spectrum.points * spectrum.decimation), np.float32)


def _at_unit_power(source: Tensor) -> tuple[Pair, Tensor]:
    """Also returns the (n, signals, 1) powers before."""
    i, q = ops.split(ops.transpose(ops.cast(source, "float32"), (0, 2, 1)), 2, axis=1)
    power = ops.mean(_energy((i, q)), axis=-1, keepdims=True)
    gain = ops.rsqrt(power + _TINY**2)
    return (i * gain, q * gain), power


def _delayed(part: Tensor, lag: int) -> Tensor:
    return _first(ops.pad(part, ((0, 0), (0, 0), (lag, 0))), part.shape[-1])


def _first(part: Tensor, samples: int) -> Tensor:
    """The gradient of a split takes a fifth of the time of a slice's."""
    return ops.split(part, [samples], axis=-1)[0]


def _energy(signal: Pair) -> Tensor:
    return ops.square(signal[0]) + ops.square(signal[1])


def _squared(signal: Pair) -> Pair:
    i, q = signal
    return ops.square(i) - ops.square(q), i * (q + q)


def _times_conjugate(one: Pair, other: Pair) -> Pair:
    return one[0] * other[0] + one[1] * other[1], one[1] * other[0] - one[0] * other[1]
