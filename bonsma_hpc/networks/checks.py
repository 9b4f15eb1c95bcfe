"""What a node written by hand can get wrong, beyond shapes that do not fit."""

from collections.abc import Sequence
from dataclasses import fields

from bonsma_hpc.networks.layers import (
    Activate,
    Conv,
    Dense,
    Derotate,
    Dropout,
    GlobalPool,
    Gru,
    Layer,
    Lstm,
    Merge,
    Norm,
    Resample,
)
from bonsma_hpc.networks.signal_layers import Lines


def check_node(layer: Layer, inputs: Sequence[int], over_time: Sequence[bool]) -> bool:
    """`over_time` says which earlier tensors have a time axis. Returns whether this one has."""
    _check_numbers(layer)
    wanted = 2 if isinstance(layer, Merge | Resample | Derotate) else 1
    if len(inputs) != wanted:
        raise ValueError(f"it takes {wanted} input{'s' * (wanted > 1)}, not {len(inputs)}")
    if not all(0 <= source < len(over_time) for source in inputs):
        raise ValueError(f"its inputs {list(inputs)} must be earlier nodes, or 0 for the frame")
    found = [over_time[source] for source in inputs]
    for source, has, needs in zip(inputs, found, _needs_time(layer, found), strict=True):
        if has != needs:
            side = "before" if needs else "after"
            raise ValueError(f"its input {source} must come from {side} global pooling")
    last_step_only = isinstance(layer, Lstm) and layer.last_step_only
    return found[0] and not (last_step_only or isinstance(layer, GlobalPool | Gru | Lines))


def _check_numbers(layer: Layer) -> None:
    for field in fields(layer):
        if field.type is int and (size := getattr(layer, field.name)) < 1:
            raise ValueError(f"{field.name} must be at least 1, not {size}")
    if isinstance(layer, Dropout) and not 0 <= layer.rate < 1:
        raise ValueError(f"rate must be at least 0 and below 1, not {layer.rate}")
    if isinstance(layer, Conv | Dense) and layer.initial_weights and layer.initial_weights[1] < 0:
        raise ValueError("the deviation in initial_weights must not be negative")


def _needs_time(layer: Layer, found: Sequence[bool]) -> list[bool]:
    match layer:
        case Dense():
            return [False]
        case Resample() | Derotate() | Merge(mode="gate"):
            return [True, False]
        case Norm() | Activate() | Dropout() | Merge(mode="add" | "multiply" | "concat_channels"):
            return [found[0]] * len(found)
    return [True] * len(found)
