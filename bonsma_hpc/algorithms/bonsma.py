"""BO-NSMA, the paper's Algorithm 3."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from bonsma_hpc.algorithms.evolution import Evolution, Individual, Population, lowest, scores_of
from bonsma_hpc.algorithms.pareto import dominator_counts
from bonsma_hpc.algorithms.protocol import Asking, Scored
from bonsma_hpc.algorithms.termination import stop_reason
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome

Candidate = tuple[Individual[Genome] | None, Genome]
"""The parent whose rates it will inherit, if it has one, and a genome that is yet to be trained."""


class Bonsma(Evolution[Genome]):
    _novelty_trials = 1

    def _first_population(self) -> Asking[Population[Genome]]:
        trained = yield from super()._first_population()
        return self._with_rates([(None, i.genome) for i in trained], scores_of(trained), 0)

    def _expand(self, generation: int) -> Asking[Population[Genome]]:
        offspring = yield from self.breed(self._population, generation)
        return (yield from self.search_locally(self._population + offspring, generation))

    def _stop_reason(self, population: Sequence[Scored], moves: Sequence[float]) -> str | None:
        return stop_reason(population, moves, self._settings)

    def _heritage(self, individual: Individual[Genome]) -> dict[str, Any]:
        return {name: value for name, value in vars(individual).items() if name != "scored"}

    def breed(self, population: Population[Genome], generation: int) -> Asking[Population[Genome]]:
        children = self.conceive(population, self._dominators(population), self._brood, generation)
        trained = yield from self._train([genome for _, genome in children])
        return self._with_rates(children, scores_of(trained), generation)

    def conceive(
        self, parents: Population[Genome], dominators: Sequence[int], wanted: int, generation: int
    ) -> list[Candidate[Genome]]:
        judge, size = lowest(dominators), self._settings.tournament_size
        children: list[Candidate[Genome]] = []
        for first, second, rng in self._couples(parents, judge, size, wanted, generation):
            children += zip((first, second), self.mate(first, second, rng), strict=True)
        return children[:wanted]

    def mate(
        self, first: Individual[Genome], second: Individual[Genome], rng: Generator
    ) -> tuple[Genome, Genome]:
        crossing = rng.random() < (first.crossover_rate + second.crossover_rate) / 2
        mutating = [not crossing or rng.random() < i.mutation_rate for i in (first, second)]
        return self._limit.mate((first.genome, second.genome), rng, crossing, mutating)

    def search_locally(
        self, everyone: Population[Genome], generation: int
    ) -> Asking[Population[Genome]]:
        """Try mutants of the best and the worst, and keep those that improve on them."""
        dominators = self._dominators(everyone)
        extremes = 0, max(dominators)
        mutants = [
            (place, self._limit.mutate(individual.genome, self._rng(generation, place, run)))
            for place, individual in enumerate(everyone)
            if dominators[place] in extremes
            for run in range(self._settings.local_search_mutants)
        ]
        trained = yield from self._train([genome for _, genome in mutants])
        improved = list(everyone)
        # The best comes last, so it wins where several mutants of one individual qualify.
        for (place, genome), scored in sorted(
            zip(mutants, scores_of(trained), strict=True),
            key=lambda tried: (tried[1].accuracy, -tried[1].size(self._settings.objective)),
        ):
            if improves(scored, everyone[place].scored, self._settings):
                improved[place] = replace(everyone[place], genome=genome, scored=scored)
        return improved

    def _with_rates(
        self, candidates: Sequence[Candidate[Genome]], scores: Sequence[Scored], generation: int
    ) -> Population[Genome]:
        settings, individuals = self._settings, []
        memory, speed = settings.crossover_rate_memory, settings.mutation_rate_speed
        for place, ((parent, genome), scored) in enumerate(zip(candidates, scores, strict=True)):
            rng = self._rng(generation, place, "rate")
            if parent:
                crossover = adapt_crossover_rate(parent.crossover_rate, scored.accuracy, memory)
                mutation = adapt_mutation_rate(parent.mutation_rate, rng.standard_normal(), speed)
            else:
                crossover, mutation = 1.0, rng.uniform(*settings.mutation_rate_range)
            if settings.crossover_rate is not None:
                crossover = settings.crossover_rate
            individuals.append(Individual(genome, scored, crossover, mutation))
        return individuals

    def _dominators(self, individuals: Population[Genome]) -> list[int]:
        return dominator_counts(scores_of(individuals), self._settings.objective)


def adapt_crossover_rate(parent_rate: float, child_accuracy: float, memory: float) -> float:
    """Equation 5, where `memory` is gamma."""
    return memory * parent_rate + (1 - memory) * child_accuracy


def adapt_mutation_rate(rate: float, normal_draw: float, speed: float) -> float:
    """Equation 6, where `speed` is tau; rearranged so that a rate of 0 divides nothing."""
    return rate / (rate + (1 - rate) * math.exp(-speed * normal_draw))


def improves(mutant: Scored, original: Scored, settings: SearchSettings) -> bool:
    """Local search's rule: more accurate and hardly larger, or smaller and hardly worse."""
    if mutant.diverged:
        return False
    size, original_size = mutant.size(settings.objective), original.size(settings.objective)
    if mutant.accuracy > original.accuracy:
        return size <= original_size * (1 + settings.local_search_growth)
    # Accuracies are ratios of counts, so a loss of exactly the allowance does occur.
    loss = round(original.accuracy - mutant.accuracy, 12)
    return size < original_size and loss <= settings.local_search_accuracy_loss
