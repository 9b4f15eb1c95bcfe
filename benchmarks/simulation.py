"""Workers on a simulated clock, and a whole job on them through the real master and scheduler."""

import heapq
from collections.abc import Callable
from pathlib import Path

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import PoolSetup, Tick
from bonsma_hpc.files import sha256_of
from bonsma_hpc.master.master import run_job
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.rehearsal import made_up_accuracy
from bonsma_hpc.runs.status import Status
from bonsma_hpc.trials.messages import Done, Order, Ready, Report, Train
from bonsma_hpc.trials.trial import Result, SavedModel, Trial


class SimulatedPool:
    ready = Ready(hardware="simulated", backend="none", bfloat16=False)

    def __init__(self, workers: int, outcome: Callable[[Trial], Result]) -> None:
        self.slots = [Slot(worker, "simulated", None, False) for worker in range(workers)]
        self.now = 0.0
        self.busy_seconds = 0.0
        self._outcome = outcome
        self.due: list[tuple[float, int, Report]] = []

    def start(self, setup: PoolSetup, tick: Tick) -> None:
        self.due = [(0.0, slot.worker, self.ready) for slot in self.slots]

    def send(self, slot: Slot, order: Order) -> None:
        if not isinstance(order, Train):  # Told to pause, a trainer finishes instead.
            return
        result = self._outcome(order.trial)
        self.busy_seconds += result.seconds
        heapq.heappush(self.due, (self.now + result.seconds, slot.worker, Done(result=result)))

    def receive(self) -> list[tuple[Slot, Report]]:
        self.now, worker, report = heapq.heappop(self.due)
        return [(self.slots[worker], report)]

    def close(self) -> None:
        self.due.clear()


def made_up_pool(run: Path, workers: int, costs: CostModel | None = None) -> SimulatedPool:
    def made_up(trial: Trial) -> Result:
        accuracy = made_up_accuracy(trial.network, short=False)
        seconds = (costs or CostModel()).seconds(trial)
        result = Result(
            validation_accuracy=accuracy,
            step_seconds=seconds / trial.recipe.steps,
            seconds=seconds,
        )
        if trial.recipe.final:
            (path := run / "checkpoints" / f"{trial.key}.keras").touch()
            result.model = SavedModel(file=f"checkpoints/{path.name}", sha256=sha256_of(path))
            result.test_accuracy = accuracy - 0.01
        return result

    return SimulatedPool(workers, made_up)


def simulate(
    request: Request, workers: int, costs: CostModel | None = None
) -> tuple[Status, SimulatedPool]:
    pool = made_up_pool(request.run, workers, costs)
    return run_job(check_request(request), pool, StopConditions(), lambda status: None), pool
