"""BO-NSMA, the paper's Algorithm 3."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from bonsma_hpc.algorithms.dominance import dominator_counts
from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Generation, Scored, Search
from bonsma_hpc.algorithms.rates import adapt_crossover_rate, adapt_mutation_rate
from bonsma_hpc.algorithms.sharing import survivors
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.algorithms.termination import hausdorff_distance, stop_reason
from bonsma_hpc.keys import generator_for
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome, Space


@dataclass(frozen=True)
class Individual(Generic[Genome]):
    genome: Genome
    scored: Scored
    crossover_rate: float
    mutation_rate: float


class Bonsma(Generic[Genome]):
    def __init__(self, space: Space[Genome], settings: SearchSettings, seed: int) -> None:
        self._space = space
        self._settings = settings
        self._seed = seed
        self._limit = SizeLimit(space, settings)

    def run(self) -> Search:
        settings = self._settings
        population = yield from self.initialise()
        yield announce(0, population, None)
        moves: list[float] = []
        while not (reason := stop_reason(scores_of(population), moves, settings)):
            generation = len(moves) + 1
            offspring = yield from self.breed(population, generation)
            everyone = yield from self.search_locally(population + offspring, generation)
            previous = scores_of(population)
            population = [everyone[at] for at in survivors(scores_of(everyone), settings)]
            moves.append(hausdorff_distance(previous, scores_of(population), settings))
            yield announce(generation, population, moves[-1])
        return reason

    def initialise(self) -> Asking[list[Individual[Genome]]]:
        places = range(self._settings.population)
        genomes = [self._limit.draw(self._rng(0, place, "draw")) for place in places]
        scores = yield from self._evaluate(genomes)
        return [self.found(genomes[at], scores[at], self._rng(0, at, "rate")) for at in places]

    def breed(
        self, population: Sequence[Individual[Genome]], generation: int
    ) -> Asking[list[Individual[Genome]]]:
        wanted = self._settings.offspring or self._settings.population
        children = self.conceive(population, self._dominators(population), wanted, generation)
        scores = yield from self._evaluate([genome for _, genome in children])
        return [
            self.inherit(parent, genome, scored, self._rng(generation, place, "rate"))
            for place, ((parent, genome), scored) in enumerate(zip(children, scores, strict=True))
        ]

    def conceive(
        self,
        population: Sequence[Individual[Genome]],
        dominators: Sequence[int],
        wanted: int,
        generation: int,
    ) -> list[tuple[Individual[Genome], Genome]]:
        """Each child's genome, with the parent whose rates it will inherit."""
        children: list[tuple[Individual[Genome], Genome]] = []
        while len(children) < wanted:
            rng = self._rng(generation, len(children), "mate")
            places = select_parents(dominators, self._settings.tournament_size, rng)
            first, second = (population[place] for place in places)
            children += zip((first, second), self.mate(first, second, rng), strict=True)
        return children[:wanted]

    def found(self, genome: Genome, scored: Scored, rng: np.random.Generator) -> Individual[Genome]:
        """An individual without parents."""
        fixed = self._settings.crossover_rate
        mutation_rate = rng.uniform(*self._settings.mutation_rate_range)
        return Individual(genome, scored, 1.0 if fixed is None else fixed, mutation_rate)

    def inherit(
        self, parent: Individual[Genome], genome: Genome, scored: Scored, rng: np.random.Generator
    ) -> Individual[Genome]:
        memory, speed = self._settings.crossover_rate_memory, self._settings.mutation_rate_speed
        crossover_rate = self._settings.crossover_rate
        if crossover_rate is None:
            crossover_rate = adapt_crossover_rate(parent.crossover_rate, scored.accuracy, memory)
        mutation_rate = adapt_mutation_rate(parent.mutation_rate, rng.standard_normal(), speed)
        return Individual(genome, scored, crossover_rate, mutation_rate)

    def mate(
        self, first: Individual[Genome], second: Individual[Genome], rng: np.random.Generator
    ) -> list[Genome]:
        """Two children. An oversized one is redrawn, and in the end replaced by its parent."""
        crossing = rng.random() < (first.crossover_rate + second.crossover_rate) / 2
        parents = first, second
        mutating = [not crossing or rng.random() < parent.mutation_rate for parent in parents]
        children: dict[int, Genome] = {}
        for _ in range(self._settings.trials):
            pair = first.genome, second.genome
            if crossing:
                pair = self._space.cross(*pair, self._settings.swap_probability, rng)
            for side, genome in enumerate(pair):
                child = self._space.mutate(genome, rng) if mutating[side] else genome
                if side not in children and self._limit.admits(child):
                    children[side] = child
            if len(children) == len(parents):
                break
        return [children.get(side, parent.genome) for side, parent in enumerate(parents)]

    def search_locally(
        self, everyone: Sequence[Individual[Genome]], generation: int
    ) -> Asking[list[Individual[Genome]]]:
        """Try mutants of the best and the worst, and keep those that improve on them."""
        dominators = self._dominators(everyone)
        extremes = 0, max(dominators)
        mutants = [
            (place, self._limit.mutate(individual.genome, self._rng(generation, place, run)))
            for place, individual in enumerate(everyone)
            if dominators[place] in extremes
            for run in range(self._settings.local_search_mutants)
        ]
        scores = yield from self._evaluate([genome for _, genome in mutants])
        improved = list(everyone)
        # The best comes last, so it wins where several mutants of one individual qualify.
        for (place, genome), scored in sorted(
            zip(mutants, scores, strict=True),
            key=lambda tried: (tried[1].accuracy, -tried[1].size(self._settings.objective)),
        ):
            if improves(scored, everyone[place].scored, self._settings):
                improved[place] = replace(everyone[place], genome=genome, scored=scored)
        return improved

    def _evaluate(self, genomes: Sequence[Genome]) -> Asking[list[Scored]]:
        scores: list[Scored] = yield Evaluate([self._space.network(genome) for genome in genomes])
        return scores

    def _dominators(self, individuals: Sequence[Individual[Genome]]) -> list[int]:
        return dominator_counts(scores_of(individuals), self._settings.objective)

    def _rng(self, generation: int, place: int, purpose: str | int) -> np.random.Generator:
        return generator_for(self._seed, generation, place, purpose)


def select_parents(
    dominators: Sequence[int], tournament_size: int, rng: np.random.Generator
) -> tuple[int, int]:
    """Two distinct tournament winners. Contestants come in random order, which breaks ties."""

    def tournament(entrants: list[int]) -> int:
        contestants = rng.permutation(entrants)[:tournament_size]
        return int(min(contestants, key=lambda place: dominators[place]))

    places = list(range(len(dominators)))
    first = tournament(places)
    return first, tournament([place for place in places if place != first])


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


def scores_of(individuals: Sequence[Individual[Genome]]) -> list[Scored]:
    return [individual.scored for individual in individuals]


def announce(
    number: int, population: Sequence[Individual[Genome]], move: float | None
) -> Generation:
    heritage = [
        {"genome": i.genome, "crossover_rate": i.crossover_rate, "mutation_rate": i.mutation_rate}
        for i in population
    ]
    return Generation(number, scores_of(population), heritage, move)
