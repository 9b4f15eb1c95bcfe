"""BO-NSMA with successive halving: a short training for every candidate, a full one for the best.

The two budgets are its rungs. A generation is one batch: its candidates on the short rung, and
those that the generation before promoted on the full one. So the short trainings fill the workers
that the long ones leave idle.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bonsma_hpc.algorithms.bonsma import Bonsma, Candidate
from bonsma_hpc.algorithms.evolution import Population, scores_of
from bonsma_hpc.algorithms.pareto import dominator_counts
from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Scored, Search
from bonsma_hpc.algorithms.sharing import survivors
from bonsma_hpc.algorithms.surrogate import Surrogate
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome

# Workers are idle while the master breeds, so a huge rung gets fewer proposals for each place.
_MOST_PROPOSALS = 1024
_PATIENCE = 4


class HalvingBonsma(Bonsma[Genome]):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self._settings
        self._rung_size = settings.offspring or 2 * settings.population
        self._per_place = max(1, min(settings.screening, _MOST_PROPOSALS // self._rung_size))
        self._proposals = self._per_place * self._rung_size
        self._surrogate = Surrogate(settings)
        self._short_scores: dict[str, Scored] = {}
        self._short_rung: Population[Genome] = []

    def run(self) -> Search:
        reason = yield from super().run()
        # The last to be promoted can still reach the Pareto front, though not the population.
        yield Evaluate([individual.scored.network for individual in self._promoted()])
        return reason

    def _first_population(self) -> Asking[Population[Genome]]:
        size, known = self._settings.population, len(self._known)
        founders = self._drawn(max(self._rung_size, size), -1, self._known)
        yield from self._train_rungs([], founders, -1)
        # Known networks are promoted whatever they score. Later candidates need that score to beat.
        promoted, self._short_rung = self._short_rung[:known], self._short_rung[known:]
        promoted += self._leaders(scores_of(promoted), size - known, math.inf)
        candidates = self._most_promising(self._drawn(self._proposals, 0))
        return (yield from self._train_rungs(promoted, candidates, 0))

    def _expand(self, generation: int) -> Asking[Population[Genome]]:
        promoted = self._promoted()
        candidates = self._most_promising(self._bred(promoted, generation))
        return self._population + (yield from self._train_rungs(promoted, candidates, generation))

    def _train_rungs(
        self, promoted: Population[Genome], candidates: list[Candidate[Genome]], generation: int
    ) -> Asking[Population[Genome]]:
        """Returns the promoted with their full scores. The candidates become the short rung."""
        scores: list[Scored] = yield Evaluate(
            [individual.scored.network for individual in promoted],
            short=[self._network(genome) for _, genome in candidates],
        )
        full, short = scores[: len(promoted)], scores[len(promoted) :]
        self._short_scores |= {scored.network.id: scored for scored in short}
        self._surrogate.learn(short)
        self._short_rung = self._with_rates(candidates, short, generation)
        return [replace(i, scored=s) for i, s in zip(promoted, full, strict=True)]

    def _drawn(
        self, count: int, generation: int, known: Sequence[Genome] = ()
    ) -> list[Candidate[Genome]]:
        genomes = self._newcomers(count, generation, known)
        return self._made_novel([(None, genome) for genome in genomes], generation)

    def _bred(self, promoted: Population[Genome], generation: int) -> list[Candidate[Genome]]:
        """Local search's mutants of the front take up to half of the places; children the rest."""
        # Those just promoted already breed as members of the Pareto front, which they may soon be.
        parents = self._population + promoted
        dominators = self._dominators(self._population) + [0] * len(promoted)
        rng = self._rng(generation, 0, "local search")
        front = rng.permutation([at for at, count in enumerate(dominators) if count == 0]).tolist()
        turns = front * self._settings.local_search_mutants * self._per_place
        mutants = [
            (parents[at], self._limit.mutate(parents[at].genome, rng))
            for at in turns[: self._proposals // 2]
        ]
        children = self.conceive(parents, dominators, self._proposals - len(mutants), generation)
        return self._made_novel([*mutants, *children], generation)

    def _made_novel(
        self, candidates: Sequence[Candidate[Genome]], generation: int
    ) -> list[Candidate[Genome]]:
        """A network that was trained before would teach nothing, so it mutates until it is new."""
        novel: list[Candidate[Genome]] = []
        taken, failures = set(self._short_scores), 0
        for place, (parent, genome) in enumerate(candidates):
            # Under a tight cap the new ones run out, and each failure is slow.
            if place >= self._rung_size and failures >= _PATIENCE:
                break
            rng = self._rng(generation, place, "novelty")
            for _ in range(self._settings.trials):
                if (name := self._network(genome).id) not in taken:
                    break
                genome = self._limit.mutate(genome, rng)
            failures += name in taken
            taken.add(name)
            novel.append((parent, genome))
        return novel

    def _most_promising(self, proposals: list[Candidate[Genome]]) -> list[Candidate[Genome]]:
        """Those that the surrogate chooses for the short rung."""
        if self._per_place == 1:
            return proposals
        by_network = {self._network(genome): (parent, genome) for parent, genome in proposals}
        new = [network for network in by_network if network.id not in self._short_scores]
        if not new:
            return proposals[: self._rung_size]
        chosen = self._surrogate.choose(new, min(len(new), self._rung_size))
        return [by_network[new[at]] for at in chosen]

    def _promoted(self) -> Population[Genome]:
        rivals = [self._short_scores[i.scored.network.id] for i in self._population]
        return self._leaders(rivals, self._settings.population // 2, self._settings.race_margin)

    def _leaders(self, rivals: list[Scored], places: int, margin: float) -> Population[Genome]:
        behind = deficits(scores_of(self._short_rung), rivals, self._settings)
        order = sorted(range(len(behind)), key=lambda at: behind[at])[:places]
        return [self._short_rung[at] for at in order if behind[at] <= margin]

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        """The Pareto front's ends, then the rest of it, then the others: by sharing within each."""
        objective = self._settings.objective
        tiers = dominator_counts(everyone, objective)
        front = [at for at, dominators in enumerate(tiers) if dominators == 0]
        for end in (min, max):
            tiers[end(front, key=lambda at: everyone[at].size(objective))] = -1
        return survivors(everyone, self._settings, tiers)


def deficits(
    candidates: Sequence[Scored], population: Sequence[Scored], settings: SearchSettings
) -> list[float]:
    """How far each candidate is behind the best rival that is no larger, all on the short rung.

    The floor is a rival of no size at all, so that tiny but useless networks are not promoted.
    """
    everyone = [*candidates, *population]
    floor = settings.race_floor * max(scored.accuracy for scored in everyone)
    accuracies = np.array([scored.accuracy for scored in everyone])
    sizes = np.array([scored.size(settings.objective) for scored in everyone])
    identities = np.array([id(scored) for scored in everyone])

    def deficit(scored: Scored) -> float:
        is_rival = (sizes <= scored.size(settings.objective)) & (identities != id(scored))
        return float(accuracies.max(where=is_rival, initial=floor)) - scored.accuracy

    return [math.inf if scored.diverged else deficit(scored) for scored in candidates]
