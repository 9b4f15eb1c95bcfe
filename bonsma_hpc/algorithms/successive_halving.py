"""BO-NSMA as a race: a short training for every candidate, a full one for the promising.

A generation is one batch: its candidates' short trainings, and the full trainings of those that
the generation before promoted. So the short ones fill the workers that the long ones leave idle.
"""

from collections.abc import Sequence
from dataclasses import replace

from bonsma_hpc.algorithms.bonsma import Bonsma, Individual, announce, scores_of
from bonsma_hpc.algorithms.protocol import Asking, Evaluate, Scored, Search
from bonsma_hpc.algorithms.sharing import survivors
from bonsma_hpc.algorithms.surrogate import Surrogate
from bonsma_hpc.algorithms.termination import hausdorff_distance, stop_reason
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome, Space

Candidate = tuple[Individual[Genome] | None, Genome]
"""A genome that is yet to be trained, and its parent if it has one."""

# The master breeds between its heartbeats, so a huge field is screened less.
_LARGEST_POOL = 1024
_PATIENCE = 4


class HalvingBonsma(Bonsma[Genome]):
    def __init__(self, space: Space[Genome], settings: SearchSettings, seed: int) -> None:
        super().__init__(space, settings, seed)
        self._field_size = settings.offspring or 2 * settings.population
        self._screening = max(1, min(settings.screening, _LARGEST_POOL // self._field_size))
        self._pool_size = self._screening * self._field_size
        self._screen = Surrogate(settings)
        self._short_scores: dict[str, Scored] = {}

    def run(self) -> Search:
        settings = self._settings
        founders = max(self._field_size, settings.population)
        _, field = yield from self._race([], self._newcomers(founders, -1), -1)
        promoted = self._promote(field, [], settings.population, everyone_qualifies=True)
        candidates = self._screened(self._newcomers(self._pool_size, 0))
        population, field = yield from self._race(promoted, candidates, 0)
        yield announce(0, population, None)
        moves: list[float] = []
        while True:
            promoted = self._promote(field, population, max(1, settings.population // 2))
            if reason := stop_reason(scores_of(population), moves, settings):
                break
            generation = len(moves) + 1
            candidates = self._screened(self._offspring(population, promoted, generation))
            finishers, field = yield from self._race(promoted, candidates, generation)
            previous, population = population, self._survivors(population + finishers)
            moves.append(hausdorff_distance(scores_of(previous), scores_of(population), settings))
            yield announce(generation, population, moves[-1])
        # The last to be promoted can still reach the front, though no longer the population.
        yield Evaluate([individual.scored.network for individual in promoted])
        return reason

    def _race(
        self,
        promoted: Sequence[Individual[Genome]],
        candidates: Sequence[Candidate[Genome]],
        generation: int,
    ) -> Asking[tuple[list[Individual[Genome]], list[Individual[Genome]]]]:
        """Returns the promoted with their full scores, and the candidates with their short ones."""
        scores: list[Scored] = yield Evaluate(
            [individual.scored.network for individual in promoted],
            short=[self._space.network(genome) for _, genome in candidates],
        )
        full, short = scores[: len(promoted)], scores[len(promoted) :]
        self._short_scores |= {scored.network.id: scored for scored in short}
        self._screen.learn(short)
        field = []
        for place, ((parent, genome), scored) in enumerate(zip(candidates, short, strict=True)):
            rng = self._rng(generation, place, "rate")
            if parent:
                field.append(self.inherit(parent, genome, scored, rng))
            else:
                field.append(self.found(genome, scored, rng))
        return [replace(i, scored=s) for i, s in zip(promoted, full, strict=True)], field

    def _newcomers(self, count: int, generation: int) -> list[Candidate[Genome]]:
        genomes = [self._limit.draw(self._rng(generation, at, "draw")) for at in range(count)]
        return self._made_novel([(None, genome) for genome in genomes], generation)

    def _offspring(
        self,
        population: Sequence[Individual[Genome]],
        promoted: Sequence[Individual[Genome]],
        generation: int,
    ) -> list[Candidate[Genome]]:
        """Local search's mutants of the front take up to half of the places; children the rest."""
        # Those just promoted already breed as members of the front, which they may soon be.
        parents = [*population, *promoted]
        dominators = self._dominators(population) + [0] * len(promoted)
        rng = self._rng(generation, 0, "local search")
        front = [at for at, count in enumerate(dominators) if count == 0]
        turns = (
            rng.permutation(front).tolist() * self._settings.local_search_mutants * self._screening
        )
        mutants = [
            (parents[at], self._limit.mutate(parents[at].genome, rng))
            for at in turns[: self._pool_size // 2]
        ]
        children = self.conceive(parents, dominators, self._pool_size - len(mutants), generation)
        return self._made_novel([*mutants, *children], generation)

    def _made_novel(
        self, candidates: Sequence[Candidate[Genome]], generation: int
    ) -> list[Candidate[Genome]]:
        """A network that has raced before would teach nothing, so it is mutated until it is new."""
        novel: list[Candidate[Genome]] = []
        taken, failures = set(self._short_scores), 0
        for place, (parent, genome) in enumerate(candidates):
            # Under a tight cap the new ones run out, and each failure is slow.
            if place >= self._field_size and failures >= _PATIENCE:
                break
            rng = self._rng(generation, place, "novelty")
            for _ in range(self._settings.trials):
                if (name := self._space.network(genome).id) not in taken:
                    break
                genome = self._limit.mutate(genome, rng)
            failures += name in taken
            taken.add(name)
            novel.append((parent, genome))
        return novel

    def _screened(self, pool: list[Candidate[Genome]]) -> list[Candidate[Genome]]:
        if self._screening == 1:
            return pool
        by_network = {self._space.network(genome): (parent, genome) for parent, genome in pool}
        new = [network for network in by_network if network.id not in self._short_scores]
        if not new:
            return pool[: self._field_size]
        chosen = self._screen.choose(new, min(len(new), self._field_size))
        return [by_network[new[at]] for at in chosen]

    def _promote(
        self,
        field: Sequence[Individual[Genome]],
        population: Sequence[Individual[Genome]],
        places: int,
        everyone_qualifies: bool = False,
    ) -> list[Individual[Genome]]:
        holders = [self._short_scores[individual.scored.network.id] for individual in population]
        deficits = race_deficits(scores_of(field), holders, self._settings)
        order = sorted(range(len(field)), key=lambda at: deficits[at])[:places]
        margin = self._settings.race_margin
        return [field[at] for at in order if everyone_qualifies or deficits[at] <= margin]

    def _survivors(self, everyone: Sequence[Individual[Genome]]) -> list[Individual[Genome]]:
        """The front's two ends, then the rest of it, then the others: by sharing within each."""
        scores, objective = scores_of(everyone), self._settings.objective
        tiers = self._dominators(everyone)
        front = [at for at, dominators in enumerate(tiers) if dominators == 0]
        for end in (min, max):
            tiers[end(front, key=lambda at: scores[at].size(objective))] = -1
        return [everyone[at] for at in survivors(scores, self._settings, tiers)]


def race_deficits(
    field: Sequence[Scored], holders: Sequence[Scored], settings: SearchSettings
) -> list[float]:
    """How far each of the field is behind the best rival that is no larger, all at one budget.

    The floor is a rival of no size at all, which keeps the race from chasing useless networks.
    """
    everyone = [*field, *holders]
    floor = settings.race_floor * max(scored.accuracy for scored in everyone)

    def deficit(scored: Scored) -> float:
        size = scored.size(settings.objective)
        rivals = (s for s in everyone if s is not scored and s.size(settings.objective) <= size)
        return max([floor, *(rival.accuracy for rival in rivals)]) - scored.accuracy

    return [float("inf") if scored.diverged else deficit(scored) for scored in field]
