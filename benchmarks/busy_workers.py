"""The useful share of worker time: a finished run's trainings, replayed through the scheduler."""

import argparse
from collections.abc import Callable
from pathlib import Path

from lab import RecordedRun, print_table
from simulated_pool import SimulatedPool

from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.planning.dry_run import Stopwatch
from bonsma_hpc.trials.trial import Result, Trial


def replay(
    batches: list[list[Trial]], outcome: Callable[[Trial], Result], workers: int
) -> SimulatedPool:
    pool, stopwatch = SimulatedPool(workers, outcome), Stopwatch()
    scheduler = Scheduler(pool, stopwatch)
    pool.start(PoolSetup(), lambda: None)
    scheduler.wait_until_ready(lambda: None)
    for batch in batches:
        scheduler.submit(batch, stopwatch.costs.seconds)
        while scheduler.tasks:
            scheduler.advance()
    return pool


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("run", type=Path, help="a run that finished in one job")
    run = RecordedRun(options.parse_args().run)
    plan = run.plan()
    whole = [*plan.batches, plan.finals]
    rows = []
    for workers in (2, 8, 64):
        crews = [
            replay(part, run.result, workers) for part in (plan.batches[:-1], plan.batches, whole)
        ]
        shares = (f"{pool.busy_seconds / (workers * pool.now):.0%}" for pool in crews)
        rows.append([workers, *shares])
    header = ["Workers", "Before the last batch", "Search", "With the final training"]
    print_table(header, rows)

    (start,) = (entry for entry in run.entries if entry["type"] == "start")
    real = max(entry["time"] for entry in run.entries if entry["type"] == "result") - start["time"]
    simulated = replay(whole, run.result, len(start["workers"])).now
    print(f"On its own workers: really {real:.0f} s, simulated {simulated:.0f} s")


if __name__ == "__main__":
    main()
