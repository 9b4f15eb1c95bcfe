"""What a layer takes and gives: shapes, and its cost by arithmetic."""

from typing import NamedTuple


class Shape(NamedTuple):
    """One frame's tensor. After global pooling the length is 1."""

    length: int
    channels: int


class Footprint(NamedTuple):
    """A layer's output, its trainable parameters, and its multiply-accumulates for one frame."""

    shape: Shape
    parameters: int = 0
    macs: int = 0
    constants: int = 0
    """The entries of fixed matrices, which a model's file holds beside its parameters."""


def require_i_and_q(source: Shape) -> None:
    if source.channels != 2:
        raise ValueError(f"it reads I and Q, not {source.channels} channels")


def require_complex(source: Shape) -> None:
    if source.channels % 2:
        raise ValueError(f"{source.channels} channels do not pair into real and imaginary parts")
