"""Writes a Keras model as ONNX, for any number of frames at a time."""

from pathlib import Path

import keras
import onnx
import tf2onnx

from bonsma_hpc.deploy.graph import as_function
from bonsma_hpc.deploy.metadata import ONNX_KEY, About

# ONNX Runtime has read this since 1.13.
_OPSET = 17


def write_onnx(model: keras.Model, about: About, path: Path) -> None:
    function = as_function(model, batch=None)
    converted, _ = tf2onnx.convert.from_function(function, function.input_signature, opset=_OPSET)
    for tensor in (*converted.graph.input, *converted.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "n"
    onnx.helper.set_model_props(converted, {ONNX_KEY: about.model_dump_json()})
    onnx.save(converted, path)
