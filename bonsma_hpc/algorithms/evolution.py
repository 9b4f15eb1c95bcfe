"""What every built-in algorithm shares: the loop over generations, and the mating of parents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, Generic

from numpy.random import Generator

from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Generation, Scored, Search
from bonsma_hpc.algorithms.sharing import survivors
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.algorithms.termination import LAST_GENERATION, hausdorff_distance
from bonsma_hpc.keys import generator_for
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome, Space

Judge = Callable[[int, int], int]
"""Given the places of two contestants, returns the winner's."""


@dataclass(frozen=True)
class Individual(Generic[Genome]):
    genome: Genome
    scored: Scored
    crossover_rate: float = 0
    """Only BO-NSMA's individuals have rates of their own."""
    mutation_rate: float = 0


Population = list[Individual[Genome]]


class Evolution(ABC, Generic[Genome]):
    # Only a space that is nearly used up needs more, and there a repeat is the honest outcome.
    _novelty_trials: ClassVar[int] = 10

    def __init__(
        self,
        space: Space[Genome],
        settings: SearchSettings,
        seed: int,
        known: Sequence[Genome] = (),
    ) -> None:
        """The `known` genomes take the first places of the first population."""
        self._space = space
        self._settings = settings
        self._seed = seed
        self._limit = SizeLimit(space, settings)
        self._known = known
        self._brood = settings.offspring or settings.population
        self._asked: set[str] = set()
        self._population: Population[Genome] = []

    def run(self) -> Search:
        self._population = yield from self._first_population()
        yield self._announce(0, None)
        moves: list[float] = []
        while not (reason := self._stop_reason(previous := scores_of(self._population), moves)):
            generation = len(moves) + 1
            everyone = yield from self._expand(generation)
            places = self._survivors(scores_of(everyone), self._rng(generation, 0, "survive"))
            self._population = [everyone[place] for place in places]
            moves.append(hausdorff_distance(previous, scores_of(self._population), self._settings))
            yield self._announce(generation, moves[-1])
        return reason

    def _first_population(self) -> Asking[Population[Genome]]:
        return self._train(self._newcomers(self._settings.population, 0, self._known))

    @abstractmethod
    def _expand(self, generation: int) -> Asking[Population[Genome]]:
        """The population and its offspring, among whom the survivors are chosen."""

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        return survivors(everyone, self._settings)

    def _stop_reason(self, population: Sequence[Scored], moves: Sequence[float]) -> str | None:
        return LAST_GENERATION if len(moves) >= self._settings.generations else None

    def _announce(self, number: int, move: float | None) -> Generation:
        heritage = [self._heritage(individual) for individual in self._population]
        return Generation(number, scores_of(self._population), heritage, move)

    def _heritage(self, individual: Individual[Genome]) -> dict[str, Any]:
        return {"genome": individual.genome}

    def _newcomers(self, count: int, generation: int, known: Sequence[Genome] = ()) -> list[Genome]:
        genomes = [genome for genome in known if self._claim(genome)]
        for place in range(len(genomes), count):
            rng = self._rng(generation, place, "draw")
            for _ in range(self._novelty_trials):
                if self._claim(genome := self._limit.draw(rng)):
                    break
            genomes.append(genome)
        return genomes

    def _claim(self, genome: Genome) -> bool:
        """Whether its network is new to this search. From now on it is not."""
        name = self._network(genome).id
        is_new = name not in self._asked
        self._asked.add(name)
        return is_new

    def _couples(
        self, population: Population[Genome], judge: Judge, size: int, wanted: int, generation: int
    ) -> Iterator[tuple[Individual[Genome], Individual[Genome], Generator]]:
        """Parents for `wanted` children, by tournaments of that size, and each pair's generator."""
        for place in range(0, wanted, 2):
            rng = self._rng(generation, place, "mate")
            first, second = select_parents(len(population), judge, size, rng)
            yield population[first], population[second], rng

    def _train(self, genomes: Sequence[Genome]) -> Asking[Population[Genome]]:
        scores: list[Scored] = yield Evaluate([self._network(genome) for genome in genomes])
        return [Individual(*pair) for pair in zip(genomes, scores, strict=True)]

    def _network(self, genome: Genome) -> Network:
        allow_interruption()
        return self._space.network(genome)

    def _rng(self, generation: int, place: int, purpose: str | int) -> Generator:
        return generator_for(self._seed, generation, place, purpose)


