"""The share of worker time spent training: recorded searches, replayed on other numbers of workers.

The real algorithm, evaluator and scheduler run against a simulated clock. Trainings take what they
took, and the master's own work takes the CPU time that it takes now. The time runs from when the
trainers are ready to the end of the last final training.
"""

import argparse
import heapq
import math
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.common import print_table
from benchmarks.simulation import SimulatedPool
from bonsma_hpc.cluster.defaults import POLL_SECONDS
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.master.evaluator import Evaluator
from bonsma_hpc.master.search_run import SearchRun
from bonsma_hpc.planning.gpu_budget import GpuBudget
from bonsma_hpc.runs.events import TrialEnded
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.trials.messages import Done, Order, Report, Restart, Train
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result, Trial

# A trainer's memory only grows, give or take, so a fall to this share shows a new process.
_FRESH_MEMORY = 0.8


class Pauses(NamedTuple):
    """What a trainer spends on other things than training."""

    between_trials: float
    replacement: float
    trials_until_replaced: float


class Share(NamedTuple):
    seconds: float
    busy: float


def pauses_of(trials: list[TrialEnded], speed: float = 1.0) -> Pauses:
    """Medians, since some gaps are waits for a batch to end."""
    by_worker = defaultdict(list)
    for trial in trials:
        by_worker[trial.host, trial.worker].append(trial)
    usual, replacing, lives = [], [], []
    for own in by_worker.values():
        born = 0
        for done, (before, after) in enumerate(pairwise(own), 1):
            gap = max(0, after.time - after.seconds - before.time) / speed
            if after.trainer_bytes < _FRESH_MEMORY * before.trainer_bytes:
                replacing.append(gap)
                lives.append(done - born)
                born = done
            else:
                usual.append(gap)
    return Pauses(median(usual or [0]), median(replacing or [0]), median(lives or [math.inf]))


class PolledPool(SimulatedPool):
    """Its clock also runs while the master works, and the master sees reports only by polling."""

    def __init__(self, workers: int, results: dict[str, Result], root: Path, pauses: Pauses):
        super().__init__(workers, self._recorded)
        self._results, self._root, self._pauses = results, root, pauses
        self._trials_done: Counter[Slot] = Counter()
        self._cpu_seconds = time.process_time()

    def send(self, slot: Slot, order: Order) -> None:
        self._catch_up()
        if isinstance(order, Restart):
            self._trials_done[slot] = 0
            heapq.heappush(self.due, (self.now + self._pauses.replacement, slot.worker, self.ready))
        elif isinstance(order, Train):
            self._trials_done[slot] += 1
            is_worn = self._trials_done[slot] >= self._pauses.trials_until_replaced
            result = self._recorded(order.trial)
            end = self.now + result.seconds + self._pauses.between_trials
            heapq.heappush(self.due, (end, slot.worker, Done(result=result, worn=is_worn)))

    def receive(self) -> list[tuple[Slot, Report]]:
        self._catch_up()
        reports = []
        while self.due and self.due[0][0] <= self.now:
            _, worker, report = heapq.heappop(self.due)
            reports.append((self.slots[worker], report))
        self.now += 0 if reports else POLL_SECONDS
        return reports

    def _catch_up(self) -> None:
        before, self._cpu_seconds = self._cpu_seconds, time.process_time()
        self.now += self._cpu_seconds - before

    def _recorded(self, trial: Trial) -> Result:
        """One that the run lacks was asked for ahead in vain, or else `replay` says so."""
        result = self._results.get(trial.key, Result(diverged="not recorded")).model_copy()
        if result.model:
            (self._root / result.model.file).touch()
        return result


def replay(run: StoredRun, workers: int, by_cpu_time: bool = False) -> Share:
    record, trials, speed = run.record, run.trials, 1.0
    assert record
    results = {trial.key: Result(**dict(trial)) for trial in trials}
    if by_cpu_time:
        speed = sum(t.seconds for t in trials) / sum(t.cpu_seconds for t in trials)
        for result in results.values():
            result.step_seconds *= result.cpu_seconds / result.seconds
            result.setup_seconds *= result.cpu_seconds / result.seconds
            result.seconds = result.cpu_seconds
    recipes = record.data.recipes(record.settings, record.precision)
    with tempfile.TemporaryDirectory() as scratch:
        writer = RunWriter(Layout(Path(scratch)), lambda: None, lambda: 0.0)
        pool = PolledPool(workers, results, Path(scratch), pauses_of(trials, speed))
        evaluator = Evaluator(pool, PoolSetup(), writer, lambda: None, lambda: None)
        budget = GpuBudget(None, writer, evaluator.costs, lambda: workers, workers)
        search = SearchRun(SearchSpec(recipes, len(record.data.classes)), writer, budget)
        evaluator.start_trainers()
        began = pool.now
        evaluator.run([search])
    if not search.trials.keys() <= results.keys():
        sys.exit(f"This version's search asks for other trainings than {run.layout.root} holds.")
    seconds = pool.now - began
    return Share(seconds, sum(results[key].seconds for key in search.trials) / (workers * seconds))


def measured(run: StoredRun) -> Share:
    (start,) = run.starts
    seconds = run.trials[-1].time - start.time
    return Share(seconds, sum(t.seconds for t in run.trials) / (len(start.workers) * seconds))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="finished, with one trainer a worker"
    )
    options.add_argument("--workers", type=int, nargs="+", default=[2, 8, 16, 64])
    options.add_argument(
        "--cpu-time", action="store_true", help="for runs on CPUs that had other work too"
    )
    chosen = options.parse_args()
    shares, checks = [], []
    for path in chosen.runs:
        run = StoredRun(path)
        if run.status.state != "finished" or run.status.searches:
            options.error(f"{path} is not one finished search")
        replays = (replay(run, workers, chosen.cpu_time) for workers in chosen.workers)
        shares.append([path.name, len(run.trials), *(f"{each.busy:.0%}" for each in replays)])
        if len(run.starts) == 1:  # Between two jobs the clock means nothing.
            own = len(run.starts[0].workers)
            both = measured(run), replay(run, own)
            checks.append([path.name, own, *(f"{s.seconds:.0f} s, {s.busy:.0%}" for s in both)])
    print_table(["Run", "Trainings", *(f"Busy on {count}" for count in chosen.workers)], shares)
    if checks:
        print_table(["Run", "Its own workers", "Really", "Simulated"], checks)


if __name__ == "__main__":
    main()
