"""Times PyTorch, in a process of its own."""

import warnings
from dataclasses import replace

import torch
import torch._inductor.config

from benchmarks.speed.timing import SAMPLED_STEPS, Timing, cpu_seconds, timed, validation_count
from benchmarks.speed.torch_training import Batch, TorchTraining
from bonsma_hpc.training.batches import Part
from bonsma_hpc.trials.trial import Trial


class TorchEngine:
    def __init__(self, train: Part, validation: Part, compiled: bool, warm_up: Trial) -> None:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        # The C++ compiler then runs as a child that is waited for, and its time can be counted.
        torch._inductor.config.compile_threads = 1
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit
        warnings.filterwarnings("ignore", ".*code generation for complex operators")
        self._parts, self._compiled = (train, validation), compiled
        self._kept: list[Batch] = []
        # Imports, the probing of the processor and the C++ headers are paid once in a search.
        training = TorchTraining(warm_up, train, validation.at_most(1), compiled, [])
        training.advance(2)
        training.validate()

    def sample(self, trial: Trial) -> Timing:
        training, timing = self._start(trial, SAMPLED_STEPS, [])
        eager = timed(training.validate)
        validations = [(0.0, eager)]
        # Compiling the validation takes about half as long as the step, and cannot pay below this.
        if self._compiled and eager * validation_count(trial.recipe) > timing.setup / 4:
            first, later = (timed(training.validate, True) for _ in range(2))
            validations.append((first - later, later))
        return replace(timing, validations=validations)

    def whole(self, trial: Trial, compiles_validation: bool = False) -> Timing:
        recipe = trial.recipe
        steps = min(recipe.validate_every or recipe.steps, recipe.steps)
        training, timing = self._start(trial, steps, self._kept)
        began = cpu_seconds()
        accuracy = training.run(compiles_validation)
        rest = cpu_seconds() - began - (recipe.steps - steps) * timing.step
        validations = [(0.0, rest / validation_count(recipe))]
        return replace(timing, validations=validations, accuracy=accuracy)

    def _start(self, trial: Trial, steps: int, kept: list[Batch]) -> tuple[TorchTraining, Timing]:
        began = cpu_seconds()
        training = TorchTraining(trial, *self._parts, self._compiled, kept)
        training.advance(1)
        first = cpu_seconds() - began
        step = timed(training.advance, steps - 1) / (steps - 1)
        return training, Timing(first - step, step, [])
