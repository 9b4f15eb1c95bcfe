"""The trainings that a search will ask for, and how many workers they can keep busy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from bonsma_hpc.algorithms.dominance import finalists, pareto_front
from bonsma_hpc.algorithms.rehearsal import Rehearsal, rehearse
from bonsma_hpc.master.entrant import Entrant
from bonsma_hpc.master.preflight import Preflight
from bonsma_hpc.planning.cost_model import CostModel, makespan
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Trial

_GENERATIONS_REHEARSED = 4
_REHEARSALS = 7
_LARGE_POPULATION = 100
_POOR_SHARE, _GOOD_SHARE = 0.7, 0.85

Chain = list[list[float]]
"""The seconds of each training, in batches that follow one another."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    batches: list[list[Trial]]
    """Each training stands only in the first batch that asks for it."""
    finals: list[Trial]


def plan_of(rehearsal: Rehearsal, recipes: Recipes) -> Plan:
    seen: set[str] = set()
    batches = []
    for scores in rehearsal.batches:
        asked = (Trial(s.network, recipes.short if s.short else recipes.search) for s in scores)
        fresh = {training.key: training for training in asked if training.key not in seen}
        batches.append(list(fresh.values()))
        seen |= fresh.keys()
    objective = recipes.settings.search.objective
    front = pareto_front((s for scores in rehearsal.batches for s in scores), objective)
    chosen = finalists(front, recipes.settings.final, objective)
    final = recipes.final
    return Plan(batches, [Trial(s.network, final) for s in chosen] if final else [])


def forecast(entrant: Entrant) -> Plan:
    given = entrant.given_trainings
    return Plan([], given) if given else plan_of(rehearse(entrant.search()), entrant.recipes)


def duration(chains: Sequence[Chain], workers: int) -> float:
    """Searches that share a pool take as long as all their work, or as the slowest of them."""
    slowest = max(sum(makespan(batch, workers) for batch in chain) for chain in chains)
    return max(slowest, _total(chains) / workers)


def _total(chains: Sequence[Chain]) -> float:
    return sum(sum(batch) for chain in chains for batch in chain)


def warn_of_idle_workers(intake: Preflight, workers: int) -> None:
    if workers <= (1 if intake.settings.network else 2):
        return
    entrants = intake.entrants("float32")
    # One costly network can decide a small search's rehearsal; many networks even that out.
    is_large = intake.request.study or intake.settings.search.population > _LARGE_POPULATION
    seeds = range(1 if is_large else _REHEARSALS)
    rehearsals = [_rehearsed_chains(entrants, seed) for seed in seeds]

    def busy_share(count: int) -> float:
        return median(_total(chains) / (count * duration(chains, count)) for chains in rehearsals)

    if (share := busy_share(workers)) < _POOR_SHARE:
        enough = next(count for count in range(workers, 0, -1) if busy_share(count) >= _GOOD_SHARE)
        more_work = ", or raise --population, or run several seeds as a job array"
        if intake.request.study or intake.settings.network:
            more_work = ", or add seeds" if intake.request.study else ""
        log.warning(
            "This job will keep its %d workers busy only about %.0f%% of the time. To spare "
            "your quota, ask for %d%s.",
            workers,
            100 * share,
            enough,
            more_work,
        )


def _rehearsed_chains(entrants: Sequence[Entrant], seed: int) -> list[Chain]:
    costs, arms = CostModel(), {entrant.arm: entrant for entrant in entrants}
    plans = [forecast(_brief(entrant.unscreened(), seed)) for entrant in arms.values()]
    # Beside searches that are cut short here, a baseline's one training would seem too long.
    batches = [plan.batches for plan in plans if plan.batches] or [[p.finals] for p in plans]
    chains = [[list(map(costs.seconds, batch)) for batch in chain] for chain in batches]
    return chains * (len(entrants) // len(arms))


def _brief(entrant: Entrant, seed: int) -> Entrant:
    search = entrant.settings.search
    generations = min(search.generations, _GENERATIONS_REHEARSED)
    brief = search.model_copy(update={"generations": generations})
    settings = entrant.settings.model_copy(update={"search": brief, "seed": seed})
    return replace(entrant, recipes=replace(entrant.recipes, settings=settings))
