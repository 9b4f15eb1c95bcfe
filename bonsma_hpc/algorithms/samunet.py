"""SaMuNet: a genetic algorithm on accuracy alone, which learns which mutations pay."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from bonsma_hpc.algorithms.evolution import Child, GeneticAlgorithm, Judge, Member, by_accuracy
from bonsma_hpc.algorithms.protocol import Asking, Scored
from bonsma_hpc.settings.schema import SearchSettings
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
    crossover_probability = 0.9
    mutation_probability = 0.2
    _space: SamunetSpace

    def __init__(self, space: SamunetSpace, settings: SearchSettings, seed: int) -> None:
        super().__init__(space, settings, seed)
        self._roulette = Roulette()

    def _judge(self, group: Sequence[Scored]) -> Judge:
        return lambda one, other: min(one, other, key=lambda at: by_accuracy(group[at]))

    def _offspring(
        self, population: Sequence[Member[UnitGenome]], generation: int
    ) -> Asking[list[Member[UnitGenome]]]:
        children = self._conceive(population, generation)
        trained = yield from self._train([child.genome for child in children])
        for child, member in zip(children, trained, strict=True):
            if child.mutation:
                self._roulette.record(
                    child.mutation, member.scored.accuracy > child.parent.accuracy
                )
        if generation % _LEARNING_PERIOD == 0:
            self._roulette.adapt()
        return trained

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

    def _heritage(self, population: Sequence[Member[UnitGenome]]) -> list[dict[str, Any]]:
        shared = {"mutation_probabilities": self._roulette.probabilities}
        return [own | shared for own in super()._heritage(population)]
