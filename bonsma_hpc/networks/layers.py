"""The layers that networks are made of, each with its shape and cost by arithmetic."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from pydantic import Field

from bonsma_hpc.networks.shapes import BaseLayer, Footprint, Shape, require_complex, require_i_and_q
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Products

Activation = Literal["relu", "selu", "tanh", "linear", "sigmoid"]
PoolMode = Literal["max", "average"]
MergeMode = Literal["add", "multiply", "concat_time", "concat_channels", "gate"]
GlobalPoolMode = Literal["average", "max", "flatten", "moments"]
ViewMode = Literal["polar", "lag", "powers"]
Gaussian = tuple[float, float]
"""The mean and deviation of a layer's initial weights, in place of Xavier's rule."""


@dataclass(frozen=True)
class Conv(BaseLayer):
    """`branches` convolutions side by side, joined on channels.

    Each has `filters` outputs. If `grouped`, each reads only its own share of the input channels.
    """

    filters: int
    kernel: int
    activation: Activation
    branches: int = 1
    grouped: bool = False
    stride: int = 1
    padding: Literal["same", "valid"] = "same"
    initial_weights: Gaussian | None = None
    kind: Literal["conv"] = "conv"

    def branch_inputs(self, channels: int) -> int:
        if self.grouped and channels % self.branches:
            raise ValueError(f"{channels} channels do not divide among {self.branches} branches")
        return channels // self.branches if self.grouped else channels

    def footprint(self, source: Shape) -> Footprint:
        outputs = self.filters * self.branches
        weights = self.kernel * self.branch_inputs(source.channels) * outputs
        lost = self.kernel - 1 if self.padding == "valid" else 0
        if lost >= source.length:
            raise ValueError(f"{self.kernel} taps without padding exceed {source.length} samples")
        length = math.ceil((source.length - lost) / self.stride)
        return Footprint(Shape(length, outputs), weights + outputs, weights * length)


@dataclass(frozen=True)
class DepthwiseConv(BaseLayer):
    """One kernel for each channel, without a bias. A one-tap `Conv` after it mixes them."""

    kernel: int
    stride: int = 1
    kind: Literal["depthwise"] = "depthwise"

    def footprint(self, source: Shape) -> Footprint:
        weights = self.kernel * source.channels
        length = math.ceil(source.length / self.stride)
        return Footprint(Shape(length, source.channels), weights, weights * length)


@dataclass(frozen=True)
class ComplexConv(BaseLayer):
    """`filters` complex kernels and biases, with "same" padding.

    A complex tensor has its real parts in the first half of its channels, as a frame has.
    """

    filters: int
    kernel: int
    kind: Literal["complex_conv"] = "complex_conv"

    def footprint(self, source: Shape) -> Footprint:
        require_complex(source)
        weights, outputs = self.kernel * source.channels * self.filters, 2 * self.filters
        shape = Shape(source.length, outputs)
        return Footprint(shape, weights + outputs, 2 * weights * source.length)


@dataclass(frozen=True)
class ComplexNorm(BaseLayer):
    """Batch normalisation that whitens each complex channel (Trabelsi et al., 2018).

    A symmetric 2 by 2 gain and a complex bias are trained. Five running statistics are not.
    """

    kind: Literal["complex_norm"] = "complex_norm"

    def footprint(self, source: Shape) -> Footprint:
        require_complex(source)
        return Footprint(source, 5 * source.channels // 2, 2 * source.length * source.channels)


@dataclass(frozen=True)
class Norm(BaseLayer):
    """Batch normalisation. Its two running statistics are not trained, and are not counted."""

    affine: bool = True
    """Whether a scale and a shift are trained. The next layer's weights can stand in for them."""
    kind: Literal["norm"] = "norm"
    needs_time = (None,)

    def footprint(self, source: Shape) -> Footprint:
        return Footprint(source, 2 * source.channels * self.affine, source.length * source.channels)


