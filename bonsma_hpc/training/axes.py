"""The order of a tensor's axes in training.

A processor fills its vectors from the innermost axes. A small network has too few channels for
that, so in training time comes first, and the frames of a batch fill the vectors.
"""

from typing import Any, Literal

from keras import ops

from bonsma_hpc.training.backend import Tensor

Axes = Literal["ntc", "tnc", "tcn"]
"""n counts the frames, t is time and c the channels. Keras has the first."""

VECTOR_CHANNELS = 16


def rearranged(tensor: Tensor, given: Axes, wanted: Axes) -> Tensor:
    """After global pooling a tensor is (n, channels), whatever it was before."""
    if given == wanted or len(tensor.shape) < len(given):
        return tensor
    return ops.transpose(tensor, [given.index(axis) for axis in wanted])


def shape_of(tensor: Tensor) -> tuple[Any, ...]:
    """Without operations in the graph, unless the number of frames is left open."""
    return tuple(ops.shape(tensor) if None in tuple(tensor.shape) else tensor.shape)


def for_each_frame(channels: Tensor, like: Tensor) -> Tensor:
    """A (channels,) vector in a shape that broadcasts quickly over `like`."""
    return ops.broadcast_to(channels, shape_of(like)[1:]) if _is_thin(like) else channels


def channel_sums(source: Tensor) -> Tensor:
    if _is_thin(source):
        source = ops.sum(source, axis=0)
    return ops.sum(source, axis=tuple(range(len(source.shape) - 1)))


def _is_thin(tensor: Tensor) -> bool:
    return len(tensor.shape) == 3 and tensor.shape[-1] < VECTOR_CHANNELS
