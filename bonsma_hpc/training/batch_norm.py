"""Batch normalisation for training, on (time, n, channels) or (n, channels) tensors."""

import math
from typing import Any

import keras
from keras import ops

from bonsma_hpc.training import backend
from bonsma_hpc.training.axes import channel_sums, for_each_frame, shape_of
from bonsma_hpc.training.backend import Tensor


class BatchNorm(keras.layers.BatchNormalization):  # type: ignore[misc]
    """The stock layer's weights and function, with a gradient of half as many operations."""

    def call(self, given: Tensor, training: bool = False) -> Tensor:
        source = ops.cast(given, "float32")
        affine = [ops.copy(x) for x in (self.gamma, self.beta) if x is not None]
        if training:
            fused = backend.batch_norm_kernel(source, affine, self.epsilon)
            output, *statistics = fused or backend.with_gradient(self._normalise)(source, *affine)
            for running, now in zip(self.non_trainable_weights, statistics, strict=True):
                running.assign(running * self.momentum + now * (1 - self.momentum))
        else:
            gain = ops.rsqrt(self.moving_variance + self.epsilon)
            gain, shift = (gain * affine[0], affine[1]) if affine else (gain, 0)
            shift = shift - self.moving_mean * gain
            output = source * for_each_frame(gain, source) + for_each_frame(shift, source)
        return ops.cast(output, given.dtype)

    def _normalise(self, source: Tensor, *affine: Tensor) -> Any:
        share = ops.convert_to_tensor(1 / math.prod(shape_of(source)[:-1]), "float32")
        mean = channel_sums(source) * share
        centred = source - for_each_frame(mean, source)
        variance = channel_sums(ops.square(centred)) * share
        inverse = ops.rsqrt(variance + self.epsilon)
        gain = for_each_frame(inverse * affine[0] if affine else inverse, source)
        output = centred * gain
        if affine:
            output += for_each_frame(affine[1], source)

        def gradient(upstream: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
            of_shift, of_scale = channel_sums(upstream), channel_sums(upstream * centred) * inverse
            slope, level = (
                for_each_frame(x * share, source) for x in (of_scale * inverse, of_shift)
            )
            of_source = (upstream - centred * slope - level) * gain
            return (of_source, of_scale, of_shift)[: 1 + len(affine)]

        return (output, mean, variance), gradient
