"""Converts a Keras model for LiteRT: one frame at a time, so that every shape is fixed."""

from functools import partial
from unittest import mock

import keras
import tensorflow as tf

from bonsma_hpc.deploy.graph import as_function
from bonsma_hpc.deploy.int8 import quantised
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.micro_rewrites import in_micro_operators
from bonsma_hpc.deploy.runtimes import Floats
from bonsma_hpc.errors import BadInput


def litert_content(model: keras.Model, about: About, calibration: Floats | None) -> bytes:
    """In int8 if there are `calibration` frames."""
    recurrent = [layer for layer in model.layers if isinstance(layer, keras.layers.RNN)]
    if calibration is not None and recurrent:
        kind = "a GRU" if isinstance(recurrent[0], keras.layers.GRU) else "an LSTM"
        raise BadInput(
            f"Network {about.network} has {kind}, which cannot be exported in int8. "
            "Leave out --int8."
        )
    with mock.patch.object(tf.nn, "bias_add", _add_bias), in_micro_operators(model):
        function = as_function(model, batch=1).get_concrete_function()
    converter = partial(tf.lite.TFLiteConverter.from_concrete_functions, [function], tf.Module())
    if calibration is None:
        return bytes(converter().convert())
    return quantised(model, converter, calibration)


def _add_bias(source: tf.Tensor, bias: tf.Tensor, data_format: str = "NHWC") -> tf.Tensor:
    """Keras takes a (1, length, 1) term for a channels-first bias, on which the converter fails."""
    if data_format == "NCHW":
        bias = tf.reshape(bias, [-1] + [1] * (source.shape.rank - 2))
    return tf.add(source, bias)
