"""`--dry-run`: what a search would cost, from a rehearsal and a few timed steps."""

import logging
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from bonsma_hpc.cluster.placement import Slot, count_devices
from bonsma_hpc.cluster.pool import Pool, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.master.preflight import Preflight
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.forecast import duration, forecast
from bonsma_hpc.trials.messages import Fault
from bonsma_hpc.trials.trial import Result, Trial
from bonsma_hpc.trials.work import work_of

_TIMED_NETWORKS = 6
_TIMED_STEPS = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate:
    hardware: str
    workers: int
    devices: int
    trainings: int
    work: dict[str | None, float]
    """Of one search, for each arm."""
    search_seconds: float
    final_trainings: int
    final_seconds: float


class Stopwatch:
    """Learns costs from a scheduler, and records nothing."""

    def __init__(self) -> None:
        self.costs = CostModel()

    def on_result(self, training: Trial, result: Result, slot: Slot) -> None:
        self.costs.observe(training, result)

    def on_fault(self, training: Trial | None, fault: Fault, slot: Slot) -> None:
        log.warning("%s failed: %s", slot, fault.detail)

    def on_checkpoint(self) -> None:
        """There are none, since a dry run has no folder."""


def estimate(intake: Preflight, pool: Pool, tick: Tick) -> Estimate:
    stopwatch = Stopwatch()
    scheduler = Scheduler(pool, stopwatch)
    with closing(pool):
        pool.start(intake.setup(None), tick)
        trainers = list(scheduler.wait_until_ready(tick).values())
        entrants = intake.entrants(intake.precision(trainers))
        arms = {entrant.arm: entrant for entrant in entrants}
        plans = {arm: forecast(entrant) for arm, entrant in arms.items()}
        searched = {arm: list(chain(*plan.batches)) for arm, plan in plans.items()}
        by_size = sorted(chain(*searched.values()), key=attrgetter("network.macs"))
        stride = max(1, len(by_size) // _TIMED_NETWORKS)
        given = chain(*(entrant.given_trainings for entrant in arms.values()))
        samples = [_briefly(training) for training in (*by_size[stride // 2 :: stride], *given)]
        log.info("Timing %d steps of %d networks", _TIMED_STEPS, len(samples))
        scheduler.submit(samples, stopwatch.costs.seconds)
        while scheduler.tasks:
            tick()
            scheduler.advance()

    seeds = len(entrants) // len(arms)

    def seconds(searches: list[list[list[Trial]]]) -> float:
        chains = [[list(map(stopwatch.costs.seconds, b)) for b in batches] for batches in searches]
        return duration(chains * seeds, len(pool.slots))

    return Estimate(
        hardware=", ".join(sorted({trainer.hardware for trainer in trainers})),
        workers=len(pool.slots),
        devices=count_devices(pool.slots),
        trainings=seeds * len(by_size),
        work={arm: sum(map(work_of, asked)) for arm, asked in searched.items() if asked},
        search_seconds=seconds([plan.batches for plan in plans.values()]),
        final_trainings=seeds * sum(len(plan.finals) for plan in plans.values()),
        final_seconds=seconds([[plan.finals] for plan in plans.values()]),
    )


def _briefly(training: Trial) -> Trial:
    brief = {"steps": _TIMED_STEPS, "validate_every": 0, "max_validation_frames": 1, "final": False}
    return Trial(training.network, training.recipe.model_copy(update=brief))
