"""`doctor --speed`: how fast each way to train is on a pool, and which flags give the fastest."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from statistics import mean
from typing import get_args

from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.logs import Log
from bonsma_hpc.planning.timing import (
    CLEAR_GAIN,
    COMPARED_STEPS,
    briefly,
    changed,
    timing_scheduler,
)
from bonsma_hpc.settings.schema import Precision
from bonsma_hpc.trials.trial import Trial

log = Log(__name__)


@dataclass(frozen=True)
class Speed:
    """Of one way to train, with all of a pool's trainers at work."""

    hardware: str
    gpus: int
    trainers: int
    precision: Precision
    compiled: bool
    setup_seconds: float = math.inf
    step_seconds: float = math.inf
    """Both are infinite if it failed."""
    timed_trainers: int | None = None
    """If these were fewer, and stand for the rest."""

    @property
    def has_failed(self) -> bool:
        return math.isinf(self.step_seconds)

    @property
    def trainers_per_gpu(self) -> int:
        return math.ceil(self.trainers / self.gpus)

    def per_hour(self, steps: int) -> float:
        return self.trainers * 3600 / (self.setup_seconds + steps * self.step_seconds)

    def on_cores(self, cores: int) -> "Speed":
        is_scaled = cores > self.trainers
        return replace(self, trainers=cores, timed_trainers=self.trainers) if is_scaled else self


@dataclass(frozen=True)
class Advice:
    flags: list[str]
    reasons: list[str]


def measure(pool: Pool, setup: PoolSetup, typical: Sequence[Trial], tick: Tick) -> Iterator[Speed]:
    scheduler, on_gpu = timing_scheduler(pool), pool.slots[0].on_gpu
    gpus = count_devices(pool.slots) if on_gpu else 0
    with closing(pool):
        ready = scheduler.start_trainers(setup, tick).values()
        hardware = ", ".join(sorted({trainer.hardware for trainer in ready}))
        precisions = get_args(Precision) if all(t.bfloat16 for t in ready) else ("float32",)
        has_choice = on_gpu and all(trainer.backend == "tensorflow" for trainer in ready)
        for precision, compiled in product(precisions, (False, True)[: 1 + has_choice]):
            how = f"{precision}{', compiled' * compiled}"
            log.info("Timing %d trainers on %s in %s", scheduler.workers, hardware, how)
            trials = [briefly(changed(t, precision=precision), COMPARED_STEPS) for t in typical]
            orders = [(trial, compiled) for trial in trials for _ in range(scheduler.workers)]
            timed = [result for _, result in scheduler.time(orders, tick, may_fail=True)]
            speed = Speed(hardware, gpus, scheduler.workers, precision, compiled)
            if len(timed) == len(orders):
                setup_seconds = mean(result.setup_seconds for result in timed)
                step_seconds = mean(result.step_seconds for result in timed)
                speed = replace(speed, setup_seconds=setup_seconds, step_seconds=step_seconds)
                # The table comes last, and a job that runs out of time never shows it.
                log.info(
                    "Set-up took %.1f s, and a step %.1f ms", setup_seconds, 1e3 * step_seconds
                )
            yield speed


def advise(speeds: Sequence[Speed], steps: int, final_steps: int) -> Advice:
    """For a search of trainings of `steps` steps. At least one way must have worked."""
    on_gpus, on_cpus = (
        _fastest([s for s in speeds if bool(s.gpus) == on_gpu and not s.has_failed], steps)
        for on_gpu in (True, False)
    )
    flags, reasons = [], []
    ratio = on_gpus.per_hour(steps) / on_cpus.per_hour(steps) if on_gpus and on_cpus else None
    if ratio:
        reasons.append(f"The job's GPUs train {ratio:.2f} times as fast as its CPU cores.")
    if on_gpus and (not ratio or ratio >= CLEAR_GAIN):
        flags += ["--trainers-per-gpu", str(on_gpus.trainers_per_gpu)]
        way = on_gpus.trainers, on_gpus.precision
        alike = {s.compiled: s for s in speeds if s.gpus and (s.trainers, s.precision) == way}
        if len(alike) == 2:
            pays_from = _compiling_pays_from(alike[False], alike[True])
            if pays_from <= final_steps:
                flags += ["--compile-from", f"{pays_from:.0f}"]
            else:
                outcome = "failed" if alike[True].has_failed else "does not pay"
                reasons.append(f"Compiling {outcome} here.")
        if on_gpus.precision == "bfloat16":
            reasons.append("bfloat16 needs no flag: a new run times both precisions by itself.")
        return Advice(flags, reasons)
    assert on_cpus
    if any(speed.gpus for speed in speeds):
        flags += ["--device", "cpu"]
        reasons.append("The CPUs would do as well. Under Slurm, ask for no GPUs: --gres=none.")
    if on_cpus.precision == "bfloat16":
        flags += ["--precision", "bfloat16"]
    return Advice(flags, reasons)


def _fastest(speeds: Sequence[Speed], steps: int) -> Speed | None:
    """The simpler ways come first, and a later one must be clearly faster."""
    best = None
    for speed in speeds:
        if not best or speed.per_hour(steps) >= CLEAR_GAIN * best.per_hour(steps):
            best = speed
    return best


def _compiling_pays_from(plain: Speed, compiled: Speed) -> float:
    """Steps, rounded up to a hundred, from which it is clearly faster. Infinite if it never is."""
    if plain.has_failed:
        return 1
    saved = plain.step_seconds - CLEAR_GAIN * compiled.step_seconds
    spent = CLEAR_GAIN * compiled.setup_seconds - plain.setup_seconds
    return 100 * max(1, math.ceil(spent / saved / 100)) if saved > 0 else math.inf
