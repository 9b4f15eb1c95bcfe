"""Runs one training, from the start or from its checkpoint."""

import math
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from bonsma_hpc.files import replacing, sha256_of
from bonsma_hpc.receiver.screening import Examples
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.settings.schema import Precision
from bonsma_hpc.training import backend
from bonsma_hpc.training.assessment import Alteration, assess
from bonsma_hpc.training.augmentation import Frames
from bonsma_hpc.training.backend import Tensor
from bonsma_hpc.training.batches import Batches, Labels, Part, Places
from bonsma_hpc.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from bonsma_hpc.training.checkpoint_1 import reordered
from bonsma_hpc.training.fine_tuning import load_origin
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.learner import MOST_STEPS_PER_CALL, Learner, State
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.fitted import Fitted, fit
from bonsma_hpc.trials.scoring import score
from bonsma_hpc.trials.trial import Recipe, Result, SavedModel, Score, Trial

_CHECKPOINT_SECONDS = 60
_CALL_SECONDS = 0.5
# Looking waits for the device, and a NaN in the weights stays there to be found.
_DIVERGENCE_CHECK_STEPS = 100
# Validation takes several batches in a call, for as long as that costs little memory.
_MOST_BATCHES_PER_CALL, _MOST_ACTIVATIONS_PER_CALL = 4, 2**25
_CALLS_PER_WAIT = 64


class Diverged(Exception):
    pass


class Interrupted(Exception):
    pass


@dataclass(frozen=True)
class Splits:
    train: Part
    validation: Part
    test: Part
    all_snrs: NDArray[np.float64] | None = None
    _latest: list[Batches] = field(default_factory=list)

    def batches(self, recipe: Recipe) -> Batches:
        if not (self._latest and self._latest[0].suits(recipe)):
            self._latest[:] = [Batches(self.train, recipe)]
        return self._latest[0]

    def without_kept_batches(self) -> "Splits":
        return replace(self, _latest=[])

    def snrs(self, part: Part) -> NDArray[np.float64] | None:
        return None if self.all_snrs is None else self.all_snrs[part.rows]

    def balanced(self) -> "Splits":
        parts = (self.train, self.validation, self.test)
        train, validation, test = (replace(part, is_balanced=True) for part in parts)
        return replace(self, train=train, validation=validation, test=test)


@dataclass(frozen=True)
class Surroundings:
    """What a training has around it. Only the last two change its result, by their rounding."""

    layout: Layout | None = None
    checkpoint_steps: int = 0
    on_step: Callable[[int, bool], None] = lambda step, saved: None
    should_pause: Callable[[], bool] = lambda: False
    xla: bool = False
    has_bfloat16: bool = True

    def precision_for(self, recipe: Recipe) -> Precision:
        return recipe.precision if self.has_bfloat16 else "float32"


