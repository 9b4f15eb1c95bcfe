"""`--dry-run`: what a search would cost, from a rehearsal and a few timed steps."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.logs import Log
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.rehearsal import duration, plans_of
from bonsma_hpc.trials.messages import Ready
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Trial

_TIMED_NETWORKS = 6
_TIMED_STEPS = 50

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
    searches: Callable[[list[Ready]], list[SearchSpec]], pool: Pool, setup: PoolSetup, tick: Tick
) -> Estimate:
    """`searches` gives them in the precision that suits these trainers."""
    costs = CostModel()
    scheduler = Scheduler(
        pool,
        on_result=lambda trial, result, slot: costs.observe(trial, result),
        on_fault=lambda trial, fault, slot: log.warning("%s failed: %s", slot, fault.detail),
    )
    with closing(pool):
        trainers = list(scheduler.start_trainers(setup, tick).values())
        specs = searches(trainers)
        arms = {spec.arm: spec for spec in specs}
        plans, finals = zip(*(plans_of(spec, tick) for spec in arms.values()), strict=True)
        by_size = sorted(chain(*(plan.trials for plan in plans)), key=attrgetter("network.macs"))
        stride = max(1, len(by_size) // _TIMED_NETWORKS)
        given = chain(*(spec.given_trials for spec in arms.values()))
        samples = [_briefly(trial) for trial in (*by_size[stride // 2 :: stride], *given)]
        log.info("Timing %d steps of %d networks", _TIMED_STEPS, len(samples))
        scheduler.submit(samples, costs.seconds)
        while scheduler.tasks:
            tick()
            scheduler.advance()
    seeds, workers = len(specs) // len(arms), len(pool.slots)
    return Estimate(
        hardware=", ".join(sorted({trainer.hardware for trainer in trainers})),
        workers=workers,
        devices=count_devices(pool.slots),
        trainings=round(seeds * sum(plan.scale * len(plan.trials) for plan in plans)),
        work={arm: plan.work for arm, plan in zip(arms, plans, strict=True) if plan.trials},
        search_seconds=duration(plans, seeds, workers, costs),
        final_trainings=seeds * sum(len(plan.trials) for plan in finals),
        final_seconds=duration(finals, seeds, workers, costs),
    )


def _briefly(trial: Trial) -> Trial:
    brief = {"steps": _TIMED_STEPS, "validate_every": 0, "max_validation_frames": 1, "final": False}
    return Trial(trial.network, trial.recipe.model_copy(update=brief))
