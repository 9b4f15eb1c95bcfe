"""From a network to the model that is kept, which is of stock Keras layers."""

import math
from functools import partial
from typing import Any

import keras
from keras import layers, ops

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
from bonsma_hpc.training.complex_layers import plain_complex
from bonsma_hpc.training.composites import channel_attention, interleave
from bonsma_hpc.training.convolutions import gaussian
from bonsma_hpc.training.filter_bank import stock_filters
from bonsma_hpc.training.invariants import Signals, lines, moments, products
from bonsma_hpc.training.spectra import stock_highest_line
from bonsma_hpc.training.views import amplitude_and_phase, derotate, resample, view
from bonsma_hpc.trials.trial import Recipe

# Keras's 0.99 would leave the running statistics far behind in a short training.
_NORM_MOMENTUM = 0.9


def plain_model(network: Network, recipe: Recipe) -> keras.Model:
    """Maps raw frames to probabilities in float32, and loads without this package."""
    scaled = frames = keras.Input((network.frame_length, 2), name="frames")
    for layer in unit_rms_layers(network.frame_length) if recipe.scale_input else []:
        scaled = layer(scaled)
    tensors = [scaled]
    for place, node in enumerate(network.nodes):
        sources, seed = [tensors[source] for source in node.inputs], seed_of(recipe, place)
        tensors.append(stock_layers(node.layer, sources, recipe, seed, f"node{place + 1}"))
    probabilities = layers.Softmax(name="probabilities")(tensors[-1])
    return keras.Model(frames, probabilities, name=network.id)


def seed_of(recipe: Recipe, place: int) -> int:
    return int(generator_for(recipe.seed, "weights", place).integers(2**30))


def unit_rms_layers(frame_length: int) -> list[keras.Layer]:
    return [
        layers.UnitNormalization(axis=[1, 2], name="unit_energy"),
        layers.Rescaling(math.sqrt(2 * frame_length), name="unit_rms"),
    ]


def stock_layers(
    layer: Layer,
    sources: list[Tensor],
    recipe: Recipe,
    seed: int,
    name: str,
    dtype: str = "float32",
) -> Tensor:
    source, common = sources[0], {"name": name, "dtype": dtype}
    match layer:
        case Conv():
            return _plain_conv(layer, source, seed, **common)
        case ComplexConv() | ComplexNorm():
            return plain_complex(layer, source, seed, **common)
        case FilterBank():
            return stock_filters(layer, source, name.replace("node", "bank"))
        case Products():
            return ops.transpose(products(layer, Signals(_swapped(source), time=-1)), (0, 2, 1))
        case Lines():
            highest_line = partial(stock_highest_line, name.replace("node", "lines"))
            return lines(layer, Signals(_swapped(source), time=-1), highest_line)
        case AmplitudePhase():
            return amplitude_and_phase(source, centred=recipe.scale_input)
        case View(mode):
            return view(source, mode)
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
        case DepthwiseConv():
            return layers.DepthwiseConv1D(**depthwise_options(layer, seed), **common)(source)
        case Norm():
            return layers.BatchNormalization(**norm_options(layer), **common)(source)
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
            return moments(_swapped(source), time=-1)
        case GlobalPool():
            return layers.Flatten(**common)(source)
        case Dense():
            return dense(layer, seed, **common)(source)
    raise TypeError(f"no Keras layer for {layer}")


def dense(layer: Dense, seed: int, name: str, dtype: str) -> layers.Dense:
    initial = gaussian(layer.initial_weights, seed) or keras.initializers.GlorotUniform(seed)
    return layers.Dense(
        layer.units, layer.activation, kernel_initializer=initial, name=name, dtype=dtype
    )


def depthwise_options(layer: DepthwiseConv, seed: int) -> dict[str, Any]:
    # Xavier's rule would count all channels as inputs, though each output reads one.
    limit = math.sqrt(3 / layer.kernel)
    return {
        "kernel_size": layer.kernel,
        "strides": layer.stride,
        "padding": "same",
        "use_bias": False,
        "depthwise_initializer": keras.initializers.RandomUniform(-limit, limit, seed),
    }


def norm_options(layer: Norm) -> dict[str, Any]:
    return {"momentum": _NORM_MOMENTUM, "center": layer.affine, "scale": layer.affine}


def _swapped(source: Tensor) -> Tensor:
    """Sums over time are several times as fast with time innermost."""
    return ops.transpose(ops.cast(source, "float32"), (0, 2, 1))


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
