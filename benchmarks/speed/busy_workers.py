"""The useful share of worker time: a finished run's trainings, replayed through the scheduler."""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.simulation import SimulatedPool
from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.runs.events import BatchAsked
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.trials.trial import Result, Trial


def replay(
    batches: list[list[Trial]], outcome: Callable[[Trial], Result], workers: int
) -> SimulatedPool:
    pool, costs = SimulatedPool(workers, outcome), CostModel()
    scheduler = Scheduler(pool, lambda trial, result, _: costs.observe(trial, result), print)
    scheduler.start_trainers(PoolSetup(), lambda: None)
    for batch in batches:
        scheduler.submit(batch, costs.seconds)
        while scheduler.tasks:
            scheduler.advance()
    return pool


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("run", type=Path, help="a run that finished in one job")
    run = StoredRun(options.parse_args().run)
    results = {trial.key: trial for trial in run.trials}
    unasked = {t.key: Trial(t.network, t.recipe) for t in run.trials}
    asked = (event.keys for event in run.events if isinstance(event, BatchAsked))
    search = [[unasked.pop(key) for key in keys if key in unasked] for keys in asked]
    whole = [*search, list(unasked.values())]

    def result(trial: Trial) -> Result:
        return results[trial.key]

    rows = []
    for workers in (2, 8, 64):
        pools = [replay(part, result, workers) for part in (search[:-1], search, whole)]
        shares = (f"{pool.busy_seconds / (workers * pool.now):.0%}" for pool in pools)
        rows.append([workers, *shares])
    header = ["Workers", "Before the last batch", "Search", "With the final training"]
    print_table(header, rows)

    (start,) = run.starts
    real = run.trials[-1].time - start.time
    simulated = replay(whole, result, len(start.workers)).now
    print(f"On its own workers: really {real:.0f} s, simulated {simulated:.0f} s")


if __name__ == "__main__":
    main()
