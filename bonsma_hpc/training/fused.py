"""The model that is trained: the plain model's function, laid out for speed."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from bonsma_hpc.networks.layers import (
    Activate,
    ComplexConv,
    ComplexNorm,
    Conv,
    Dense,
    DepthwiseConv,
    Fold,
    GlobalPool,
    Layer,
    Merge,
    Norm,
    Pool,
    PoolMode,
)
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Products
from bonsma_hpc.training.axes import Axes, rearranged
from bonsma_hpc.training.backend import Tensor
from bonsma_hpc.training.batch_norm import BatchNorm
from bonsma_hpc.training.complex_layers import FoldedLayer, fused_complex
from bonsma_hpc.training.convolutions import BranchConv, Depthwise
from bonsma_hpc.training.filter_bank import SymmetricFilters
from bonsma_hpc.training.invariants import Signals, lines, moments, products
from bonsma_hpc.training.model import (
    dense,
    depthwise_options,
    norm_options,
    seed_of,
    stock_layers,
    unit_rms_layers,
)
from bonsma_hpc.training.spectra import highest_line
from bonsma_hpc.trials.trial import Recipe

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


class Stage(NamedTuple):
    """What one node does."""

    apply: Callable[..., Tensor]
    axes: Axes
    """Of its inputs and its output."""


class FusedModel(keras.Model):  # type: ignore[misc]
    """Maps raw frames to logits. Its weights are in the order of the network's nodes."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__(dtype="float32")
        self._network, self._precision = network, recipe.precision
        self._scaling = unit_rms_layers(network.frame_length) if recipe.scale_input else []
        stages, over_time = [Stage(self._scaled, "ntc")], [True]
        for place, node in enumerate(network.nodes):
            shapes = [network.footprints[at].shape[not over_time[at] :] for at in node.inputs]
            over_time.append(node.check(over_time))
            # Logits in bfloat16 would tie too often.
            dtype = "float32" if place == len(network.nodes) - 1 else _POLICIES[recipe.precision]
            named = {"name": f"node{place + 1}", "dtype": dtype}
            axes = stages[node.inputs[0]].axes
            stages.append(_stage(node.layer, shapes, axes, recipe, seed_of(recipe, place), named))
        self._layers_of_nodes = [s.apply for s in stages if isinstance(s.apply, keras.Layer)]
        self._stages = tuple(stages)
        self.built = True

    @property
    def layers(self) -> list[keras.Layer]:
        """Those with weights, each named after its counterpart in the plain model."""
        parts = (getattr(layer, "layers", [layer]) for layer in self._layers_of_nodes)
        return [layer for layers in parts for layer in layers if layer.weights]

    def call(self, frames: Tensor, training: bool = False) -> Tensor:
        stages = self._stages

        @cache
        def tensor(at: int, axes: Axes) -> Tensor:
            return rearranged(outputs[at], stages[at].axes, axes)

        @cache
        def signals(at: int) -> Signals:
            return Signals(ops.cast(tensor(at, "tcn"), "float32"), time=0)

        outputs = [self._scaled(frames)]
        for node, (apply, axes) in zip(self._network.nodes, stages[1:], strict=True):
            if isinstance(node.layer, Products | Lines):
                outputs.append(apply(signals(node.inputs[0])))
                continue
            sources = [tensor(at, axes) for at in node.inputs]
            if isinstance(node.layer, Merge):
                sources = [ops.cast(source, self._precision) for source in sources]
            if isinstance(apply, keras.Model):
                outputs.append(apply(sources, training=training))
            elif isinstance(apply, BatchNorm):
                outputs.append(apply(*sources, training=training))
            else:
                outputs.append(apply(*sources))
        return outputs[-1]

    def _scaled(self, frames: Tensor) -> Tensor:
        for layer in self._scaling:
            frames = layer(frames)
        return frames


