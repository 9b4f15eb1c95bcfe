"""The little that Keras leaves to its back end: devices, gradients and compilation."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras

from bonsma_hpc.cuda_driver import visible_gpus
from bonsma_hpc.trials.messages import USABLE_GPU_MEMORY

Tensor = Any
Pair = tuple[Tensor, Tensor]
Normalised = tuple[Tensor, Tensor, Tensor]
"""With the mean and the variance of each channel before."""

NAME: str = keras.backend.backend()
_FIRST_BFLOAT16_GENERATION = 8


class Gpu(NamedTuple):
    name: str
    bfloat16: bool


if NAME == "jax":
    import jax

    def configure(threads: int, memory_share: float) -> Gpu | None:
        jax.config.update("jax_default_matmul_precision", "float32")  # type: ignore[no-untyped-call]
        device = jax.devices()[0]
        if device.platform != "gpu":
            return None
        generation = float(device.compute_capability)
        return Gpu(device.device_kind, generation >= _FIRST_BFLOAT16_GENERATION)

    def compiled(function: Callable[..., Any], xla: bool = True) -> Callable[..., Any]:
        """JAX has no other way than XLA."""
        return jax.jit(function)

    def gradient_and_extra(function: Callable[[Tensor], Pair], at: Tensor) -> Pair:
        gradient, extra = jax.grad(function, has_aux=True)(at)
        return gradient, extra

    def with_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
        def with_one_cotangent(*arguments: Tensor) -> Any:
            outputs, gradient = function(*arguments)
            return outputs, lambda upstream: gradient(*jax.tree.leaves(upstream))

        return jax.custom_gradient(with_one_cotangent)  # type: ignore[no-any-return, no-untyped-call]

    def batch_norm_kernel(
        source: Tensor, affine: list[Tensor], epsilon: float
    ) -> Normalised | None:
        return None

    def convolve(image: Tensor, kernel: Tensor, strides: tuple[int, int], padding: str) -> Tensor:
        return keras.ops.conv(image, kernel, strides, padding)

    split, rows_at = jax.lax.split, partial(jax.numpy.take, axis=0)
    selu = keras.ops.selu

else:
    import tensorflow as tf

    def configure(threads: int, memory_share: float) -> Gpu | None:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.experimental.enable_tensor_float_32_execution(False)
        gpus = tf.config.list_physical_devices("GPU")
        if not gpus:
            # On a CPU, optimising a graph takes as long as 60 of its steps, and hardly speeds them.
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
            return None
        if memory_share < 1:
            # TensorFlow does not tell how much there is before it takes it.
            memory = int(visible_gpus()[0].memory_bytes * USABLE_GPU_MEMORY * memory_share)
            capped = tf.config.LogicalDeviceConfiguration(memory_limit=memory >> 20)
            tf.config.set_logical_device_configuration(gpus[0], [capped])
        else:
            tf.config.experimental.set_memory_growth(gpus[0], True)
        details = tf.config.experimental.get_device_details(gpus[0])
        generation = details.get("compute_capability", (0, 0))[0]
        name = details.get("device_name", "GPU")
        return Gpu(name, generation >= _FIRST_BFLOAT16_GENERATION)

    def compiled(function: Callable[..., Any], xla: bool = False) -> Callable[..., Any]:
        """A graph of separate kernels, unless XLA is to fuse them."""
        return tf.function(function, autograph=False, jit_compile=xla or None)  # type: ignore[no-any-return]

    def gradient_and_extra(function: Callable[[Tensor], Pair], at: Tensor) -> Pair:
        with tf.GradientTape() as tape:
            tape.watch(at)
            value, extra = function(at)
        return tape.gradient(value, at), extra

    def batch_norm_kernel(
        source: Tensor, affine: list[Tensor], epsilon: float
    ) -> Normalised | None:
        """None for a shape on which oneDNN's kernel is slower than separate operations."""
        *frames, channels = source.shape
        if len(frames) < 2 or None in frames or channels % 8:
            return None
        scale, shift = affine or (tf.ones(channels), tf.zeros(channels))
        output, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(
            tf.reshape(source, (1, *source.shape)), scale, shift, epsilon=epsilon
        )
        return tf.reshape(output, source.shape), mean, unbiased * (1 - 1 / math.prod(frames))

    def convolve(image: Tensor, kernel: Tensor, strides: tuple[int, int], padding: str) -> Tensor:
        """Of a single image. Without AVX-512, oneDNN does that quickly only in three dimensions."""
        if tf.config.list_physical_devices("GPU"):
            return keras.ops.conv(image, kernel, strides, padding)
        volume, cube = tf.expand_dims(image, 0), tf.expand_dims(kernel, 0)
        return tf.squeeze(tf.nn.conv3d(volume, cube, (1, 1, *strides, 1), padding.upper()), 0)

    with_gradient = tf.custom_gradient
    # A split is by sizes. Keras's own forms add ten or twenty operations to a graph.
    split, rows_at = tf.split, tf.gather

    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def selu(source: Tensor) -> Tensor:
        """TensorFlow's own gradient takes several passes over the tensor; this kernel takes one."""
        output = tf.nn.selu(source)
        return output, lambda upstream: tf.raw_ops.SeluGrad(gradients=upstream, outputs=output)