@dataclass(frozen=True)
class Activate(BaseLayer):
    """An activation by itself, for where normalisation or a merge comes first."""

    activation: Activation
    kind: Literal["activate"] = "activate"
    needs_time = (None,)

    def footprint(self, source: Shape) -> Footprint:
        return Footprint(source)


@dataclass(frozen=True)
class Dropout(BaseLayer):
    rate: float
    kind: Literal["dropout"] = "dropout"
    needs_time = (None,)

    def check(self) -> None:
        if not 0 <= self.rate < 1:
            raise ValueError(f"rate must be at least 0 and below 1, not {self.rate}")

    def footprint(self, source: Shape) -> Footprint:
        return Footprint(source)


@dataclass(frozen=True)
class Lstm(BaseLayer):
    units: int
    last_step_only: bool = False
    kind: Literal["lstm"] = "lstm"
    uses = "tanh", "sigmoid"

    @property
    def ends_time(self) -> bool:
        return self.last_step_only

    def footprint(self, source: Shape) -> Footprint:
        gates = 4 * self.units
        weights = (source.channels + self.units) * gates
        shape = Shape(1 if self.last_step_only else source.length, self.units)
        return Footprint(shape, weights + gates, weights * source.length)


@dataclass(frozen=True)
class Gru(BaseLayer):
    """The last state of a GRU in cuDNN's form, which has two biases for each gate."""

    units: int
    kind: Literal["gru"] = "gru"
    uses = "tanh", "sigmoid"
    ends_time = True

    def footprint(self, source: Shape) -> Footprint:
        gates = 3 * self.units
        weights = (source.channels + self.units) * gates
        return Footprint(Shape(1, self.units), weights + 2 * gates, weights * source.length)


@dataclass(frozen=True)
class ChannelAttention(BaseLayer):
    """Scales each channel by the sigmoid of a sum: one perceptron's outputs for the channels'
    means and for their maxima. Its hidden layer has `units` ReLUs."""

    units: int
    kind: Literal["channel_attention"] = "channel_attention"
    uses = "relu", "sigmoid"

    def footprint(self, source: Shape) -> Footprint:
        weights = 2 * source.channels * self.units
        return Footprint(source, weights + self.units + source.channels, 2 * weights)


@dataclass(frozen=True)
class Interleave(BaseLayer):
    """Takes samples from the two halves of the time axis in turn. The first may be the longer."""

    kind: Literal["interleave"] = "interleave"

    def footprint(self, source: Shape) -> Footprint:
        return Footprint(source)


@dataclass(frozen=True)
class AmplitudePhase(BaseLayer):
    """In place of I and Q: the amplitude, scaled over the frame, and the phase over π."""

    kind: Literal["amplitude_phase"] = "amplitude_phase"

    def footprint(self, source: Shape) -> Footprint:
        require_i_and_q(source)
        return Footprint(source, 0, 3 * source.length)


@dataclass(frozen=True)
class Resample(BaseLayer):
    """A spatial transformer in one dimension, steered by the six numbers of its second input.

    Two shift and stretch time, and four mix I and Q. Zeros leave the signal as it is.
    """

    kind: Literal["resample"] = "resample"
    needs_time = True, False

    def footprint(self, source: Shape, steering: Shape) -> Footprint:
        require_i_and_q(source)
        if steering != (1, 6):
            raise ValueError(f"resampling is steered by 6 numbers, not by {tuple(steering)}")
        return Footprint(source, 0, 7 * source.length)


@dataclass(frozen=True)
class Derotate(BaseLayer):
    """Turns I and Q back by the angle, in radians, that is its second input."""

    kind: Literal["derotate"] = "derotate"
    needs_time = True, False

    def footprint(self, source: Shape, angle: Shape) -> Footprint:
        require_i_and_q(source)
        if angle != (1, 1):
            raise ValueError(f"the angle is 1 number, not {tuple(angle)}")
        return Footprint(source, 0, 4 * source.length)


