"""Times our trainer, in a process of its own."""

import gc
import os
import threading
from contextlib import suppress
from dataclasses import replace

import keras

from benchmarks.speed.timing import (
    SAMPLED_STEPS,
    Timing,
    cpu_seconds,
    from_marks,
    timed,
    validation_count,
)
from bonsma_hpc.training import backend
from bonsma_hpc.training.batches import Part
from bonsma_hpc.training.loop import Interrupted, Splits, Surroundings, TrainingLoop
from bonsma_hpc.training.trainer import Trainer
from bonsma_hpc.trials.messages import Launch
from bonsma_hpc.trials.trial import Trial


class OurEngine:
    def __init__(self, train: Part, validation: Part) -> None:
        self._splits = Splits(train, validation, validation)
        launch = Launch(
            parent=os.getppid(),
            gpu=None,
            memory_share=1.0,
            threads=1,
            source=None,
            run_folder=None,
            checkpoint_steps=0,
        )
        Trainer(launch, lambda report: None, threading.Event()).warm_up()

    def sample(self, trial: Trial) -> Timing:
        """Only the start, but of the real recipe: the trainer may choose its ways by the length."""
        stop = SAMPLED_STEPS * min(2, validation_count(trial.recipe))
        recipe = trial.recipe.model_copy(update={"validate_every": SAMPLED_STEPS})
        # Without the batches kept from other trainings: they serve only the first steps.
        unused = Splits(self._splits.train, self._splits.validation, self._splits.test)
        return self._train(Trial(trial.network, recipe, trial.stage), unused, stop)

    def whole(self, trial: Trial) -> Timing:
        return self._train(trial, self._splits, trial.recipe.steps)

    def matrix_product_gflops(self) -> float:
        size = 2048
        matrix = keras.random.normal((size, size), seed=0)
        product = backend.compiled(lambda matrix: keras.ops.sum(keras.ops.matmul(matrix, matrix)))
        return 2 * size**3 / min(timed(lambda: float(product(matrix))) for _ in range(4)) / 1e9

    def _train(self, trial: Trial, splits: Splits, stop: int) -> Timing:
        began, marks, accuracy = cpu_seconds(), dict[int, float](), None

        def mark(step: int, saved: bool) -> None:
            marks[step] = cpu_seconds() - began

        around = Surroundings(on_step=mark, should_pause=lambda: stop in marks)
        with suppress(Interrupted):
            result = TrainingLoop(trial, splits, around).run()
            if result.diverged:
                raise RuntimeError(f"network {trial.network.id} diverged: {result.diverged}")
            accuracy = result.validation_accuracy
        mark(stop, False)
        # A trainer does this after each training.
        tidying = timed(keras.backend.clear_session, False) + timed(gc.collect)
        timing = from_marks(marks, trial.recipe.validate_every or stop)
        return replace(timing, setup=timing.setup + tidying, accuracy=accuracy)
