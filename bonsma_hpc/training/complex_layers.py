"""Complex layers for training, and the stock layers that their weights are folded into.

A complex tensor has its real parts in the first half of its channels.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bonsma_hpc.networks.layers import ComplexConv, ComplexNorm
from bonsma_hpc.training.backend import Pair, Tensor

_MOMENTUM, _EPSILON = 0.9, 1e-4


def fused_complex(
    layer: ComplexConv | ComplexNorm, source: Tensor, seed: int, name: str, dtype: str
) -> Tensor:
    if isinstance(layer, ComplexConv):
        return TiedConv(layer, seed, name=name, dtype=dtype)(source)
    # A covariance's determinant is a small difference, which bfloat16 would lose.
    return Whitening(name=name, dtype="float32")(source)


def plain_complex(
    layer: ComplexConv | ComplexNorm, source: Tensor, seed: int, name: str, dtype: str
) -> Tensor:
    """Training would not keep the ties among these weights."""

    def common(part: str) -> dict[str, str]:
        return {"name": f"{name}{part}", "dtype": dtype}

    first, second = (keras.initializers.GlorotUniform(seed + at) for at in range(2))
    if isinstance(layer, ComplexConv):
        return layers.Conv1D(
            2 * layer.filters, layer.kernel, padding="same", kernel_initializer=first, **common("")
        )(source)
    direct = layers.DepthwiseConv1D(1, depthwise_initializer=first, **common("_direct"))
    crossed = layers.DepthwiseConv1D(
        1, use_bias=False, depthwise_initializer=second, **common("_crossed")
    )
    return layers.Add(**common(""))([direct(source), crossed(_swap_parts(source))])


class FoldedLayer(keras.layers.Layer, ABC):  # type: ignore[misc]
    """A layer whose counterpart in a plain model has other weights, computed from its own."""

    @abstractmethod
    def copy_into(self, plain: keras.Model) -> None: ...

    def copy_from(self, plain: keras.Model) -> None:
        raise TypeError(f"{type(self).__name__} cannot be unfolded")


class TiedConv(FoldedLayer):
    """One real convolution, whose kernel has each real and imaginary part twice."""

    def __init__(self, conv: ComplexConv, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv = conv
        self.seed = seed

    def build(self, shape: tuple[int, ...]) -> None:
        taps, inputs, outputs = self.conv.kernel, shape[-1] // 2, 2 * self.conv.filters
        # He's rule for complex weights: any phase, and a Rayleigh magnitude.
        initial = keras.initializers.RandomNormal(0, 1 / math.sqrt(taps * inputs), self.seed)
        self.kernel = self.add_weight(shape=(taps, inputs, outputs), initializer=initial)
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros")

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:-1], 2 * self.conv.filters)

    def call(self, source: Tensor) -> Tensor:
        return ops.conv(source, self._real_kernel(), padding="same") + self.bias

    def copy_into(self, plain: keras.Model) -> None:
        _assign(plain.get_layer(self.name), self._real_kernel(), self.bias)

    def copy_from(self, plain: keras.Model) -> None:
        kernel, bias = plain.get_layer(self.name).get_weights()
        _assign(self, kernel[:, : self.kernel.shape[1]], bias)

    def _real_kernel(self) -> Tensor:
        real, imaginary = ops.split(self.kernel, 2, axis=-1)
        rows = [[real, imaginary], [-imaginary, real]]
        return ops.concatenate([ops.concatenate(row, axis=-1) for row in rows], axis=1)


class Whitening(FoldedLayer):
    """Symmetric matrices, one for each complex channel, are kept as three rows: the entry for
    the real part, that for the imaginary part, and that between them."""

    def build(self, shape: tuple[int, ...]) -> None:
        channels = shape[-1]
        diagonal = np.outer([1, 1, 0], np.full(channels // 2, math.sqrt(0.5)))
        initial = keras.initializers.Constant(diagonal)
        self.gain = self.add_weight(shape=diagonal.shape, initializer=initial)
        self.bias = self.add_weight(shape=(channels,), initializer="zeros")
        self.mean = self.add_weight(shape=(channels,), initializer="zeros", trainable=False)
        self.covariance = self.add_weight(
            shape=diagonal.shape, initializer=initial, trainable=False
        )

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def call(self, source: Tensor, training: bool = False) -> Tensor:
        mean = ops.mean(source, axis=(0, 1)) if training else self.mean
        centred, covariance = source - mean, self.covariance
        swapped = _swap_parts(centred)
        if training:
            variances = ops.reshape(ops.mean(centred * centred, axis=(0, 1)), (2, -1))
            between = ops.reshape(ops.mean(centred * swapped, axis=(0, 1)), (2, -1))
            covariance = ops.concatenate([variances, between[:1]])
            for running, now in ((self.mean, mean), (self.covariance, covariance)):
                running.assign(running * _MOMENTUM + now * (1 - _MOMENTUM))
        direct, crossed = self._factors(covariance)
        return centred * direct + swapped * crossed + self.bias

    def copy_into(self, plain: keras.Model) -> None:
        direct, crossed = self._factors(self.covariance)
        bias = self.bias - self.mean * direct - _swap_parts(self.mean) * crossed
        _assign(plain.get_layer(f"{self.name}_direct"), direct, bias)
        _assign(plain.get_layer(f"{self.name}_crossed"), crossed)

    def _factors(self, covariance: Tensor) -> Pair:
        """The gain times the covariance's inverse square root: for each channel, the factor of
        its own value and that of its other part."""
        rr, ii, ri = ops.unstack(ops.convert_to_tensor(covariance))
        # Rounding must not make the determinant negative where the two parts are in proportion.
        root = ops.sqrt(ops.relu(rr * ii - ri * ri) + _EPSILON * (rr + ii + _EPSILON))
        rr, ii = rr + _EPSILON, ii + _EPSILON
        scale = 1 / (root * ops.sqrt(rr + ii + 2 * root))
        w_rr, w_ii, w_ri = (ii + root) * scale, (rr + root) * scale, -ri * scale
        g_rr, g_ii, g_ri = ops.unstack(ops.convert_to_tensor(self.gain))
        direct = [g_rr * w_rr + g_ri * w_ri, g_ri * w_ri + g_ii * w_ii]
        crossed = [g_rr * w_ri + g_ri * w_ii, g_ri * w_rr + g_ii * w_ri]
        return ops.concatenate(direct), ops.concatenate(crossed)


def _swap_parts(source: Tensor) -> Tensor:
    real, imaginary = ops.split(source, 2, axis=-1)
    return ops.concatenate([imaginary, real], axis=-1)


def _assign(layer: keras.layers.Layer, *values: Tensor) -> None:
    for variable, value in zip(layer.weights, values, strict=True):
        variable.assign(ops.reshape(value, variable.shape))
