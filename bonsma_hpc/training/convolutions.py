"""Convolutions for training, on (time, n, channels) tensors."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from bonsma_hpc.networks.layers import Conv, Gaussian
from bonsma_hpc.training import backend
from bonsma_hpc.training.axes import VECTOR_CHANNELS, for_each_frame
from bonsma_hpc.training.backend import Tensor, selu, split

# Thinner convolutions than this leave the processor idle, so zeros in the kernel come free.
_BUNDLE_CHANNELS = 32


def gaussian(initial_weights: Gaussian | None, seed: int) -> keras.Initializer | None:
    return keras.initializers.RandomNormal(*initial_weights, seed) if initial_weights else None


class BranchConv(keras.layers.Layer):  # type: ignore[misc]
    """A block's parallel convolutions. The kernel is theirs, joined on the output channels."""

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

    def call(self, source: Tensor) -> Tensor:
        if self.conv.grouped:
            summed = self._convolve_in_bundles(source)
        else:
            summed = self._convolve(source, self.kernel)
        name = self.conv.activation
        activation = selu if name == "selu" else keras.activations.get(name)
        return activation(summed + for_each_frame(self.bias, summed))

    def _convolve_in_bundles(self, source: Tensor) -> Tensor:
        """Each bundle of branches is one convolution with a block-diagonal kernel."""
        inputs, filters = self.kernel.shape[1], self.conv.filters
        size = max(1, _BUNDLE_CHANNELS // min(inputs, filters))
        sizes = np.diff([*range(0, self.conv.branches, size), self.conv.branches])
        sources = split(source, (sizes * inputs).tolist(), 2)
        kernels = split(ops.convert_to_tensor(self.kernel), (sizes * filters).tolist(), 2)
        outputs = [
            self._convolve(part, _block_diagonal(kernel, kernel.shape[-1] // filters))
            for part, kernel in zip(sources, kernels, strict=True)
        ]
        return ops.concatenate(outputs, axis=-1)

    def _convolve(self, source: Tensor, kernel: Tensor) -> Tensor:
        conv, (length, _, channels), filters = self.conv, source.shape, kernel.shape[-1]
        if conv.kernel == conv.stride == 1:
            product = ops.matmul(ops.reshape(source, (-1, channels)), ops.squeeze(kernel, 0))
            return ops.reshape(product, (length, -1, filters))

        padding = conv.padding
        if conv.kernel > length:  # oneDNN's own padding is then a hundred times as slow.
            missing = (length - 1) // conv.stride * conv.stride + conv.kernel - length
            source = ops.pad(source, ((missing // 2, missing - missing // 2), (0, 0), (0, 0)))
            padding = "valid"

        def convolve(image: Tensor, frames: int) -> Tensor:
            taps = _block_diagonal(_repeated(kernel, frames, axis=2), frames)
            return backend.convolve(image, ops.expand_dims(taps, 1), (conv.stride, 1), padding)

        return _as_image(convolve, source, filters)


class Depthwise(keras.layers.DepthwiseConv1D):  # type: ignore[misc]
    """Without a stride, which TensorFlow would also apply to the frames."""

    def call(self, source: Tensor) -> Tensor:
        def convolve(image: Tensor, frames: int) -> Tensor:
            taps = ops.expand_dims(_repeated(self.kernel, frames, axis=1), 1)
            return ops.depthwise_conv(image, taps, padding="same")

        return _as_image(convolve, source, source.shape[-1])


def _as_image(convolve: Callable[[Tensor, int], Tensor], source: Tensor, filters: int) -> Tensor:
    """The batch is one image, with time down it. Thin frames share a column, as its channels."""
    length, count, channels = source.shape
    room = max(1, VECTOR_CHANNELS // max(channels, filters))
    frames = math.gcd(count or 1, 1 << (room.bit_length() - 1))
    image = convolve(ops.reshape(source, (1, length, -1, frames * channels)), frames)
    return ops.reshape(image, (image.shape[1], -1, filters))


def _repeated(kernel: Tensor, times: int, axis: int) -> Tensor:
    return ops.concatenate([kernel] * times, axis) if times > 1 else kernel


def _block_diagonal(kernel: Tensor, blocks: int) -> Tensor:
    """From kernels that are joined on their outputs to one in which each has its own inputs."""
    if blocks == 1:
        return kernel
    _, inputs, outputs = kernel.shape
    mask = np.kron(np.eye(blocks), np.ones((inputs, outputs // blocks)))
    return _repeated(kernel, blocks, axis=1) * ops.convert_to_tensor(mask, kernel.dtype)
