"""Writes a Keras model for LiteRT: one frame at a time, so that every shape is fixed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from bonsma_hpc.deploy.graph import as_function
from bonsma_hpc.deploy.metadata import About, attach_as_zip_member
from bonsma_hpc.deploy.runtimes import Floats
from bonsma_hpc.errors import BadInput

_NETWORK_LAYER = re.compile(r"\bnode\d+")


def write_litert(model: keras.Model, about: About, path: Path, calibration: Floats | None) -> None:
    """In int8 if there are `calibration` frames."""
    recurrent = [layer for layer in model.layers if isinstance(layer, keras.layers.RNN)]
    if calibration is not None and recurrent:
        kind = "a GRU" if isinstance(recurrent[0], keras.layers.GRU) else "an LSTM"
        raise BadInput(
            f"Network {about.network} has {kind}, which cannot be exported in int8. "
            "Leave out --int8."
        )
    with mock.patch.object(tf.nn, "bias_add", _add_bias):
        function = as_function(model, batch=1).get_concrete_function()
    content = _converter(function).convert()
    if calibration is not None:
        content = _quantise(function, _kept_in_float(model, content), calibration)
    path.write_bytes(content)
    attach_as_zip_member(about, path)


def _add_bias(source: tf.Tensor, bias: tf.Tensor, data_format: str = "NHWC") -> tf.Tensor:
    """Keras takes a (1, length, 1) term for a channels-first bias, on which the converter fails."""
    if data_format == "NCHW":
        bias = tf.reshape(bias, [-1] + [1] * (source.shape.rank - 2))
    return tf.add(source, bias)


def _converter(function: Any) -> Any:
    return tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())


def _kept_in_float(model: keras.Model, content: bytes) -> list[str]:
    """Scaling must come before any rounding, or only one amplitude would work. Views and the
    softmax have no weights to shrink, and SELU's exponential spans far more than 256 steps."""
    names = [tensor["name"] for tensor in Interpreter(model_content=content).get_tensor_details()]
    equalising = set(_equalising_layers(model))
    return [
        name
        for name in names
        if not (nodes := _NETWORK_LAYER.findall(name)) or "Selu" in name or equalising & {*nodes}
    ]


def _equalising_layers(model: keras.Model) -> Iterator[str]:
    """A norm without weights, and the poolings and joins that lead to it.

    It evens out products and lines, whose ranges differ too much for one scale of 256 steps.
    """
    maker = {id(layer.output): layer for layer in model.layers}
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization) and not layer.scale:
            yield layer.name
            while isinstance(layer := maker.get(id(layer.input)), keras.layers.AveragePooling1D):
                yield layer.name
            if isinstance(layer, keras.layers.Concatenate):
                yield layer.name


def _quantise(function: Any, kept_in_float: list[str], calibration: Floats) -> bytes:
    def examples() -> Iterator[list[Floats]]:
        return ([frame[None]] for frame in calibration)

    converter = _converter(function)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = examples
    # The debugger is TensorFlow's only public way to quantise part of a model.
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=kept_in_float)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=examples, debug_options=options
    )
    return bytes(debugger.get_nondebug_quantized_model())