class TrainingLoop:
    def __init__(self, trial: Trial, splits: Splits, surroundings: Surroundings) -> None:
        self._began = time.monotonic()
        self._cpu_began = time.process_time()
        self._trial = trial
        self._recipe = trial.recipe.for_size(trial.network.parameters)
        self._splits = splits = splits.balanced() if trial.recipe.balance_classes else splits
        self._around = surroundings
        precision = surroundings.precision_for(trial.recipe)
        model = FusedModel(trial.network, self._recipe.model_copy(update={"precision": precision}))
        layout = surroundings.layout
        if layout and trial.recipe.origin:  # A dry run has no folder, and times fresh weights.
            load_origin(layout.origin, trial.recipe.origin, model)
        self._learner = Learner(model, self._recipe, splits.batches(self._recipe), surroundings.xla)
        self._checkpoint_path = path = layout.checkpoint(trial.key) if layout else None
        migrate = partial(reordered, model=model, network=trial.network, recipe=self._recipe)
        saved = load_checkpoint(path, migrate) if path else None
        initial = self._learner.initial_state()
        start = saved or Checkpoint(0, initial, -1.0, initial)
        self._step, self._state, self._best_accuracy, self._best_state = start
        self._saved_at = self._began
        self._result = Result(lacked_bfloat16=precision != trial.recipe.precision)

    def run(self) -> Result:
        """Raises Interrupted, after saving a checkpoint, if asked to pause."""
        try:
            self._take_steps()
            # The best may date from before a checkpoint, which keeps only its accuracy.
            self._result.validation = self._result.validation or self._score(self._best_state)
            if self._recipe.final and self._around.layout:
                self._keep_and_test(self._around.layout)
            self._result.validation_accuracy = self._best_accuracy
        except Diverged as error:
            # If the device is at fault, the next attempt must not inherit what it computed.
            if self._checkpoint_path:
                self._checkpoint_path.unlink(missing_ok=True)
            self._result.diverged = f"{error} by step {self._step}"
        self._result.seconds = time.monotonic() - self._began
        self._result.cpu_seconds = time.process_time() - self._cpu_began
        return self._result

    def _take_steps(self) -> None:
        recipe, result = self._recipe, self._result
        timed_from = None
        if recipe.origin and not self._step:  # It may be that no step improves on it.
            self._validate()
        while self._step < recipe.steps:
            count = self._steps_until_next_duty()
            self._state = self._learner.advance(self._state, self._step, count)
            self._step += count
            if _is_multiple(self._step, _DIVERGENCE_CHECK_STEPS) and not self._is_finite():
                raise Diverged("the weights were not finite")
            if self._step == recipe.steps:
                ops.convert_to_numpy(self._state.weights)  # The device may still be at work.
            elif _is_multiple(self._step, recipe.validate_every):
                self._validate()
            elapsed = time.monotonic() - self._began
            if timed_from:
                result.step_seconds = (elapsed - result.setup_seconds) / (self._step - timed_from)
            else:
                timed_from, result.setup_seconds = self._step, elapsed
            if self._step < recipe.steps:
                self._between_steps()
            else:
                self._validate()
                result.setup_seconds += time.monotonic() - self._began - elapsed

    def _steps_until_next_duty(self) -> int:
        recipe, around = self._recipe, self._around
        intervals = (
            recipe.steps,
            recipe.validate_every,
            around.checkpoint_steps,
            _DIVERGENCE_CHECK_STEPS,
        )
        waits = (interval - self._step % interval for interval in intervals if interval)
        # How steps are grouped into calls changes no result, and short calls keep us responsive.
        step_seconds = self._result.step_seconds or _CALL_SECONDS
        return min(math.ceil(_CALL_SECONDS / step_seconds), MOST_STEPS_PER_CALL, *waits)

    def _is_finite(self) -> bool:
        return bool(ops.all(ops.isfinite(self._state.weights)))

    def _between_steps(self) -> None:
        pausing = self._around.should_pause()
        due = (
            pausing
            or _is_multiple(self._step, self._around.checkpoint_steps)
            or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS
        )
        path = self._checkpoint_path if due and self._is_finite() else None
        if path:
            checkpoint = Checkpoint(self._step, self._state, self._best_accuracy, self._best_state)
            save_checkpoint(path, checkpoint)
            self._saved_at = time.monotonic()
        self._around.on_step(self._step, path is not None)
        if pausing:
            raise Interrupted

    def _validate(self) -> None:
        found = self._score(self._state)
        if found.accuracy >= self._best_accuracy:
            self._best_accuracy, self._best_state = found.accuracy, self._state
            self._result.validation = found

    def _score(self, state: State) -> Score:
        part = self._splits.validation.at_most(self._recipe.max_validation_frames)
        return score(part.marks(self._predict(partial(self._learner.logits, state), part)))

    def _predict(
        self, classify: Callable[[Frames], Tensor], part: Part, alter: Alteration | None = None
    ) -> Labels:
        batches = self._outputs(classify, part, alter)
        return np.concatenate([outputs.argmax(axis=1) for outputs in batches], dtype=np.int32)

    def _outputs(
        self, classify: Callable[[Frames], Tensor], part: Part, alter: Alteration | None = None
    ) -> Iterator[NDArray[np.float32]]:
        size = self._recipe.batch_size
        room = _MOST_ACTIVATIONS_PER_CALL // (size * self._trial.network.activations)
        size *= min(max(room, 1), _MOST_BATCHES_PER_CALL)
        for first in range(0, len(part), size * _CALLS_PER_WAIT):
            pending = []
            for start in range(first, len(part), size)[:_CALLS_PER_WAIT]:
                # Always a full batch, so that the function is compiled once.
                frames = part.frames(np.arange(start, start + size) % len(part))
                pending.append(classify(alter(frames) if alter else frames))
                self._around.on_step(self._step, False)
            outputs = ops.convert_to_numpy(ops.concatenate(pending))[: len(part) - first]
            if not np.isfinite(outputs).all():
                raise Diverged("the outputs were not finite")
            yield outputs

    def _keep_and_test(self, layout: Layout) -> None:
        """Score the very file that the user gets."""
        network = self._trial.network
        self._learner.load_into_model(self._best_state)
        plain = plain_model(network, self._recipe)
        copy_weights(self._learner.model, plain)
        # A name for each attempt: a trainer given up for lost may still finish its own.
        path = layout.checkpoints / f"{self._trial.key}-{secrets.token_hex(4)}.keras"
        with replacing(path) as unfinished:
            plain.save(unfinished)
            self._fit(plain).store_in(unfinished)
        kept = keras.saving.load_model(path)
        test, classes = self._splits.test, network.footprints[-1].shape.channels
        predict = partial(self._predict, _classifier(kept))
        assessment = assess(predict, test, self._splits.snrs(test), classes)
        self._result.assessment = assessment
        assert assessment.overall
        self._result.test_accuracy = assessment.overall.accuracy
        file = str(path.relative_to(layout.root))
        self._result.model = SavedModel(file=file, sha256=sha256_of(path))

    def _fit(self, model: keras.Model) -> Fitted:
        splits, classify = self._splits, _classifier(model)

        def probabilities(places: Places) -> NDArray[np.float32]:
            part = replace(splits.validation, rows=splits.validation.rows[places])
            return np.concatenate(list(self._outputs(classify, part)))

        training, validation = (
            Examples(
                part.frames, part.labels(), splits.snrs(part), part.marks(part.labels()).recordings
            )
            for part in (splits.train, splits.validation)
        )
        tick = partial(self._around.on_step, self._step, False)
        return fit(probabilities, training, validation, self._trial.network.frame_length, tick)


def _classifier(model: keras.Model) -> Callable[[Frames], Tensor]:
    """`predict_on_batch` would wait for each batch, and turn XLA on wherever there is a GPU."""
    return backend.compiled(lambda frames: model(frames, training=False))


def _is_multiple(step: int, interval: int) -> bool:
    return interval > 0 and step % interval == 0
