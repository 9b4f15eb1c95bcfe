"""What an engine of `trainer_speed` reports, and how a whole training follows from it."""

import math
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from bonsma_hpc.trials.trial import Recipe

SAMPLED_STEPS = 150


@dataclass(frozen=True)
class Timing:
    """In seconds of CPU time."""

    setup: float
    step: float
    validations: list[tuple[float, float]]
    """For each way of validating, what it costs once and what it costs each time."""
    accuracy: float | None = None
    """Only of a training that ran whole."""

    def validation_seconds(self, recipe: Recipe) -> list[float]:
        return [once + each * validation_count(recipe) for once, each in self.validations]

    def seconds(self, recipe: Recipe) -> float:
        return self.setup + self.step * recipe.steps + min(self.validation_seconds(recipe))


def from_marks(marks: dict[int, float], validate_every: int) -> Timing:
    """`marks` has the time by which some steps were done, each with its validation if it has one.

    The last has one, and at least two marks come before the first validation.
    """
    spans = {b: (b - a, marks[b] - marks[a]) for a, b in pairwise(sorted(filter(None, marks)))}
    validating = [spans.pop(b) for b in list(spans) if b % validate_every == 0 or b == max(marks)]
    step = sum(seconds for _, seconds in spans.values()) / sum(n for n, _ in spans.values())
    first, *later = (seconds - steps * step for steps, seconds in validating)
    each, start = mean(later or [first]), min(filter(None, marks))
    return Timing(marks[start] - start * step, step, [(first - each, each)])


def validation_count(recipe: Recipe) -> int:
    return math.ceil(recipe.steps / (recipe.validate_every or recipe.steps))


def cpu_seconds() -> float:
    """Of all threads, and of the compilers that this process has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(function: Callable[..., object], *arguments: object) -> float:
    began = cpu_seconds()
    function(*arguments)
    return cpu_seconds() - began
