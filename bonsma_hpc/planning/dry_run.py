"""`--dry-run`: what a search would cost, from a rehearsal and a few timed steps."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter

from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.errors import BadInput
from bonsma_hpc.logs import Log
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.rehearsal import duration, rehearse
from bonsma_hpc.trials.messages import Ready
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Trial

_MOST_BATCHES = 5000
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
        most = _MOST_BATCHES if specs[0].plugins else None  # Only a plug-in can be endless.
        plans = {arm: list(islice(rehearse(spec, tick), most)) for arm, spec in arms.items()}
        if any(len(batches) == most for batches in plans.values()):
            raise BadInput("The search has no end in sight, and so no cost. Set search.max_work.")
        searched = {arm: list(chain(*batches[:-1])) for arm, batches in plans.items()}
        by_size = sorted(chain(*searched.values()), key=attrgetter("network.macs"))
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
        trainings=seeds * len(by_size),
        work={arm: sum(t.work for t in trials) for arm, trials in searched.items() if trials},
        search_seconds=duration([each[:-1] for each in plans.values()], seeds, workers, costs),
        final_trainings=seeds * sum(len(batches[-1]) for batches in plans.values()),
        final_seconds=duration([each[-1:] for each in plans.values()], seeds, workers, costs),
    )


def _briefly(trial: Trial) -> Trial:
    brief = {"steps": _TIMED_STEPS, "validate_every": 0, "max_validation_frames": 1, "final": False}
    return Trial(trial.network, trial.recipe.model_copy(update=brief))