@dataclass(frozen=True)
class View(BaseLayer):
    """I and Q, followed by fixed functions of them."""

    mode: ViewMode
    kind: Literal["view"] = "view"

    def footprint(self, source: Shape) -> Footprint:
        require_i_and_q(source)
        channels, products = {"polar": (2, 2), "lag": (3, 6), "powers": (4, 6)}[self.mode]
        return Footprint(Shape(source.length, 2 + channels), 0, products * source.length)


@dataclass(frozen=True)
class Pool(BaseLayer):
    """Halves the length, rounding down; a length of 1 is left as it is."""

    mode: PoolMode
    kind: Literal["pool"] = "pool"

    def footprint(self, source: Shape) -> Footprint:
        return Footprint(Shape(max(1, source.length // 2), source.channels))


@dataclass(frozen=True)
class Fold(BaseLayer):
    """Averages the samples that lie `period` apart, which leaves one for each place in a period.

    Where a symbol lasts a period, each is then the frame as seen at one symbol timing. An
    unfinished last period is dropped, and a tensor no longer than a period is left as it is.
    """

    period: int
    kind: Literal["fold"] = "fold"

    def footprint(self, source: Shape) -> Footprint:
        return Footprint(Shape(min(self.period, source.length), source.channels))


@dataclass(frozen=True)
class Merge(BaseLayer):
    """A "gate" scales each channel of the first input by the second, which has been pooled."""

    mode: MergeMode
    kind: Literal["merge"] = "merge"

    @property
    def needs_time(self) -> tuple[bool | None, ...]:
        return {"gate": (True, False), "concat_time": (True, True)}.get(self.mode, (None, None))

    def footprint(self, first: Shape, second: Shape) -> Footprint:
        if self.mode == "gate" and second == (1, first.channels):
            return Footprint(first)
        if self.mode == "concat_channels" and first.length == second.length:
            return Footprint(Shape(first.length, first.channels + second.channels))
        if first != second or self.mode == "gate":
            raise ValueError(f"cannot merge shapes {tuple(first)} and {tuple(second)}")
        copies = 2 if self.mode == "concat_time" else 1
        return Footprint(Shape(copies * first.length, first.channels))


@dataclass(frozen=True)
class GlobalPool(BaseLayer):
    """The "moments" are every channel's mean, and then every channel's standard deviation."""

    mode: GlobalPoolMode
    kind: Literal["global_pool"] = "global_pool"
    ends_time = True

    def footprint(self, source: Shape) -> Footprint:
        if self.mode == "moments":
            return Footprint(Shape(1, 2 * source.channels), 0, source.length * source.channels)
        copies = source.length if self.mode == "flatten" else 1
        return Footprint(Shape(1, copies * source.channels))


@dataclass(frozen=True)
class Dense(BaseLayer):
    units: int
    activation: Activation
    initial_weights: Gaussian | None = None
    kind: Literal["dense"] = "dense"
    needs_time = (False,)

    def footprint(self, source: Shape) -> Footprint:
        if source.length != 1:
            raise ValueError("a dense layer must come after global pooling")
        weights = source.channels * self.units
        return Footprint(Shape(1, self.units), weights + self.units, weights)


Layer = Annotated[
    View
    | FilterBank
    | Products
    | Lines
    | AmplitudePhase
    | Resample
    | Derotate
    | Conv
    | DepthwiseConv
    | ComplexConv
    | Lstm
    | Gru
    | Norm
    | ComplexNorm
    | ChannelAttention
    | Interleave
    | Activate
    | Dropout
    | Pool
    | Fold
    | Merge
    | GlobalPool
    | Dense,
    Field(discriminator="kind"),
]
KINDS: tuple[str, ...] = tuple(layer.kind for layer in get_args(get_args(Layer)[0]))
