"""From a network to a Keras model: fused for training, or of stock layers for keeping."""

import math
from typing import Any

import keras
import numpy as np
from keras import layers

from bonsma_hpc.keys import generator_for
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
    Fold,
    GlobalPool,
    Gru,
    Interleave,
    Layer,
    Lstm,
    Merge,
    Norm,
    Pool,
    Resample,
    View,
)
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Products
from bonsma_hpc.training.backend import Tensor
from bonsma_hpc.training.branch_conv import BranchConv, gaussian
from bonsma_hpc.training.complex_layers import FoldedLayer, fused_complex, plain_complex
from bonsma_hpc.training.composites import channel_attention, interleave
from bonsma_hpc.training.filter_bank import filter_bank
from bonsma_hpc.training.invariants import lines, moments, products
from bonsma_hpc.training.views import amplitude_and_phase, derotate, resample, view
from bonsma_hpc.trials.trial import Recipe

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}
# Keras's 0.99 would leave the running statistics far behind in a short training.
_NORM_MOMENTUM = 0.9


def fused_model(network: Network, recipe: Recipe) -> keras.Model:
    """Maps raw frames to logits."""
    frames, logits = _connect(network, recipe, _POLICIES[recipe.precision], fused=True)
    return keras.Model(frames, logits)


def plain_model(network: Network, recipe: Recipe) -> keras.Model:
    """Maps raw frames to probabilities in float32, and loads without this package."""
    frames, logits = _connect(network, recipe, "float32", fused=False)
    return keras.Model(frames, layers.Softmax(name="probabilities")(logits), name=network.id)


def copy_weights(fused: keras.Model, plain: keras.Model) -> None:
    for layer in fused.layers:
        if isinstance(layer, BranchConv):
            weights = layer.get_weights()
            shares = [np.split(weight, layer.conv.branches, axis=-1) for weight in weights]
            for branch, share in enumerate(zip(*shares, strict=True)):
                plain.get_layer(f"{layer.name}_branch{branch}").set_weights(share)
        elif isinstance(layer, FoldedLayer):
            layer.copy_into(plain)
        elif layer.weights:
            plain.get_layer(layer.name).set_weights(layer.get_weights())


def _connect(network: Network, recipe: Recipe, policy: str, fused: bool) -> tuple[Tensor, Tensor]:
    apply_complex = fused_complex if fused else plain_complex
    frames = keras.Input((network.frame_length, 2), name="frames")
    tensors = [_to_unit_rms(frames) if recipe.scale_input else frames]
    for place, node in enumerate(network.nodes):
        sources = [tensors[source] for source in node.inputs]
        seed = int(generator_for(recipe.seed, "weights", place).integers(2**30))
        # Logits in bfloat16 would tie too often.
        dtype = "float32" if place == len(network.nodes) - 1 else policy
        common = {"name": f"node{place + 1}", "dtype": dtype}
        if isinstance(node.layer, Conv) and fused:
            tensors.append(BranchConv(node.layer, seed, **common)(sources[0]))
        elif isinstance(node.layer, Conv):
            tensors.append(_plain_conv(node.layer, sources[0], seed, **common))
        elif isinstance(node.layer, ComplexNorm) and recipe.origin:
            # A saved model has only the affine map that the whitening had come to.
            tensors.append(plain_complex(node.layer, sources[0], seed, **common))
        elif isinstance(node.layer, ComplexConv | ComplexNorm):
            tensors.append(apply_complex(node.layer, sources[0], seed, **common))
        elif isinstance(node.layer, FilterBank):
            tensors.append(filter_bank(node.layer, sources[0], f"bank{place + 1}", fused))
        elif isinstance(node.layer, Lines):
            tensors.append(lines(node.layer, sources[0], f"lines{place + 1}"))
        elif isinstance(node.layer, AmplitudePhase):
            tensors.append(amplitude_and_phase(sources[0], centred=recipe.scale_input))
        else:
            tensors.append(_apply(node.layer, sources, seed, common))
    return frames, tensors[-1]


def _to_unit_rms(frames: Tensor) -> Tensor:
    unit_energy = layers.UnitNormalization(axis=[1, 2], name="unit_energy")(frames)
    return layers.Rescaling(math.sqrt(2 * frames.shape[1]), name="unit_rms")(unit_energy)


