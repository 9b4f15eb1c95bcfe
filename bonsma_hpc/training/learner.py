"""A model and Adam as pure functions of one flat vector of weights.

One vector in place of a variable for each kernel makes a step quick to compile and a checkpoint
simple.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from bonsma_hpc.training import backend
from bonsma_hpc.training.backend import Tensor
from bonsma_hpc.training.batches import Batches
from bonsma_hpc.trials.trial import Recipe

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7  # As in keras.optimizers.Adam.
WARM_UP_SHARE = 0.1
# Python's share of a call is a quarter of a small network's step on a CPU, and more on a GPU.
MOST_STEPS_PER_CALL = 25


class State(NamedTuple):
    weights: Tensor
    statistics: Tensor
    """What the model keeps but does not train, apart from the states of its random generators."""
    momentum: Tensor
    variance: Tensor


def learning_rate(recipe: Recipe, step: int) -> float:
    if recipe.schedule == "constant":
        return recipe.learning_rate
    warm_up = math.ceil(recipe.steps * WARM_UP_SHARE)
    if step < warm_up:
        return recipe.learning_rate * (step + 1) / warm_up
    decayed = (step - warm_up) / max(1, recipe.steps - warm_up)
    return recipe.learning_rate * (1 + math.cos(math.pi * decayed)) / 2


class Learner:
    def __init__(
        self, model: keras.Model, recipe: Recipe, batches: Batches, xla: bool = False
    ) -> None:
        self.model = model
        self._recipe = recipe
        self._batches = batches
        self._statistics = statistics_among(model.non_trainable_variables)
        self._compiled_steps = backend.compiled(self._steps, xla)
        self._compiled_logits = backend.compiled(self._logits)

    def initial_state(self) -> State:
        weights = _flatten([variable.value for variable in self.model.trainable_variables])
        statistics = _flatten([variable.value for variable in self._statistics])
        return State(weights, statistics, ops.zeros_like(weights), ops.zeros_like(weights))

    def advance(self, state: State, first: int, count: int) -> State:
        """Take `count` steps, at most MOST_STEPS_PER_CALL, in one call."""
        steps = range(first, first + count)
        frames, labels = zip(*map(self._batches.batch, steps), strict=True)
        rates = [np.array(self._rates(step), np.float32) for step in steps]
        span = (ops.convert_to_tensor(number, "int32") for number in (first, count))
        columns = map(_padded, (frames, labels, rates))
        return State(*self._compiled_steps(tuple(state), *span, *columns))

    def logits(self, state: State, frames: Tensor) -> Tensor:
        return self._compiled_logits(state.weights, state.statistics, frames)

    def load_into_model(self, state: State) -> None:
        for vector, variables in (
            (state.weights, self.model.trainable_variables),
            (state.statistics, self._statistics),
        ):
            for variable, value in zip(variables, _unflatten(vector, variables), strict=True):
                variable.assign(value)

    def _rates(self, step: int) -> tuple[float, float]:
        """Adam's step size, and the share of each weight that decays."""
        rate = learning_rate(self._recipe, step)
        unbiasing = math.sqrt(1 - _BETA_2 ** (step + 1)) / (1 - _BETA_1 ** (step + 1))
        return rate * unbiasing, rate * self._recipe.weight_decay

    def _call(
        self, weights: Tensor, statistics: Tensor, frames: Tensor, step: Tensor, training: bool
    ) -> Any:
        stored = iter(_unflatten(statistics, self._statistics))
        kept = [
            _generator_state(variable, step) if _is_generator(variable) else next(stored)
            for variable in self.model.non_trainable_variables
        ]
        trained = _unflatten(weights, self.model.trainable_variables)
        return self.model.stateless_call(trained, kept, frames, training=training)

    def _logits(self, weights: Tensor, statistics: Tensor, frames: Tensor) -> Tensor:
        return self._call(weights, statistics, frames, 0, training=False)[0]

    def _steps(
        self, state: tuple[Tensor, ...], first: Tensor, count: Tensor, *columns: Tensor
    ) -> Any:
        def one_step(at: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return self._adam_step(State(*state), first + at, *(column[at] for column in columns))

        return ops.fori_loop(0, count, one_step, state)

    def _adam_step(
        self, state: State, step: Tensor, frames: Tensor, labels: Tensor, rates: Tensor
    ) -> tuple[Tensor, ...]:
        def loss_at(weights: Tensor) -> tuple[Tensor, Tensor]:
            logits, kept = self._call(weights, state.statistics, frames, step, training=True)
            losses = ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)
            return ops.mean(losses), _flatten(statistics_among(kept))

        gradient, statistics = backend.gradient_and_extra(loss_at, state.weights)
        if limit := self._recipe.clip_norm:
            gradient *= limit / ops.maximum(ops.sqrt(ops.sum(gradient * gradient)), limit)
        momentum = state.momentum + (gradient - state.momentum) * (1 - _BETA_1)
        variance = state.variance + (gradient * gradient - state.variance) * (1 - _BETA_2)
        rate, decay = ops.unstack(rates)
        change = rate * momentum / (ops.sqrt(variance) + _EPSILON)
        return state.weights * (1 - decay) - change, statistics, momentum, variance


def _is_generator(kept: Tensor) -> bool:
    return not keras.backend.is_float_dtype(kept.dtype)


def statistics_among(kept: Sequence[Tensor]) -> list[Tensor]:
    return [tensor for tensor in kept if not _is_generator(tensor)]


def _generator_state(variable: keras.Variable, step: Tensor) -> Tensor:
    """A seed and a count. With the step as the count, dropout needs nothing from a checkpoint."""
    return ops.stack([variable.value[0], ops.cast(step, variable.dtype)])


def _padded(rows: Sequence[Any]) -> Tensor:
    """Calls of fewer steps keep the same shapes, so that the function is compiled once."""
    return ops.convert_to_tensor(np.stack([*rows, *[rows[0]] * (MOST_STEPS_PER_CALL - len(rows))]))


def _flatten(tensors: Sequence[Tensor]) -> Tensor:
    vectors = [_reshaped(tensor, (math.prod(tensor.shape),)) for tensor in tensors]
    return ops.concatenate(vectors) if vectors else ops.zeros((0,))


def _unflatten(vector: Tensor, like: Sequence[keras.Variable]) -> list[Tensor]:
    parts = backend.split(vector, [math.prod(v.shape) for v in like], 0) if like else []
    return [_reshaped(part, variable.shape) for part, variable in zip(parts, like, strict=True)]


def _reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return tensor if tensor.shape == shape else ops.reshape(tensor, shape)
