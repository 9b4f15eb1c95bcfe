"""What a layer takes and gives: shapes, its cost by arithmetic, and its rules."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, NamedTuple

MAX_FRAME_LENGTH = 1_048_576
"""No whole number of a layer may be larger either."""
# Training pads a frame by these, and makes a convolution of every few taps.
_SPANS, _MAX_SPAN = ("kernel", "stride", "lag"), 4096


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


@dataclass(frozen=True)
class BaseLayer:
    """The usual rules. A layer overrides those that differ."""

    @property
    def needs_time(self) -> Sequence[bool | None]:
        """For each input, whether it must have a time axis. None: as the first input has."""
        return (True,)

    @property
    def ends_time(self) -> bool:
        return False

    @property
    def uses(self) -> Sequence[str]:
        """The activations that it applies, or the views of the signal that it takes."""
        return (getattr(self, "activation", "linear"),)

    @property
    def choices(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def check(self) -> None:
        """Raise ValueError for what a layer written by hand can get wrong, beyond its shapes."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                require_count(field.name, value)
            if field.name == "initial_weights" and value and value[1] < 0:
                raise ValueError("the deviation in initial_weights must not be negative")


def require_count(name: str, value: int) -> None:
    if not isinstance(value, Integral):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    if value > (limit := _MAX_SPAN if name in _SPANS else MAX_FRAME_LENGTH):
        raise ValueError(f"{name} is {value:,}, and the limit is {limit:,}")


def require_i_and_q(source: Shape) -> None:
    if source.channels != 2:
        raise ValueError(f"it reads I and Q, not {source.channels} channels")


def require_complex(source: Shape) -> None:
    if source.channels % 2:
        raise ValueError(f"{source.channels} channels do not pair into real and imaginary parts")
