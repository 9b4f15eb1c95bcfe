"""Layers that are a few stock Keras layers, the same for training and for keeping."""

import keras
from keras import layers

from bonsma_hpc.training.backend import Tensor


def channel_attention(source: Tensor, units: int, seed: int, name: str, dtype: str) -> Tensor:
    def named(part: str) -> dict[str, str]:
        return {"name": f"{name}_{part}", "dtype": dtype}

    channels = source.shape[-1]
    first, second = (keras.initializers.GlorotUniform(seed + at) for at in range(2))
    squeeze = layers.Dense(units, "relu", kernel_initializer=first, **named("squeeze"))
    excite = layers.Dense(channels, kernel_initializer=second, **named("excite"))
    pools = (
        layers.GlobalAveragePooling1D(**named("mean")),
        layers.GlobalMaxPooling1D(**named("max")),
    )
    summed = layers.Add(**named("sum"))([excite(squeeze(pool(source))) for pool in pools])
    gate = layers.Activation("sigmoid", **named("sigmoid"))(summed)
    gate = layers.Reshape((1, channels), **named("gate"))(gate)
    return layers.Multiply(name=name, dtype=dtype)([source, gate])


def interleave(source: Tensor, name: str, dtype: str) -> Tensor:
    _, length, channels = source.shape
    if length <= 2:
        return source
    odd = length % 2
    steps = [
        layers.Reshape((2, (length + odd) // 2, channels), name=f"{name}_halves", dtype=dtype),
        layers.Permute((2, 1, 3), name=f"{name}_pairs", dtype=dtype),
        layers.Reshape((length + odd, channels), name=name, dtype=dtype),
    ]
    if odd:  # A sample that is added at the end stays there.
        steps.insert(0, layers.ZeroPadding1D((0, 1), name=f"{name}_padded", dtype=dtype))
        steps.append(layers.Cropping1D((0, 1), name=f"{name}_cropped", dtype=dtype))
    for step in steps:
        source = step(source)
    return source
