"""Successive halving: a short training for every candidate, and a full one for the best.

The two budgets are its rungs. A generation's batch has its candidates on the short rung, and those
that earlier generations promoted on the full one. So the short trainings fill the workers that the
long ones leave idle.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bonsma_hpc.algorithms.evolution import Population, scores_of
from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Scored, Search
from bonsma_hpc.algorithms.screened_bonsma import Batch, ScreenedBonsma
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome


class HalvingBonsma(ScreenedBonsma[Genome]):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._brood = self._settings.offspring or 2 * self._settings.population
        self._to_beat: list[Scored] = []
        """The short scores of all that were ever promoted."""
        self._waiting: Population[Genome] = []
        """Promoted, and in no batch yet."""

    def run(self) -> Search:
        reason = yield from super().run()
        # The last to be promoted can still reach the Pareto front, though not the population.
        yield self._request(Batch([], self._waiting))
        return reason

    def _first_population(self) -> Asking[Population[Genome]]:
        size, known = self._settings.population, len(self._known)
        drawn = self._newcomers(max(self._brood, size), -1, self._known)
        founders = yield from super()._evaluate(Batch([(None, genome) for genome in drawn]), -1)
        # Known networks are promoted whatever they score. Later candidates need that score to beat.
        self._promote(founders[:known], known, math.inf)
        self._promote(founders[known:], size - known, math.inf)
        return (yield from self._evaluate(self._next_batch(0), 0))

    def _evaluate(self, batch: Batch[Genome], generation: int) -> Asking[Population[Genome]]:
        trained, full = (yield from super()._evaluate(batch, generation)), len(batch.promoted)
        self._promote(trained[full:], self._settings.population // 2, self._settings.race_margin)
        return trained[:full]

    def _request(self, batch: Batch[Genome]) -> Evaluate:
        promoted = [individual.scored.network for individual in batch.promoted]
        return Evaluate(promoted, short=super()._request(batch).networks)

    def _next_batch(self, generation: int) -> Batch[Genome]:
        promoted, self._waiting = self._waiting, []
        # Those on their way to a full trial breed as members of the front, which they may soon be.
        hopefuls = [i for batch in self._ahead for i in batch.promoted] + promoted
        dominators = self._dominators(self._population) if self._population else []
        parents = self._population + hopefuls
        return Batch(
            self._candidates(parents, dominators + [0] * len(hopefuls), generation), promoted
        )

    def _promote(self, short_rung: Population[Genome], places: int, margin: float) -> None:
        if not short_rung:
            return
        behind = deficits(scores_of(short_rung), self._to_beat, self._settings)
        order = sorted(range(len(behind)), key=lambda at: behind[at])[:places]
        leaders = [short_rung[at] for at in sorted(order) if behind[at] <= margin]
        self._waiting += leaders
        self._to_beat += scores_of(leaders)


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
