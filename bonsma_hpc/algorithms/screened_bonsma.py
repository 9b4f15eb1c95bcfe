"""BO-NSMA that breeds far more than it trains, and breeds ahead of its results.

A generation is one batch: those of many mutants and children that the surrogate chooses.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any, Generic

from numpy.random import Generator

from bonsma_hpc.algorithms.bonsma import Bonsma, Candidate
from bonsma_hpc.algorithms.evolution import Population, scores_of
from bonsma_hpc.algorithms.pareto import dominator_counts
from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Scored
from bonsma_hpc.algorithms.sharing import survivors
from bonsma_hpc.algorithms.surrogate import Surrogate
from bonsma_hpc.spaces.space import Genome

# Breeding must keep up with the workers, so a huge brood gets fewer proposals for each place.
_MOST_PROPOSALS = 1024
_PATIENCE = 4


@dataclass(frozen=True)
class Batch(Generic[Genome]):
    candidates: list[Candidate[Genome]]
    promoted: Population[Genome] = field(default_factory=list)
    """Only with successive halving."""


class ScreenedBonsma(Bonsma[Genome]):
    _novelty_trials = 10

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._surrogate = Surrogate(self._settings)
        self._ahead: deque[Batch[Genome]] = deque()

    @property
    def _per_place(self) -> int:
        return max(1, min(self._settings.screening, _MOST_PROPOSALS // self._brood))

    def _first_population(self) -> Asking[Population[Genome]]:
        founders = yield from super()._first_population()
        self._surrogate.learn(scores_of(founders))
        return founders

    def _expand(self, generation: int) -> Asking[Population[Genome]]:
        # The first results teach the most, so the lag builds up gradually.
        lag = min(self._settings.lag, generation - 1, self._settings.generations - generation)
        while len(self._ahead) <= lag:
            self._ahead.append(self._next_batch(generation + len(self._ahead)))
        return self._population + (yield from self._evaluate(self._ahead.popleft(), generation))

    def _evaluate(self, batch: Batch[Genome], generation: int) -> Asking[Population[Genome]]:
        ahead = tuple(map(self._request, self._ahead))
        scores: list[Scored] = yield replace(self._request(batch), ahead=ahead)
        self._surrogate.learn(own := scores[len(batch.promoted) :])
        promoted = [replace(i, scored=s) for i, s in zip(batch.promoted, scores, strict=False)]
        return promoted + self._with_rates(batch.candidates, own, generation)

    def _request(self, batch: Batch[Genome]) -> Evaluate:
        return Evaluate([self._network(genome) for _, genome in batch.candidates])

    def _next_batch(self, generation: int) -> Batch[Genome]:
        parents = self._population
        return Batch(self._candidates(parents, self._dominators(parents), generation))

    def _candidates(
        self, parents: Population[Genome], dominators: Sequence[int], generation: int
    ) -> list[Candidate[Genome]]:
        """Up to half of the proposals are local search's mutants of the front; others, children."""
        rng, wanted = self._rng(generation, 0, "local search"), self._per_place * self._brood
        turns = self._settings.local_search_mutants * self._per_place
        front = rng.permutation([at for at, count in enumerate(dominators) if count == 0]).tolist()
        originals = [(parents[at], parents[at].genome) for at in front]
        proposals = self._mutants(originals, min(turns * len(front), wanted // 2), rng)
        proposals += self.conceive(parents, dominators, wanted - len(proposals), generation)
        chosen = self._most_promising(self._made_novel(proposals, rng), rng)
        if self._per_place > 1 and turns:
            # A second step of local search, which the surrogate alone judges.
            refined = self._made_novel(chosen + self._mutants(chosen, wanted, rng), rng)
            chosen = self._most_promising(refined, rng)
        self._asked.update(self._network(genome).id for _, genome in chosen)
        return chosen

    def _mutants(
        self, originals: Sequence[Candidate[Genome]], count: int, rng: Generator
    ) -> list[Candidate[Genome]]:
        turns = islice(cycle(originals), count)
        return [(parent, self._limit.mutate(genome, rng)) for parent, genome in turns]

    def _made_novel(
        self, proposals: Sequence[Candidate[Genome]], rng: Generator
    ) -> list[Candidate[Genome]]:
        """A network that was trained before would teach nothing, so it mutates until it is new."""
        novel: list[Candidate[Genome]] = []
        taken, failures = set(self._asked), 0
        for place, (parent, genome) in enumerate(proposals):
            # Under a tight cap the new ones run out, and each failure is slow.
            if place >= self._brood and failures >= _PATIENCE:
                break
            for _ in range(self._settings.trials):
                if (name := self._network(genome).id) not in taken:
                    break
                genome = self._limit.mutate(genome, rng)
            failures += name in taken
            taken.add(name)
            novel.append((parent, genome))
        return novel

    def _most_promising(
        self, proposals: list[Candidate[Genome]], rng: Generator
    ) -> list[Candidate[Genome]]:
        by_network = {self._network(genome): (parent, genome) for parent, genome in proposals}
        new = [network for network in by_network if network.id not in self._asked]
        if self._per_place == 1 or not new:
            return proposals[: self._brood]
        in_hand = [self._network(genome) for each in self._ahead for _, genome in each.candidates]
        return [
            by_network[new[at]] for at in self._surrogate.choose(new, self._brood, in_hand, rng)
        ]

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        """The useful first, and of those the least dominated: by sharing among equals."""
        floor = self._settings.useful_share * max(scored.accuracy for scored in everyone)
        dominators = dominator_counts(everyone, self._settings.objective)
        tiers = [
            count + len(everyone) * (scored.accuracy < floor)
            for scored, count in zip(everyone, dominators, strict=True)
        ]
        return survivors(everyone, self._settings, tiers)