def _apply(layer: Layer, sources: list[Tensor], seed: int, common: dict[str, Any]) -> Tensor:
    source = sources[0]
    xavier = keras.initializers.GlorotUniform(seed)
    match layer:
        case View(mode):
            return view(source, mode)
        case Products():
            return products(layer, source)
        case Resample():
            return resample(*sources)
        case Derotate():
            return derotate(*sources)
        case ChannelAttention(units):
            return channel_attention(source, units, seed, **common)
        case Interleave():
            return interleave(source, **common)
        case Gru(units):
            return layers.GRU(units, **_recurrent(seed, common["name"]))(source)
        case Lstm(units, last_step_only):
            options = _recurrent(seed, common["name"])
            return layers.LSTM(units, return_sequences=not last_step_only, **options)(source)
        case Activate(activation):
            return layers.Activation(activation, **common)(source)
        case Dropout(rate):
            return layers.Dropout(rate, seed=seed, **common)(source)
        case DepthwiseConv(kernel, stride):
            # Xavier's rule would count all channels as inputs, though each output reads one.
            limit = math.sqrt(3 / kernel)
            uniform = keras.initializers.RandomUniform(-limit, limit, seed)
            return layers.DepthwiseConv1D(
                kernel,
                stride,
                padding="same",
                use_bias=False,
                depthwise_initializer=uniform,
                **common,
            )(source)
        case Norm(affine):
            return layers.BatchNormalization(
                momentum=_NORM_MOMENTUM, center=affine, scale=affine, **common
            )(source)
        case Pool() if source.shape[1] == 1:
            return source
        case Pool(mode="max"):
            return layers.MaxPooling1D(2, **common)(source)
        case Pool():
            return layers.AveragePooling1D(2, **common)(source)
        case Fold(period):
            return _fold(source, period, common["dtype"])
        case Merge(mode="add"):
            return layers.Add(**common)(sources)
        case Merge(mode="multiply"):
            return layers.Multiply(**common)(sources)
        case Merge(mode="gate"):
            gate = layers.Reshape((1, -1), dtype=common["dtype"])(sources[1])
            return layers.Multiply(**common)([source, gate])
        case Merge(mode="concat_channels"):
            return layers.Concatenate(**common)(sources)
        case Merge():
            return layers.Concatenate(axis=1, **common)(sources)
        case GlobalPool(mode="average"):
            return layers.GlobalAveragePooling1D(**common)(source)
        case GlobalPool(mode="max"):
            return layers.GlobalMaxPooling1D(**common)(source)
        case GlobalPool(mode="moments"):
            return moments(source)
        case GlobalPool():
            return layers.Flatten(**common)(source)
        case Dense(units, activation, initial_weights):
            initial = gaussian(initial_weights, seed) or xavier
            return layers.Dense(units, activation, kernel_initializer=initial, **common)(source)
    raise TypeError(f"no Keras layer for {layer}")


def _recurrent(seed: int, name: str) -> dict[str, Any]:
    return {
        "kernel_initializer": keras.initializers.GlorotUniform(seed),
        "recurrent_initializer": keras.initializers.Orthogonal(seed=seed + 1),
        "name": name,
        # In bfloat16, rounding would build up in the state from step to step.
        "dtype": "float32",
    }


def _fold(source: Tensor, period: int, dtype: str) -> Tensor:
    _, length, channels = source.shape
    if length <= period:
        return source
    if length % period:
        source = layers.Cropping1D((0, length % period), dtype=dtype)(source)
    periods = layers.Reshape((length // period, period * channels), dtype=dtype)(source)
    mean = layers.GlobalAveragePooling1D(dtype=dtype)(periods)
    return layers.Reshape((period, channels), dtype=dtype)(mean)


def _plain_conv(conv: Conv, source: Tensor, seed: int, name: str, dtype: str) -> Tensor:
    shares = [source] * conv.branches
    if conv.grouped:
        shares = keras.ops.split(source, conv.branches, axis=-1)
    outputs = [
        layers.Conv1D(
            conv.filters,
            conv.kernel,
            strides=conv.stride,
            padding=conv.padding,
            activation=conv.activation,
            kernel_initializer=gaussian(conv.initial_weights, seed + branch)
            or keras.initializers.GlorotUniform(seed + branch),
            name=f"{name}_branch{branch}",
            dtype=dtype,
        )(share)
        for branch, share in enumerate(shares)
    ]
    return layers.Concatenate(name=name)(outputs) if len(outputs) > 1 else outputs[0]
