"""The same functions in operators that TFLite Micro has, and in less flash.

They stand in while a model is traced for LiteRT, so that models of any release get them and
training is left as it is.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from bonsma_hpc.networks.microcontroller import LARGEST_FOURIER_MATRIX, MOST_JOINED

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_CONCAT = tf.concat


@contextmanager
def in_micro_operators(model: keras.Model) -> Iterator[None]:
    with ExitStack() as patches:
        for owner, name, function in _replacements(model):
            patches.enter_context(mock.patch.object(owner, name, function))
        yield


def _replacements(model: keras.Model) -> Iterator[tuple[object, str, Callable[..., Any]]]:
    yield tf.nn, "selu", _selu
    yield tf.math, "atan2", _atan2
    yield tf, "concat", _concat
    for step in model.operations:
        if isinstance(step, keras.layers.RNN):
            yield step, "inner_loop", partial(_loop_of_fixed_shapes, step)
        elif type(step).__name__ == "TakeAlongAxis":
            yield step, "call", _samples_at
        elif _is_large_fourier_matrix(step):
            parts = 1 if step.name.endswith("symbol_rate") else 2
            yield step, "call", partial(_chirp_transform, step.kernel.numpy(), parts)


def _selu(source: tf.Tensor) -> tf.Tensor:
    with tf.name_scope("Selu"):
        return _SELU_SCALE * tf.nn.leaky_relu(tf.nn.elu(source), _SELU_ALPHA)


def _atan2(y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """A first guess within 0.072, and two steps that each take an error of e to e³/6."""
    x = tf.where(tf.abs(x) + tf.abs(y) == 0, 1.0, x)
    size = tf.abs(x) + tf.abs(y)
    x, y = x / size, y / size
    angle = (1 - x) * tf.where(y < 0, -math.pi / 2, math.pi / 2)
    gain = tf.math.rsqrt(x * x + y * y)
    for _ in range(2):
        angle += gain * (y * tf.cos(angle) - x * tf.sin(angle))
    return angle


def _concat(values: Any, axis: int, name: str = "concat") -> tf.Tensor:
    while len(values) > MOST_JOINED:
        values = [_CONCAT(values[:MOST_JOINED], axis, name), *values[MOST_JOINED:]]
    return _CONCAT(values, axis, name)


def _samples_at(frames: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
    """Keras would widen the indices to 64 bits."""
    return tf.gather(frames, tf.reshape(times, [-1]), axis=1)


def _loop_of_fixed_shapes(
    layer: keras.layers.RNN, sequences: tf.Tensor, initial_state: list[tf.Tensor], **_: Any
) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
    """Keras's own loop cuts slices of changing size, on which TFLite Micro overruns its arena."""
    length = sequences.shape[1]

    def step(at: tf.Tensor, outputs: tf.Tensor, states: list[tf.Tensor]) -> tuple[Any, ...]:
        output, states = layer.cell(tf.gather(sequences, at, axis=1), states)
        outputs = _CONCAT([outputs[:, 1:], output[:, None]], 1) if kept > 1 else output[:, None]
        return at + 1, outputs, list(states)

    kept = length if layer.return_sequences else 1
    start = (0, tf.zeros((1, kept, layer.cell.units)), initial_state)
    _, outputs, states = tf.while_loop(lambda at, *_: at < length, step, start)
    return outputs[:, -1], outputs, states


def _is_large_fourier_matrix(layer: keras.Layer) -> bool:
    is_fourier = isinstance(layer, keras.layers.Dense) and layer.name.startswith("lines")
    return is_fourier and math.prod(layer.kernel.shape) > LARGEST_FOURIER_MATRIX


def _chirp_transform(matrix: np.ndarray, parts: int, segments: tf.Tensor, **_: Any) -> tf.Tensor:
    """The power spectrum that `matrix` gives, from constants that grow as points plus bins.

    This is Bluestein's algorithm: as nk = (n² + k² - (k - n)²) / 2, the transform is a chirp, a
    convolution with a chirp, and a last chirp, which changes no power and is left out.
    """
    rows, points, bins = segments.shape[1], len(matrix) // parts, matrix.shape[1] // 2
    waves = matrix[:points, :bins].astype(float) + 1j * matrix[:points, bins:]
    turns = waves[1:] * waves[:-1].conj()
    step = np.angle(np.sum(turns[:, 1:] * turns[:, :-1].conj()))
    first = waves[:, 0] * np.exp(0.5j * step * np.arange(points) ** 2)
    # From the last bin down, as a convolution layer does not reverse its kernel.
    second = np.exp(-0.5j * step * np.arange(1 - bins, points) ** 2)
    samples = tf.reshape(segments, (rows, parts, points, 1))
    chirped = tf.reduce_sum(samples * _as_real(first)[:parts], axis=1, keepdims=True)
    # The signal is the kernel. The other way round, padding would multiply the work.
    constant = _as_real(second).transpose(2, 1, 0)[:, None]
    spectrum = tf.nn.conv2d(constant, tf.transpose(chirped, (1, 2, 3, 0)), 1, "VALID")
    return tf.transpose(tf.reshape(spectrum, (1, 2 * bins, rows)), (0, 2, 1))


def _as_real(factors: np.ndarray) -> np.ndarray:
    """(2, n, 2): what a real and an imaginary part add to each part of a complex product."""
    both = np.stack([factors, 1j * factors])
    return np.stack([both.real, both.imag], axis=-1).astype(np.float32)
