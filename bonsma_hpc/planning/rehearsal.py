"""Runs a search on made-up results, to see what it asks for and how many workers it can use."""

import math
from collections.abc import Generator, Sequence
from itertools import islice
from statistics import median

from bonsma_hpc.cluster.pool import Tick
from bonsma_hpc.keys import generator_for
from bonsma_hpc.logs import Log
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.trials.search_loop import SearchLoop
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result, Trial

Batches = Sequence[Sequence[Trial]]

# A plug-in need not heed the limit on generations.
_MOST_GENERATIONS, _MOST_BATCHES = 4, 20
_REHEARSALS = 7
_LARGE_POPULATION = 100
_POOR_SHARE, _GOOD_SHARE = 0.7, 0.85

log = Log(__name__)


def made_up_accuracy(network: Network, short: bool) -> float:
    """Larger is better, with much luck; it stays under any usual target accuracy."""
    luck = generator_for("luck", network.id).uniform(0, 0.15)
    return (0.7 * math.tanh(math.log10(network.parameters) / 3) + luck) * (0.9 if short else 1)


def rehearse(spec: SearchSpec, tick: Tick = lambda: None) -> Generator[list[Trial], None, None]:
    """The new trials of each batch. The last batch is the final training, and may be empty."""
    loop = SearchLoop(spec)
    for batch in [] if spec.settings.network else loop:
        tick()
        accuracies = (made_up_accuracy(t.network, t.stage == "short") for t in batch)
        yield loop.tell(batch, [Result(validation_accuracy=accuracy) for accuracy in accuracies])
    yield loop.final_trials()


def duration(searches: Sequence[Batches], seeds: int, workers: int, costs: CostModel) -> float:
    """Searches that share a pool take as long as all their work, or as the slowest of them."""

    def alone(count: int) -> list[float]:
        return [sum(costs.makespan(batch, count) for batch in batches) for batches in searches]

    return max(*alone(workers), seeds * sum(alone(1)) / workers)


def warn_of_idle_workers(specs: Sequence[SearchSpec], workers: int, tick: Tick) -> None:
    settings, is_study = specs[0].settings, bool(specs[0].arm)
    if workers <= (1 if settings.network and not is_study else 2):
        return
    arms, costs = {spec.arm: spec for spec in specs}.values(), CostModel()
    # One costly network can decide a small search's rehearsal; many networks even that out.
    count = 1 if is_study or settings.search.population > _LARGE_POPULATION else _REHEARSALS
    rehearsals = []
    for seed in range(count):
        whole = [_briefly_rehearsed(spec, seed, tick) for spec in arms]
        # Beside searches that are cut short here, a baseline's one training would seem too long.
        rehearsals.append([batches[:-1] for batches in whole if batches[:-1]] or whole)

    def busy_share(size: int) -> float:
        seeds = len(specs) // len(arms)
        return median(
            duration(each, seeds, 1, costs) / (size * duration(each, seeds, size, costs))
            for each in rehearsals
        )

    if (share := busy_share(workers)) < _POOR_SHARE:
        enough = next(size for size in range(workers, 0, -1) if busy_share(size) >= _GOOD_SHARE)
        more_work = ", or raise --population, or run several seeds as a job array"
        log.warning(
            "This job will keep its %d workers busy only about %.0f%% of the time. To spare "
            "your quota, ask for %d%s.",
            *(workers, 100 * share, enough),
            ", or add seeds" if is_study else "" if settings.network else more_work,
        )


def _briefly_rehearsed(spec: SearchSpec, seed: int, tick: Tick) -> Batches:
    """The surrogate is slow, and hardly changes the sizes of batches."""
    generations = min(spec.settings.search.generations, _MOST_GENERATIONS)
    brief = spec.changed(seed, generations=generations, screening=1)
    return list(islice(rehearse(brief, tick), _MOST_BATCHES))
