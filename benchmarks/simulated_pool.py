"""Workers on a simulated clock, whose trainings take as long as their results say."""

import heapq
from collections.abc import Callable

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import PoolSetup, Tick
from bonsma_hpc.trials.messages import Done, Order, Ready, Report, Train
from bonsma_hpc.trials.trial import Result, Trial


class SimulatedPool:
    def __init__(self, workers: int, outcome: Callable[[Trial], Result]) -> None:
        self.slots = [Slot(worker, "simulated", None, False) for worker in range(workers)]
        self.now = 0.0
        self.busy_seconds = 0.0
        self._outcome = outcome
        self._due: list[tuple[float, int, Report]] = []

    def start(self, setup: PoolSetup, tick: Tick) -> None:
        ready = Ready(hardware="simulated", backend="none", bfloat16=False)
        self._due = [(0.0, slot.worker, ready) for slot in self.slots]

    def send(self, slot: Slot, order: Order) -> None:
        assert isinstance(order, Train)
        result = self._outcome(order.trial)
        self.busy_seconds += result.seconds
        heapq.heappush(self._due, (self.now + result.seconds, slot.worker, Done(result=result)))

    def receive(self) -> list[tuple[Slot, Report]]:
        self.now, worker, report = heapq.heappop(self._due)
        return [(self.slots[worker], report)]

    def close(self) -> None:
        self._due.clear()
