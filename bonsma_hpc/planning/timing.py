"""Times a few steps of typical networks on a pool's trainers; chooses a precision by that."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from bonsma_hpc.cluster.pool import Pool, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.logs import Log
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.rehearsal import rehearse
from bonsma_hpc.settings.schema import Precision
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Trial

TIMED_STEPS = 50
COMPARED_STEPS = 200
CLEAR_GAIN = 1.1
"""A smaller one could be the noise of so short a timing."""
_TYPICAL_NETWORKS = 3

log = Log(__name__)


def timing_scheduler(pool: Pool) -> Scheduler:
    """For a job that keeps no result."""
    return Scheduler(
        pool,
        on_result=lambda trial, result, slot: None,
        on_fault=lambda trial, fault, slot: log.warning("%s failed: %s", slot, fault.detail),
    )


def spread(trials: Iterable[Trial], count: int) -> list[Trial]:
    """Up to `count` of them, evenly from the cheap to the costly."""
    by_size = sorted(trials, key=attrgetter("network.macs"))
    count = min(count, len(by_size))
    return [by_size[(2 * at + 1) * len(by_size) // (2 * count)] for at in range(count)]


def typical_trials(spec: SearchSpec, tick: Tick) -> list[Trial]:
    """Full trainings of a few of its first networks."""
    if given := spec.given_trials:
        return given
    first = next(filter(None, rehearse(spec.changed(spec.settings.seed, screening=1), tick)), [])
    return [Trial(trial.network, spec.recipes.search) for trial in spread(first, _TYPICAL_NETWORKS)]


def changed(trial: Trial, **recipe: object) -> Trial:
    return replace(trial, recipe=trial.recipe.model_copy(update=recipe))


def briefly(trial: Trial, steps: int) -> Trial:
    return changed(trial, steps=steps, validate_every=0, max_validation_frames=1, final=False)


def costs_of(
    scheduler: Scheduler,
    trials: Sequence[Trial],
    tick: Tick,
    steps: int = TIMED_STEPS,
    may_fail: bool = False,
) -> CostModel:
    """Each is compiled if it would be at its full length."""
    costs = CostModel()
    orders = [(briefly(trial, steps), scheduler.would_compile(trial)) for trial in trials]
    for trial, result in scheduler.time(orders, tick, may_fail):
        costs.observe(trial, result)
    return costs


def faster_precision(scheduler: Scheduler, spec: SearchSpec, tick: Tick) -> Precision:
    """CPUs are not timed: there a seed gives the same answer, whatever else the machine does."""
    if not all(trainer.on_gpu and trainer.bfloat16 for trainer in scheduler.ready.values()):
        return "float32"
    typical = typical_trials(spec, tick)

    def seconds(precision: Precision) -> float | None:
        trials = [changed(trial, precision=precision) for trial in typical]
        costs = costs_of(scheduler, trials, tick, COMPARED_STEPS, may_fail=True)
        return sum(map(costs.seconds, trials)) if all(map(costs.has_timed, trials)) else None

    # Whatever is paid only once counts against bfloat16, which goes first.
    if not (narrow := seconds("bfloat16")) or not (wide := seconds("float32")):
        log.info("Training in float32, since the two precisions could not be compared")
        return "float32"
    chosen: Precision = "bfloat16" if wide / narrow >= CLEAR_GAIN else "float32"
    log.info("Training in %s: bfloat16 was %.2f times as fast as float32", chosen, wide / narrow)
    return chosen
