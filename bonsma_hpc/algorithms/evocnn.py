"""EvoCNN: accuracy first, with a leaning to the smaller network where it is close."""

import math
from collections.abc import Sequence

from numpy.random import Generator

from bonsma_hpc.algorithms.evolution import GeneticAlgorithm, Judge, by_accuracy
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.spaces.space import Genome

_ACCURACY_SLACK, _PARAMETER_SLACK = 0.05, 100
_ONE_ELITE_IN = 5


class Evocnn(GeneticAlgorithm[Genome]):
    # Its space gives each pair of layers a chance of its own.
    crossover_probability = 1.0

    def _judge(self, group: Sequence[Scored]) -> Judge:
        return lambda one, other: one if wins(group[one], group[other]) else other

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        elites = math.ceil(self._settings.population / _ONE_ELITE_IN)
        return self._elites_then_tournaments(everyone, elites, rng)


def wins(one: Scored, other: Scored) -> bool:
    """The slack tournament: the more accurate wins, unless the other is close and smaller."""
    better, worse = sorted((one, other), key=by_accuracy)
    # Accuracies are ratios of counts, so a gap of exactly the slack does occur.
    close = not worse.diverged and round(better.accuracy - worse.accuracy, 12) <= _ACCURACY_SLACK
    smaller = worse.parameters < better.parameters - _PARAMETER_SLACK
    return one is (worse if close and smaller else better)
