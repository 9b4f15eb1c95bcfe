"""SaMuNet: a genetic algorithm on accuracy alone, which learns which mutations pay."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from bonsma_hpc.algorithms.evolution import (
    Child,
    GeneticAlgorithm,
    Individual,
    Judge,
    by_accuracy,
    lowest,
)
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.spaces.samunet import MUTATIONS, Mutation, SamunetSpace, UnitGenome
from bonsma_hpc.spaces.space import between

_LEARNING_PERIOD = 5
# Added to every success rate, so that no mutation is shut out for good.
_FLOOR = 0.05


class Roulette:
    """The three mutations' probabilities, and their record since those were last set."""

    def __init__(self) -> None:
        self.probabilities = dict.fromkeys(MUTATIONS, 1 / len(MUTATIONS))
        self._tried: Counter[str] = Counter()
        self._improved: Counter[str] = Counter()

    def spin(self, rng: Generator) -> Mutation:
        return MUTATIONS[rng.choice(len(MUTATIONS), p=list(self.probabilities.values()))]

    def record(self, mutation: str, improved: bool) -> None:
        self._tried[mutation] += 1
        self._improved[mutation] += improved

    def adapt(self) -> None:
        rates = {m: _FLOOR + self._improved[m] / max(1, self._tried[m]) for m in MUTATIONS}
        self.probabilities = {m: rate / sum(rates.values()) for m, rate in rates.items()}
        self._tried.clear()
        self._improved.clear()


class Samunet(GeneticAlgorithm[UnitGenome]):
    _space: SamunetSpace

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._roulette = Roulette()

    def _judge(self, group: Sequence[Scored]) -> Judge:
        return lowest([by_accuracy(scored) for scored in group])

    def _learn(
        self, children: Sequence[Child[UnitGenome]], scores: Sequence[Scored], generation: int
    ) -> None:
        for child, scored in zip(children, scores, strict=True):
            if child.mutation:
                self._roulette.record(child.mutation, scored.accuracy > child.parent.accuracy)
        if generation % _LEARNING_PERIOD == 0:
            self._roulette.adapt()

    def _mutate(self, child: Child[UnitGenome], rng: Generator) -> Child[UnitGenome]:
        mutation = self._roulette.spin(rng)
        for _ in range(self._settings.trials):
            mutant = self._space.try_mutation(child.genome, mutation, rng)
            if mutant and self._limit.admits(mutant):
                return Child(mutant, child.parent, mutation)
        return child

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        """The semi-complete binary competition."""
        elites = between(1, self._settings.population // 2, rng)
        return self._elites_then_tournaments(everyone, elites, rng)

    def _heritage(self, individual: Individual[UnitGenome]) -> dict[str, Any]:
        return {"genome": individual.genome, "mutation_probabilities": self._roulette.probabilities}