class RandomSearch(Evolution[Genome]):
    """The control. Its survivors guide nothing; they are BO-NSMA's, so that the curves compare."""

    def _expand(self, generation: int) -> Asking[Population[Genome]]:
        offspring = yield from self._train(self._newcomers(self._brood, generation))
        return self._population + offspring


@dataclass(frozen=True)
class Child(Generic[Genome]):
    genome: Genome
    parent: Scored
    mutation: str | None = None
    """The last that changed it."""


class GeneticAlgorithm(Evolution[Genome]):
    """The rivals: binary tournaments and fixed rates. A child that is not new mutates again."""

    crossover_probability: ClassVar[float] = 0.9
    mutation_probability: ClassVar[float] = 0.2

    @abstractmethod
    def _judge(self, group: Sequence[Scored]) -> Judge: ...

    def _expand(self, generation: int) -> Asking[Population[Genome]]:
        population, judge = self._population, self._judge(scores_of(self._population))
        children: list[Child[Genome]] = []
        for first, second, rng in self._couples(population, judge, 2, self._brood, generation):
            pair = first.genome, second.genome
            if rng.random() < self.crossover_probability:
                pair = self._limit.mate(pair, rng)
            born = Child(pair[0], first.scored), Child(pair[1], second.scored)
            children += [self._vary(child, rng) for child in born[: self._brood - len(children)]]
        offspring = yield from self._train([child.genome for child in children])
        self._learn(children, scores_of(offspring), generation)
        return population + offspring

    def _learn(
        self, children: Sequence[Child[Genome]], scores: Sequence[Scored], generation: int
    ) -> None:
        """For an algorithm that adapts to how the children did."""

    def _vary(self, child: Child[Genome], rng: Generator) -> Child[Genome]:
        if rng.random() < self.mutation_probability:
            child = self._mutate(child, rng)
        for _ in range(self._novelty_trials):
            if self._claim(child.genome):
                break
            child = self._mutate(child, rng)
        return child

    def _mutate(self, child: Child[Genome], rng: Generator) -> Child[Genome]:
        return replace(child, genome=self._limit.mutate(child.genome, rng))

    def _elites_then_tournaments(
        self, everyone: Sequence[Scored], elites: int, rng: Generator
    ) -> list[int]:
        ranked = sorted(range(len(everyone)), key=lambda at: by_accuracy(everyone[at]))
        kept, left, judge = ranked[:elites], ranked[elites:], self._judge(everyone)
        while len(kept) < self._settings.population:
            sound = [place for place in left if not everyone[place].diverged]
            kept.append(tournament(sound or left, judge, 2, rng))
            left.remove(kept[-1])
        return kept


def tournament(entrants: Sequence[int], judge: Judge, size: int, rng: Generator) -> int:
    """Among distinct entrants. They come in random order, which breaks ties."""
    contestants: list[int] = rng.permutation(entrants)[:size].tolist()
    return reduce(judge, contestants)


def select_parents(population: int, judge: Judge, size: int, rng: Generator) -> tuple[int, int]:
    """The places of two distinct tournament winners."""
    first = tournament(range(population), judge, size, rng)
    return first, tournament([at for at in range(population) if at != first], judge, size, rng)


def lowest(ranks: Sequence[Any]) -> Judge:
    return lambda one, other: min(one, other, key=lambda at: ranks[at])


def by_accuracy(scored: Scored) -> tuple[bool, float]:
    """A sort key, best first."""
    return scored.diverged, scored.error


def scores_of(individuals: Population[Genome]) -> list[Scored]:
    return [individual.scored for individual in individuals]
