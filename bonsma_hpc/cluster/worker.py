"""A worker rank: stages the frames, then relays between the master and its trainers."""

import math
import time
from collections import deque
from contextlib import ExitStack, closing
from typing import Any, NoReturn

from bonsma_hpc.cluster.host import Host
from bonsma_hpc.cluster.mpi import ALIVE_SECONDS, Alive, Assignment, Unfit
from bonsma_hpc.cluster.mpi_world import MASTER, Quit, World
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import SplitData
from bonsma_hpc.cluster.staging import StagedFrames, choose_site
from bonsma_hpc.cluster.trainer_handle import TrainerHandle
from bonsma_hpc.errors import CommandError


class _Dismissed(Exception):
    def __init__(self, order: Quit) -> None:
        self.order = order


class Worker:
    def __init__(self, world: World) -> None:
        self._world = world
        self._inboxes: dict[int, deque[Any]] = {rank: deque() for rank in range(world.size)}
        self._spoke_at = math.inf  # Between jobs nobody listens.

    def serve(self) -> Quit:
        """Work for one job, until the master ends it."""
        self._world.send(MASTER, Host.here())
        try:
            self._work(self._wait_for(MASTER))
        except _Dismissed as dismissed:
            return dismissed.order

    def _work(self, assignment: Assignment) -> NoReturn:
        self._spoke_at = time.monotonic()
        with ExitStack() as resources:
            try:
                trainers = self._prepare(assignment, resources)
            except (CommandError, OSError) as error:
                self._world.send(MASTER, Unfit(str(error)))
                while True:
                    self._listen()
            self._relay(trainers)

    def _prepare(self, assignment: Assignment, resources: ExitStack) -> dict[Slot, TrainerHandle]:
        data = assignment.setup.data
        source = self._stage(assignment, data, resources).source if data else None
        return {
            slot: resources.enter_context(closing(TrainerHandle(slot, assignment.setup, source)))
            for slot in assignment.slots
        }

    def _stage(self, assignment: Assignment, data: SplitData, resources: ExitStack) -> StagedFrames:
        leader, *followers = assignment.node_ranks
        if self._world.rank != leader:
            staged = resources.enter_context(closing(StagedFrames(data, self._wait_for(leader))))
            self._world.send(leader, "opened")
            self._wait_for(leader)
            return staged
        site = choose_site(data.dataset, assignment.setup.run_folder)
        if site.is_copy:
            resources.callback(site.path.unlink, missing_ok=True)
        staged = resources.enter_context(closing(StagedFrames(data, site)))
        for follower in followers:
            self._world.send(follower, site)
        for follower in followers:
            self._wait_for(follower)
        staged.fill(self._listen)
        for follower in followers:
            self._world.send(follower, "filled")
        return staged

    def _relay(self, trainers: dict[Slot, TrainerHandle]) -> NoReturn:
        orders = self._inboxes[MASTER]
        while True:
            self._listen()
            while orders:
                slot, order = orders.popleft()
                trainers[slot].send(order)
            for slot, trainer in trainers.items():
                for report in trainer.poll():
                    self._world.send(MASTER, (slot, report))

    def _wait_for(self, rank: int) -> Any:
        while not self._inboxes[rank]:
            self._listen()
        return self._inboxes[rank].popleft()

    def _listen(self) -> None:
        if time.monotonic() - self._spoke_at > ALIVE_SECONDS:
            self._world.send(MASTER, Alive())
            self._spoke_at = time.monotonic()
        messages = self._world.receive()
        if quits := [word for _, word in messages if isinstance(word, Quit)]:
            raise _Dismissed(quits[-1])
        for rank, word in messages:
            self._inboxes[rank].append(word)
