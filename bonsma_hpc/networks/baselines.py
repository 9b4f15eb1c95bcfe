"""Hand-designed networks for any frame length: the paper's Table III, and two later rivals."""

from collections.abc import Callable
from typing import Literal

from bonsma_hpc.networks.layers import (
    Activate,
    AmplitudePhase,
    ChannelAttention,
    ComplexConv,
    ComplexNorm,
    Conv,
    Dense,
    DepthwiseConv,
    Derotate,
    Dropout,
    GlobalPool,
    Gru,
    Interleave,
    Lstm,
    Merge,
    Pool,
    Resample,
)
from bonsma_hpc.networks.network import Network, NetworkBuilder

# The shortest frame of which seven unpadded convolutions and poolings leave a sample.
_UNPADDED_FROM = 382
# The same for PET-CGDNN's two convolutions.
_PET_UNPADDED_FROM = 12


def lstm(frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)
    builder.add(AmplitudePhase())
    for last in (False, True):
        builder.add(Lstm(128, last_step_only=last))
        builder.add(Dropout(0.2))
    return builder.finish(classes)


def cnn(frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)
    padding: Literal["same", "valid"] = "valid" if frame_length >= _UNPADDED_FROM else "same"
    for _ in range(7):
        builder.add(Conv(64, 3, "relu", padding=padding))
        builder.add(Pool("max"))
    return _finish_with_selu(builder, classes)


def resnet(frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)
    for _ in range(6):
        builder.add(Conv(32, 1, "linear"))
        for _ in range(2):
            source = builder.last
            builder.add_normalised(Conv(32, 9, "linear"), "relu")
            builder.add(Merge("add"), builder.add_normalised(Conv(32, 9, "linear")), source)
        builder.add(Pool("max"))
    return _finish_with_selu(builder, classes)


def resnext(frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)
    _add_trunk(builder, 0, blocks=3)
    builder.add(Dense(6, "tanh"))
    # A spatial transformer starts as the identity.
    steering = builder.add(Dense(6, "linear", initial_weights=(0.0, 0.0)))
    resampled = builder.add(Resample(), 0, steering)
    trunks = [_add_trunk(builder, source, blocks=6) for source in (0, resampled)]
    builder.add(Merge("concat_channels"), *trunks)
    builder.add(Dense(128, "relu"))
    return builder.finish(classes)


def ulcnn(frame_length: int, classes: int) -> Network:
    """The ultra-lite CNN of arXiv 2208.04659."""
    builder = NetworkBuilder(frame_length)
    for layer in (ComplexConv(16, 5), ComplexNorm(), Activate("relu")):
        builder.add(layer)
    units = []
    for _ in range(6):
        builder.add(DepthwiseConv(5, stride=2))
        builder.add_normalised(Conv(32, 1, "linear"), "relu")
        # Its authors' "channel shuffle" permutes time as they coded it, and so it does here.
        builder.add(Interleave())
        units.append(builder.add(ChannelAttention(2)))
    first, second, third = (builder.add(GlobalPool("average"), unit) for unit in units[-3:])
    builder.add(Merge("add"), builder.add(Merge("add"), first, second), third)
    return builder.finish(classes)


def pet_cgdnn(frame_length: int, classes: int) -> Network:
    """A learned phase correction, two convolutions and a GRU."""
    builder = NetworkBuilder(frame_length)
    builder.add(GlobalPool("flatten"))
    builder.add(Derotate(), 0, builder.add(Dense(1, "linear")))
    padding: Literal["same", "valid"] = "valid" if frame_length >= _PET_UNPADDED_FROM else "same"
    builder.add(Conv(75, 8, "relu", padding=padding))
    builder.add(Conv(25, 5, "relu", padding=padding))
    builder.add(Gru(128))
    return builder.finish(classes)


def _add_trunk(builder: NetworkBuilder, frames: int, blocks: int) -> int:
    builder.add(Conv(64, 3, "linear"), frames)
    builder.add(Pool("max"))
    builder.add(Conv(32, 3, "linear"))
    for block in range(blocks):
        if block:
            builder.add(Pool("max"))
        source = builder.last
        builder.add(Conv(16, 1, "relu", branches=2))
        builder.add(Conv(16, 3, "relu", branches=2, grouped=True))
        builder.add(Merge("add"), builder.add(Conv(32, 1, "relu")), source)
        builder.add(Activate("relu"))
    return builder.add(GlobalPool("average"))


def _finish_with_selu(builder: NetworkBuilder, classes: int) -> Network:
    for layer in (GlobalPool("flatten"), Dense(128, "selu"), Dense(128, "selu")):
        builder.add(layer)
    return builder.finish(classes)


BASELINES: dict[str, Callable[[int, int], Network]] = {
    "lstm": lstm,
    "resnet": resnet,
    "resnext": resnext,
    "cnn": cnn,
    "ulcnn": ulcnn,
    "pet-cgdnn": pet_cgdnn,
}
