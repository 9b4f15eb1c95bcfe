"""What BO-NSMA's rivals share: the loop over generations, and the parts of a genetic algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic

from numpy.random import Generator

from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Generation, Scored, Search
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.algorithms.termination import LAST_GENERATION, hausdorff_distance
from bonsma_hpc.keys import generator_for
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome, Space

# Only a space that is nearly used up needs more, and there a repeat is the honest outcome.
_NOVELTY_TRIALS = 10

Judge = Callable[[int, int], int]
"""Given the places of two contestants, returns the winner's."""


@dataclass(frozen=True)
class Member(Generic[Genome]):
    genome: Genome
    scored: Scored


@dataclass(frozen=True)
class Child(Generic[Genome]):
    genome: Genome
    parent: Scored
    mutation: str | None = None
    """The last that changed it."""


class Evolution(ABC, Generic[Genome]):
    """Runs to the generation limit. The other stopping rules are BO-NSMA's own."""

    def __init__(self, space: Space[Genome], settings: SearchSettings, seed: int) -> None:
        self._space = space
        self._settings = settings
        self._seed = seed
        self._limit = SizeLimit(space, settings)
        self._brood = settings.offspring or settings.population
        self._asked: set[str] = set()

    def run(self) -> Search:
        population = yield from self._train(self._newcomers(self._settings.population, 0))
        yield Generation(0, _scores_of(population), self._heritage(population))
        for number in range(1, self._settings.generations + 1):
            previous = _scores_of(population)
            everyone = population + (yield from self._offspring(population, number))
            places = self._survivors(_scores_of(everyone), self._rng(number, 0, "survive"))
            population = [everyone[place] for place in places]
            move = hausdorff_distance(previous, _scores_of(population), self._settings)
            yield Generation(number, _scores_of(population), self._heritage(population), move)
        return LAST_GENERATION

    @abstractmethod
    def _offspring(
        self, population: Sequence[Member[Genome]], generation: int
    ) -> Asking[list[Member[Genome]]]: ...

    @abstractmethod
    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]: ...

    def _heritage(self, population: Sequence[Member[Genome]]) -> list[dict[str, Any]]:
        return [{"genome": member.genome} for member in population]

    def _newcomers(self, count: int, generation: int) -> list[Genome]:
        """Keyed as BO-NSMA's are, so that on one space and seed both start alike."""
        genomes = []
        for place in range(count):
            rng = self._rng(generation, place, "draw")
            for _ in range(_NOVELTY_TRIALS):
                if self._claim(genome := self._limit.draw(rng)):
                    break
            genomes.append(genome)
        return genomes

    def _claim(self, genome: Genome) -> bool:
        """Whether its network is new to this search. From now on it is not."""
        name = self._space.network(genome).id
        is_new = name not in self._asked
        self._asked.add(name)
        return is_new

    def _train(self, genomes: Sequence[Genome]) -> Asking[list[Member[Genome]]]:
        scores: list[Scored] = yield Evaluate([self._space.network(genome) for genome in genomes])
        return [Member(*pair) for pair in zip(genomes, scores, strict=True)]

    def _rng(self, generation: int, place: int, purpose: str) -> Generator:
        return generator_for(self._seed, generation, place, purpose)


class GeneticAlgorithm(Evolution[Genome]):
    """Binary tournaments, crossover and mutation. A child that is not new mutates again."""

    crossover_probability: ClassVar[float]
    mutation_probability: ClassVar[float]

    @abstractmethod
    def _judge(self, group: Sequence[Scored]) -> Judge: ...

    def _offspring(
        self, population: Sequence[Member[Genome]], generation: int
    ) -> Asking[list[Member[Genome]]]:
        return self._train([child.genome for child in self._conceive(population, generation)])

    def _conceive(
        self, population: Sequence[Member[Genome]], generation: int
    ) -> list[Child[Genome]]:
        judge, places = self._judge(_scores_of(population)), range(len(population))
        children: list[Child[Genome]] = []
        while len(children) < self._brood:
            rng = self._rng(generation, len(children), "mate")
            first = tournament(places, judge, rng)
            second = tournament([place for place in places if place != first], judge, rng)
            pair = self._cross(population[first], population[second], rng)
            children += [self._vary(child, rng) for child in pair[: self._brood - len(children)]]
        return children

    def _cross(
        self, first: Member[Genome], second: Member[Genome], rng: Generator
    ) -> list[Child[Genome]]:
        """An oversized child is redrawn, and in the end replaced by its parent."""
        crossing = rng.random() < self.crossover_probability
        crossed: dict[int, Genome] = {}
        for _ in range(self._settings.trials if crossing else 0):
            pair = self._space.cross(
                first.genome, second.genome, self._settings.swap_probability, rng
            )
            crossed = {at: g for at, g in enumerate(pair) if self._limit.admits(g)} | crossed
            if len(crossed) == len(pair):
                break
        parents = enumerate((first, second))
        return [Child(crossed.get(at, parent.genome), parent.scored) for at, parent in parents]

    def _vary(self, child: Child[Genome], rng: Generator) -> Child[Genome]:
        if rng.random() < self.mutation_probability:
            child = self._mutate(child, rng)
        for _ in range(_NOVELTY_TRIALS):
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
            kept.append(tournament(sound or left, judge, rng))
            left.remove(kept[-1])
        return kept


def tournament(entrants: Sequence[int], judge: Judge, rng: Generator) -> int:
    """Between two distinct entrants. They come in random order, which breaks ties."""
    contestants: list[int] = rng.permutation(entrants)[:2].tolist()
    return judge(contestants[0], contestants[-1])


def by_accuracy(scored: Scored) -> tuple[bool, float]:
    """A sort key, best first."""
    return scored.diverged, scored.error


def _scores_of(members: Sequence[Member[Genome]]) -> list[Scored]:
    return [member.scored for member in members]
