"""A block's parallel convolutions as one Keras layer, which trains faster than one a branch."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from bonsma_hpc.networks.layers import Conv, Gaussian
from bonsma_hpc.networks.shapes import Shape
from bonsma_hpc.training.backend import Tensor, selu

# Thinner convolutions than this leave the processor idle, so zeros in the kernel come free.
_BUNDLE_CHANNELS = 32
# Beyond this, the gradient of a kernel can take ten times as long as the rest of a step.
_MOST_TAPS = 13


def gaussian(initial_weights: Gaussian | None, seed: int) -> keras.Initializer | None:
    return keras.initializers.RandomNormal(*initial_weights, seed) if initial_weights else None


class BranchConv(keras.layers.Layer):  # type: ignore[misc]
    """The kernel is the branches' kernels, joined on their output channels."""

    def __init__(self, conv: Conv, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv = conv
        self.seed = seed

    def build(self, shape: tuple[int, ...]) -> None:
        conv = self.conv
        inputs = conv.branch_inputs(shape[-1])
        outputs = conv.filters * conv.branches
        # Xavier's scale is that of one branch, not of the joined kernel.
        limit = math.sqrt(6 / (conv.kernel * (inputs + conv.filters)))
        uniform = keras.initializers.RandomUniform(-limit, limit, seed=self.seed)
        initial = gaussian(conv.initial_weights, self.seed) or uniform
        self.kernel = self.add_weight(shape=(conv.kernel, inputs, outputs), initializer=initial)
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros")

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], *self.conv.footprint(Shape(*shape[1:])).shape)

    def call(self, source: Tensor) -> Tensor:
        if self.conv.grouped:
            summed = self._convolve_in_bundles(source)
        else:
            summed = self._convolve(source, self.kernel)
        name = self.conv.activation
        return (selu if name == "selu" else keras.activations.get(name))(summed + self.bias)

    def _convolve_in_bundles(self, source: Tensor) -> Tensor:
        """Each bundle of branches is one convolution with a block-diagonal kernel."""
        inputs, filters = self.kernel.shape[1], self.conv.filters
        size = max(1, _BUNDLE_CHANNELS // min(inputs, filters))
        starts = range(size, self.conv.branches, size)
        sources = _split(source, [start * inputs for start in starts])
        kernels = _split(self.kernel, [start * filters for start in starts])
        outputs = []
        for part, kernel in zip(sources, kernels, strict=True):
            branches = kernel.shape[-1] // filters
            if branches > 1:
                mask = np.kron(np.eye(branches), np.ones((inputs, filters)))
                kernel = ops.tile(kernel, (1, branches, 1)) * ops.cast(mask, self.compute_dtype)
            outputs.append(self._convolve(part, kernel))
        return ops.concatenate(outputs, axis=-1)

    def _convolve(self, source: Tensor, kernel: Tensor) -> Tensor:
        conv = self.conv
        if conv.padding == "valid":
            return ops.conv(source, kernel, conv.stride)
        if conv.kernel > 1 or conv.stride > 1:
            return convolve_taps(source, kernel, conv.stride)
        # With one tap, a matrix product spares the convolution's changes of memory layout.
        _, length, channels = source.shape
        product = ops.matmul(ops.reshape(source, (-1, channels)), ops.squeeze(kernel, 0))
        return ops.reshape(product, (-1, length, kernel.shape[-1]))


def convolve_taps(source: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """A "same" convolution, in a form for which oneDNN has a fast gradient."""
    taps, channels, filters = kernel.shape
    if stride == 1 and taps <= _MOST_TAPS:
        return ops.conv(source, kernel, padding="same")
    # Each `stride` samples become the channels of one, which leaves a short kernel and no stride.
    length = source.shape[1]
    outputs, folded_taps = math.ceil(length / stride), math.ceil(taps / stride)
    before = max(0, (outputs - 1) * stride + taps - length) // 2
    folded_length = outputs + folded_taps - 1
    source = ops.pad(source, ((0, 0), (before, folded_length * stride - length - before), (0, 0)))
    source = ops.reshape(source, (-1, folded_length, stride * channels))
    kernel = ops.pad(kernel, ((0, folded_taps * stride - taps), (0, 0), (0, 0)))
    kernel = ops.reshape(kernel, (folded_taps, stride * channels, filters))
    pieces = [(at, min(at + _MOST_TAPS, folded_taps)) for at in range(0, folded_taps, _MOST_TAPS)]
    sums = [ops.conv(source[:, at : end + outputs - 1], kernel[at:end]) for at, end in pieces]
    return sum(sums[1:], sums[0])


def _split(tensor: Tensor, channels: list[int]) -> list[Tensor]:
    return ops.split(tensor, channels, axis=-1) if channels else [tensor]
