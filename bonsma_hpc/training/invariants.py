"""Functions of complex signals that rotation does not change, made of stock operations."""

from collections.abc import Callable, Sequence
from functools import cached_property

import keras
from keras import ops

from bonsma_hpc.networks.signal_layers import ORDERS, Line, Lines, Products, Spectrum
from bonsma_hpc.training import backend
from bonsma_hpc.training.backend import Pair, Tensor

# Under every root and logarithm, so that silence has finite values and gradients.
TINY = 1e-6
_LEAST_POWER = _LEAST_VARIANCE = 1e-4


class Signals:
    """Complex signals at unit power. They lie along the middle axis, with `time` first or last."""

    def __init__(self, source: Tensor, time: int) -> None:
        i, q = ops.split(source, 2, axis=1)
        self.time, self.length = time, source.shape[time]
        self.power = ops.mean(energy_of((i, q)), axis=time, keepdims=True)
        """What it was before."""
        gain = ops.rsqrt(self.power + TINY**2)
        self.parts = i * gain, q * gain

    @cached_property
    def energy(self) -> Tensor:
        return energy_of(self.parts) + TINY

    @cached_property
    def amplitude(self) -> Tensor:
        return ops.sqrt(self.energy)

    def delayed(self, lag: int) -> Pair:
        padding = [(0, 0)] * 3
        padding[self.time] = lag, 0
        i, q = (first_samples(ops.pad(x, padding), self.length, self.time) for x in self.parts)
        return i, q


def products(layer: Products, signals: Signals) -> Tensor:
    """With the same axes as the signals."""
    i, q = signal = signals.parts
    is_lagged = not {"discriminator", "lag"}.isdisjoint(layer.products)
    lagged = _times_conjugate(signal, signals.delayed(layer.lag)) if is_lagged else signal
    channels: list[Tensor] = []
    for product in layer.products:
        if product == "amplitude":
            channels.append(signals.amplitude)
        elif product == "discriminator":
            channels.append(ops.abs(lagged[1]))
        elif product == "lag":
            channels += lagged
        else:
            later, earlier = (
                (_split_at(i, at, 1)[side], _split_at(q, at, 1)[side])
                for at, side in ((1, 1), (i.shape[1] - 1, 0))
            )
            channels += _times_conjugate(later, earlier)
    return ops.concatenate(channels, axis=1)


def lines(
    layer: Lines, signals: Signals, highest_line: Callable[[Line, list[Tensor], Spectrum], Tensor]
) -> Tensor:
    """(n, lines times signals) measures."""
    time = signals.time

    def raised(order: int) -> Pair:
        if order not in powers:
            i, q = raised(order // 2)
            # Beyond the square, a limiter comes first: the peaks of noise would drown the line.
            powers[order] = _squared(
                (i / signals.energy, q / signals.energy) if order == 4 else (i, q)
            )
        return powers[order]

    def measure(line: Line) -> Tensor:
        if line == "power":
            return ops.log(_timeless(signals.power, time) + _LEAST_POWER)
        if line == "symbol_rate":
            # The amplitude strays least from its level at the symbols' centres.
            straying = ops.square(signals.amplitude - 1)
            parts = [straying - ops.mean(straying, axis=time, keepdims=True)]
        else:
            parts = list(raised(ORDERS[line]))
        return highest_line(line, parts, layer.spectrum(line, signals.length))

    powers = {1: signals.parts}
    measures = ops.concatenate([measure(line) for line in layer.lines], axis=time)
    return measures if time else ops.transpose(measures)


def moments(source: Tensor, time: int) -> Tensor:
    """Without its time axis, `source` is (n, channels)."""
    mean = ops.mean(source, axis=time, keepdims=True)
    variance = ops.mean(ops.square(source - mean), axis=time)
    return ops.concatenate([_timeless(mean, time), ops.sqrt(variance + _LEAST_VARIANCE)], axis=-1)


def first_samples(part: Tensor, samples: int, time: int) -> Tensor:
    return _split_at(part, samples, time)[0]


def _timeless(mean: Tensor, time: int) -> Tensor:
    return mean[..., 0] if time else mean[0]


def _split_at(part: Tensor, at: int, axis: int) -> Sequence[Tensor]:
    """The gradient of a split takes a fifth of the time of a slice's."""
    if keras.backend.is_keras_tensor(part):
        return list(ops.split(part, [at], axis))
    return list(backend.split(part, [at, part.shape[axis] - at], axis % 3))


def energy_of(signal: Sequence[Tensor]) -> Tensor:
    return ops.square(signal[0]) + ops.square(signal[1])


def _squared(signal: Pair) -> Pair:
    i, q = signal
    return ops.square(i) - ops.square(q), i * (q + q)


def _times_conjugate(one: Pair, other: Pair) -> Pair:
    return one[0] * other[0] + one[1] * other[1], one[1] * other[0] - one[0] * other[1]
