"""The order of a tensor's axes in training.

A processor fills its vectors from the innermost axes. A small network has too few channels for
that, so in training time comes first, and the frames of a batch fill the vectors.
"""

from typing import Any, Literal

from keras import ops

from bonsma_hpc.training.backend import Tensor

Axes = Literal["ntc", "tnc", "tcn"]
"""n counts the frames, t is time and c the channels. Keras has the first."""


def rearranged(tensor: Tensor, given: Axes, wanted: Axes) -> Tensor:
    """After global pooling a tensor is (n, channels), whatever it was before."""
    if given == wanted or len(tensor.shape) < len(given):
        return tensor
    return ops.transpose(tensor, [given.index(axis) for axis in wanted])


def shape_of(tensor: Tensor) -> tuple[Any, ...]:
    """Without operations in the graph, unless the number of frames is left open."""
    return tuple(ops.shape(tensor) if None in tuple(tensor.shape) else tensor.shape)


def for_each_frame(channels: Tensor, like: Tensor) -> Tensor:
    """A (channels,) vector as (n, channels), which broadcasts over time several times as fast."""
    return ops.broadcast_to(channels, shape_of(like)[-2:]) if len(like.shape) > 2 else channels


def channel_sums(source: Tensor) -> Tensor:
    """Over time and then over the frames, which is likewise faster than over both at once."""
    return ops.sum(ops.sum(source, axis=0) if len(source.shape) > 2 else source, axis=0)
