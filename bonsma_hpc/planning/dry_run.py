"""`--dry-run`: what a search would cost, from a rehearsal and a few timed steps."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.logs import Log
from bonsma_hpc.planning.rehearsal import duration, plans_of
from bonsma_hpc.planning.timing import TIMED_STEPS, costs_of, spread, timing_scheduler
from bonsma_hpc.trials.search_spec import SearchSpec

_TIMED_NETWORKS = 6

log = Log(__name__)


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

    @property
    def gpu_hours(self) -> float:
        """On CPUs, worker-hours."""
        return (self.search_seconds + self.final_seconds) * self.devices / 3600


def estimate(
    searches: Callable[[Scheduler], list[SearchSpec]], pool: Pool, setup: PoolSetup, tick: Tick
) -> Estimate:
    """`searches` gives them in the precision that suits these trainers."""
    scheduler = timing_scheduler(pool)
    with closing(pool):
        trainers = list(scheduler.start_trainers(setup, tick).values())
        specs = searches(scheduler)
        arms = {spec.arm: spec for spec in specs}
        stages = [plans_of(spec, tick) for spec in arms.values()]
        plans, finals = zip(*stages, strict=True)
        # Trainers that share a GPU slow each other, so all of them must be at work.
        count = max(_TIMED_NETWORKS, sum(slot.memory_share < 1 for slot in pool.slots))
        samples = [
            *spread(chain(*(plan.trials for plan in plans)), count),
            # A final training may have larger batches. A given network has no other.
            *(trial for plan in finals for trial in plan.trials[:1]),
        ]
        log.info("Timing %d steps of %d networks", TIMED_STEPS, len(samples))
        costs = costs_of(scheduler, samples, tick)
    seeds, workers = len(specs) // len(arms), scheduler.workers
    search_seconds = duration([[plan] for plan in plans], seeds, workers, costs)
    return Estimate(
        hardware=", ".join(sorted({trainer.hardware for trainer in trainers})),
        workers=workers,
        devices=count_devices(pool.slots),
        trainings=round(seeds * sum(plan.scale * len(plan.trials) for plan in plans)),
        work={arm: plan.work for arm, plan in zip(arms, plans, strict=True) if plan.trials},
        search_seconds=search_seconds,
        final_trainings=seeds * sum(len(plan.trials) for plan in finals),
        final_seconds=duration(stages, seeds, workers, costs) - search_seconds,
    )
