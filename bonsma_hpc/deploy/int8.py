"""Which parts of a model become 8-bit integers, and which frames set their ranges."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from bonsma_hpc.deploy.runtimes import Floats

_NETWORK_LAYER = re.compile(r"\bnode\d+")
_LEAST_PEAK = 1e-3
_BATCH = 25
_LARGEST_FLOAT_DENSE = 1024
# The mean of a frame's largest error in a probability. Most networks have 0.01 to 0.02.
_MOST_ERROR = 0.05


def quantised(model: keras.Model, converter: Callable[[], Any], frames: Floats) -> bytes:
    """A range spans its highest peak, so one rare frame can leave the others few of the 256 steps.

    Ranges are therefore also taken from the half of the frames that have the lowest peaks, and the
    file that is closer to `model` on all the frames wins. While that is still far off, more and
    more of the first layers stay in float32.
    """
    layers = [layer for layer in model.layers if _NETWORK_LAYER.match(layer.name)]
    peaks = _peaks(model, layers, frames)
    excess = (peaks / (np.median(peaks, axis=0) + _LEAST_PEAK)).max(axis=1)
    order = np.argsort(excess, kind="stable")
    tensors = Interpreter(model_content=converter().convert()).get_tensor_details()
    expected = model.predict(frames, verbose=0)

    def attempt(chosen: NDArray[np.intp], first_in_float: int) -> tuple[float, bytes]:
        is_silent = peaks[chosen].max(axis=0) < _LEAST_PEAK
        silent = [layer for layer, flag in zip(layers, is_silent, strict=True) if flag]
        in_float = [*_equalising(model), *_small_dense(model), *_with_readers(model, silent)]
        names = _float_tensors([t["name"] for t in tensors], in_float + layers[:first_in_float])
        content = _convert(converter(), names, frames[chosen])
        return float(np.abs(_run(content, frames) - expected).max(axis=1).mean()), content

    best = min(attempt(order, 0), attempt(order[: math.ceil(len(order) / 2)], 0))
    for quarters in (1, 2, 3):
        if best[0] > _MOST_ERROR:
            best = min(best, attempt(order, len(layers) * quarters // 4))
    return best[1]


def _peaks(model: keras.Model, layers: list[keras.Layer], frames: Floats) -> Floats:
    """(frames, layers)."""
    inside, rows = keras.Model(model.input, [layer.output for layer in layers]), []
    for batch in np.array_split(frames, math.ceil(len(frames) / _BATCH)):
        outputs = keras.tree.flatten(inside.predict_on_batch(batch))
        rows.append([np.abs(output).reshape(len(batch), -1).max(axis=1) for output in outputs])
    return np.hstack(rows).T


def _float_tensors(names: list[str], layers: list[keras.Layer]) -> list[str]:
    """Scaling must come before any rounding, or only one amplitude would work. Views and the
    softmax have no weights to shrink, and SELU's exponential spans far more than 256 steps."""
    kept = {node for layer in layers for node in _NETWORK_LAYER.findall(layer.name)}
    return [
        name
        for name in names
        if not (nodes := _NETWORK_LAYER.findall(name)) or "Selu" in name or kept & {*nodes}
    ]


def _equalising(model: keras.Model) -> Iterator[keras.Layer]:
    """A norm without weights, and the poolings and joins that lead to it.

    It evens out products and lines, whose ranges differ too much for one scale of 256 steps.
    """
    maker = {id(layer.output): layer for layer in model.layers}
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization) and not layer.scale:
            yield layer
            while isinstance(layer := maker.get(id(layer.input)), keras.layers.AveragePooling1D):
                yield layer
            if isinstance(layer, keras.layers.Concatenate):
                yield layer


def _small_dense(model: keras.Model) -> Iterator[keras.Layer]:
    """These have little to shrink. The last is always among them, as rounded logits often tie."""
    *hidden, last = (layer for layer in model.layers if isinstance(layer, keras.layers.Dense))
    yield from (layer for layer in hidden if layer.count_params() <= _LARGEST_FLOAT_DENSE)
    yield last


def _with_readers(model: keras.Model, silent: list[keras.Layer]) -> Iterator[keras.Layer]:
    """Dead ReLUs have no range. LiteRT fails, and can crash, on the scale that they would get."""
    outputs = {id(layer.output) for layer in silent}
    yield from silent
    for layer in model.layers:
        if outputs & set(map(id, keras.tree.flatten(layer.input))):
            yield layer


def _convert(converter: Any, float_tensors: list[str], frames: Floats) -> bytes:
    def examples() -> Iterator[list[Floats]]:
        return ([frame[None]] for frame in frames)

    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = examples
    # The debugger is TensorFlow's only public way to quantise part of a model.
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=float_tensors)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=examples, debug_options=options
    )
    return bytes(debugger.get_nondebug_quantized_model())


def _run(content: bytes, frames: Floats) -> Floats:
    classify = Interpreter(model_content=content, num_threads=1).get_signature_runner()
    return np.concatenate([classify(frames=frame[None])["probabilities"] for frame in frames])