def copy_weights(fused: FusedModel, plain: keras.Model) -> None:
    for layer in fused.layers:
        if isinstance(layer, BranchConv):
            weights = layer.get_weights()
            shares = [np.split(weight, layer.conv.branches, axis=-1) for weight in weights]
            for branch, share in enumerate(zip(*shares, strict=True)):
                plain.get_layer(f"{layer.name}_branch{branch}").set_weights(share)
        elif isinstance(layer, FoldedLayer):
            layer.copy_into(plain)
        else:
            plain.get_layer(layer.name).set_weights(layer.get_weights())


def _stage(
    layer: Layer,
    shapes: list[tuple[int, ...]],
    axes: Axes,
    recipe: Recipe,
    seed: int,
    named: dict[str, Any],
) -> Stage:
    """`shapes` are those of one frame's inputs, and `axes` those that the first comes in."""

    def built(weighted: keras.Layer) -> keras.Layer:
        weighted.build((*shapes[0][:-1], None, shapes[0][-1]))
        return weighted

    match layer:
        case FilterBank():
            name = named["name"].replace("node", "bank")
            return Stage(built(SymmetricFilters(layer, name=name, dtype="float32")), "tcn")
        case Products():
            return Stage(partial(products, layer), "tcn")
        case Lines():
            return Stage(partial(lines, layer, highest_line=highest_line), "tcn")
        case Conv():
            return Stage(built(BranchConv(layer, seed, **named)), "tnc")
        case DepthwiseConv(stride=1):
            return Stage(built(Depthwise(**depthwise_options(layer, seed), **named)), "tnc")
        case Norm():
            return Stage(built(BatchNorm(**norm_options(layer), **named)), "tnc")
        case Dense():
            return Stage(built(dense(layer, seed, **named)), "tnc")
        case Activate(activation):
            return Stage(keras.activations.get(activation), axes)
        case Pool(mode):
            return Stage(partial(_halved, mode), "tcn" if axes == "tcn" else "tnc")
        case Fold(period):
            return Stage(partial(_folded, period), "tnc")
        case GlobalPool(mode) if mode in _GLOBAL_POOLS:
            return Stage(_GLOBAL_POOLS[mode], "tnc")
        case Merge(mode):
            return Stage(_MERGES[mode], "tnc")
        case DepthwiseConv(kernel) if kernel > shapes[0][0]:
            named = named | {"dtype": "float32"}  # oneDNN's gradient in bfloat16 is garbage.
    inputs = [keras.Input(shape) for shape in shapes]
    # A saved model has only the affine map that its whitening had come to.
    if isinstance(layer, ComplexConv) or (isinstance(layer, ComplexNorm) and not recipe.origin):
        output = fused_complex(layer, inputs[0], seed, **named)
    else:
        output = stock_layers(layer, inputs, recipe, seed, **named)
    return Stage(keras.Model(inputs, output), "ntc")


def _halved(mode: PoolMode, source: Tensor) -> Tensor:
    length, *rest = source.shape
    if length == 1:
        return source
    pool = ops.max_pool if mode == "max" else ops.average_pool
    pooled = pool(ops.reshape(source, (1, length, 1, -1)), (2, 1), (2, 1))
    return ops.reshape(pooled, (length // 2, *(size or -1 for size in rest)))


def _folded(period: int, source: Tensor) -> Tensor:
    length, _, channels = source.shape
    if length <= period:
        return source
    whole = source[: length - length % period] if length % period else source
    return _average(ops.reshape(whole, (length // period, period, -1, channels)))


def _average(source: Tensor) -> Tensor:
    return ops.mean(source, axis=0)


_GLOBAL_POOLS: dict[str, Callable[[Tensor], Tensor]] = {
    "average": _average,
    "max": partial(ops.max, axis=0),
    "moments": lambda source: moments(ops.cast(source, "float32"), time=0),
}
_MERGES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": lambda one, other: one + other,
    "multiply": lambda one, other: one * other,
    "gate": lambda one, other: one * other,
    "concat_time": lambda *both: ops.concatenate(both, axis=0),
    "concat_channels": lambda *both: ops.concatenate(both, axis=-1),
}
