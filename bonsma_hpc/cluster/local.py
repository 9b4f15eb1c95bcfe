"""Without a launcher, the trainers are the master's own children."""

import time

from bonsma_hpc.cluster.defaults import POLL_SECONDS
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import PoolSetup, Tick
from bonsma_hpc.cluster.staging import StagedFrames, choose_site
from bonsma_hpc.cluster.trainer_handle import TrainerHandle
from bonsma_hpc.trials.messages import Order, Report


class LocalPool:
    def __init__(self, slots: list[Slot]) -> None:
        self.slots = slots
        self._staged: StagedFrames | None = None
        self._trainers: dict[Slot, TrainerHandle] = {}

    def start(self, setup: PoolSetup, tick: Tick) -> None:
        if data := setup.data:
            self._staged = StagedFrames(data, choose_site(data.dataset, setup.run_folder))
            self._staged.fill(tick)
        source = self._staged.source if self._staged else None
        for slot in self.slots:
            self._trainers[slot] = TrainerHandle(slot, setup, source)

    def send(self, slot: Slot, order: Order) -> None:
        self._trainers[slot].send(order)

    def receive(self) -> list[tuple[Slot, Report]]:
        reports = [(slot, r) for slot, trainer in self._trainers.items() for r in trainer.poll()]
        if not reports:
            time.sleep(POLL_SECONDS)
        return reports

    def close(self) -> None:
        for trainer in self._trainers.values():
            trainer.close()
        if self._staged:
            self._staged.close()
