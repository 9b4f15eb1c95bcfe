"""Runs a search on made-up results, to see what it asks for and how many workers it can use."""

import math
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from statistics import median
from typing import NamedTuple

from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.algorithms.termination import LAST_GENERATION
from bonsma_hpc.cluster.pool import Tick
from bonsma_hpc.errors import BadInput
from bonsma_hpc.keys import generator_for
from bonsma_hpc.logs import Log
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.settings.names import PLUGIN
from bonsma_hpc.trials.search_loop import SearchLoop
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result, Trial

Batches = Sequence[Sequence[Trial]]

_FEW_GENERATIONS = 4
# A dry run rehearses generations until they have had this many members, and scales up from there.
_MOST_MEMBERS = 1000
# A plug-in need not heed the limit on generations.
_FEW_BATCHES, _MOST_BATCHES = 20, 5000
_REHEARSALS = 7
_LARGE_POPULATION = 100
_POOR_SHARE, _GOOD_SHARE = 0.7, 0.85

log = Log(__name__)


class Plan(NamedTuple):
    """Batches that are trained one after another."""

    batches: Batches
    scale: float = 1.0
    """How many times as long the whole is, if these are only its beginning."""
    lag: int = 0
    """How many batches are asked for ahead."""

    @property
    def trials(self) -> list[Trial]:
        return [trial for batch in self.batches for trial in batch]

    @property
    def work(self) -> float:
        return self.scale * sum(trial.work for trial in self.trials)

    def seconds(self, workers: int, costs: CostModel) -> float:
        paces = [costs.pace(batch, workers, self.lag) for batch in self.batches]
        # Nothing fills the workers that the last batch leaves idle.
        tail = costs.makespan(self.batches[-1], workers) - paces[-1] if paces else 0
        return self.scale * sum(paces) + tail


Stages = tuple[Plan, Plan]
"""A search, and its final training."""


def made_up_accuracy(network: Network, short: bool) -> float:
    """Larger is better, with much luck; it stays under any usual target accuracy."""
    luck = generator_for("luck", network.id).uniform(0, 0.15)
    return (0.7 * math.tanh(math.log10(network.parameters) / 3) + luck) * (0.9 if short else 1)


def rehearse(spec: SearchSpec, tick: Tick = lambda: None) -> Generator[list[Trial], None, None]:
    """The new trials of each batch. The last batch is the final training, and may be empty."""
    loop = SearchLoop(spec)
    yield from _rehearse(loop, spec, tick)
    yield loop.final_trials()


def plans_of(spec: SearchSpec, tick: Tick) -> Stages:
    """In bounded time, however many generations it has."""
    search = spec.settings.search
    members = max(search.population, search.offspring or 0)
    generations = max(_FEW_GENERATIONS, _MOST_MEMBERS // members)
    if is_plugin := spec.settings.algorithm.startswith(PLUGIN):
        generations = search.generations
    stages = _planned(spec, generations, _MOST_BATCHES, tick)
    if is_plugin and len(stages[0].batches) == _MOST_BATCHES:
        raise BadInput("The search has no end in sight, and so no cost. Set search.max_work.")
    return stages


def _planned(spec: SearchSpec, generations: int, most_batches: int, tick: Tick) -> Stages:
    """Rehearses no further than these limits, and scales up to the search's own."""
    search, generations = spec.settings.search, min(generations, spec.settings.search.generations)
    loop = SearchLoop(brief := spec.changed(spec.settings.seed, generations=generations))
    batches, lag = [], 0
    for batch in islice(_rehearse(loop, brief, tick), most_batches):
        batches.append(batch)
        lag = max(lag, len(loop.ahead))
    scale = (search.generations + 1) / (generations + 1) if loop.reason == LAST_GENERATION else 1
    if search.max_work and scale > 1:
        scale = min(scale, search.max_work / Plan(batches).work)
    return Plan(batches, scale, lag), Plan([loop.final_trials()])


def _rehearse(loop: SearchLoop, spec: SearchSpec, tick: Tick) -> Iterator[list[Trial]]:
    for batch in [] if spec.settings.network else loop:
        tick()
        yield loop.tell(batch, [_made_up_result(trial) for trial in batch])


def _made_up_result(trial: Trial) -> Result:
    allow_interruption()
    return Result(validation_accuracy=made_up_accuracy(trial.network, trial.stage == "short"))


def duration(
    searches: Sequence[Sequence[Plan]], seeds: int, workers: int, costs: CostModel
) -> float:
    """Searches that share a pool take as long as all their work, or as the slowest of them."""
    slowest = max(sum(plan.seconds(workers, costs) for plan in stages) for stages in searches)
    return max(slowest, seeds * sum(plan.seconds(1, costs) for plan in chain(*searches)) / workers)


def warn_of_idle_workers(specs: Sequence[SearchSpec], workers: int, tick: Tick) -> None:
    settings, is_study = specs[0].settings, bool(specs[0].arm)
    if workers <= (1 if settings.network and not is_study else 2):
        return
    arms, costs = {spec.arm: spec for spec in specs}.values(), CostModel()
    # One costly network can decide a small search's rehearsal; many networks even that out.
    count = 1 if is_study or settings.search.population > _LARGE_POPULATION else _REHEARSALS
    rehearsals = [[_briefly_planned(spec, seed, tick) for spec in arms] for seed in range(count)]

    def busy_share(size: int) -> float:
        tick()
        seeds = len(specs) // len(arms)
        return median(
            duration(each, seeds, 1, costs) / (size * duration(each, seeds, size, costs))
            for each in rehearsals
        )

    if (share := busy_share(workers)) < _POOR_SHARE:
        enough = bisect_left(range(1, workers), True, key=lambda n: busy_share(n) < _GOOD_SHARE)
        more_work = ", or raise --population, or run several seeds as a job array"
        log.warning(
            "This job will keep its %d workers busy only about %.0f%% of the time, its final "
            "training included. To spare your quota, ask for %d%s.",
            *(workers, 100 * share, enough),
            ", or add seeds" if is_study else "" if settings.network else more_work,
        )


def _briefly_planned(spec: SearchSpec, seed: int, tick: Tick) -> Stages:
    """The surrogate is slow, and hardly changes the sizes of batches."""
    return _planned(spec.changed(seed, screening=1), _FEW_GENERATIONS, _FEW_BATCHES, tick)
