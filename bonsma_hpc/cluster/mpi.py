"""Under a launcher, each rank but the master is a worker that owns one device."""

from dataclasses import dataclass

from bonsma_hpc.cluster.host import Host
from bonsma_hpc.cluster.mpi_world import World
from bonsma_hpc.cluster.placement import Device, Slot, place_ranks
from bonsma_hpc.cluster.pool import PoolSetup, Tick
from bonsma_hpc.cluster.watchdog import HANG_SECONDS, Watchdog
from bonsma_hpc.errors import CommandError, Stopped
from bonsma_hpc.trials.messages import Fault, Order, Report

ALIVE_SECONDS = 2.0
_GREETING_SECONDS = 120.0


@dataclass(frozen=True)
class Assignment:
    slots: list[Slot]
    setup: PoolSetup
    node_ranks: list[int]
    """The workers on this node. The first stages the frames for all."""


@dataclass(frozen=True)
class Alive:
    pass


@dataclass(frozen=True)
class Unfit:
    """The worker could not get as far as starting a trainer."""

    reason: str


def gather_slots(world: World, device: Device, tick: Tick) -> list[Slot]:
    hosts: dict[int, Host] = {}
    watchdog = Watchdog()
    while missing := [rank for rank in range(1, world.size) if rank not in hosts]:
        tick()
        hosts |= {rank: word for rank, word in world.receive() if isinstance(word, Host)}
        if watchdog.exceeds(_GREETING_SECONDS):
            world.intact = False
            raise Stopped(
                f"Ranks {missing} never reached the master. If they are on other nodes, "
                "set FI_PROVIDER and FI_TCP_IFACE to a network that joins the nodes."
            )
    return place_ranks([hosts[rank] for rank in sorted(hosts)], device)


class MpiPool:
    """Orders and reports travel as (slot, message)."""

    def __init__(self, world: World, slots: list[Slot]) -> None:
        self.slots = slots
        self._world = world
        self._watchdogs: dict[int, Watchdog] = {}
        self._patience = HANG_SECONDS
        self._staging = {slot.worker for slot in slots}

    def start(self, setup: PoolSetup, tick: Tick) -> None:
        self._patience = setup.hang_seconds + 5 * ALIVE_SECONDS
        hosts = {slot.worker: slot.host for slot in self.slots}
        for rank, host in hosts.items():
            node_ranks = [other for other in hosts if hosts[other] == host]
            self._world.send(rank, Assignment(self._slots_of(rank), setup, node_ranks))
            self._watchdogs[rank] = Watchdog()

    def send(self, slot: Slot, order: Order) -> None:
        self._world.send(slot.worker, (slot, order))

    def receive(self) -> list[tuple[Slot, Report]]:
        reports: list[tuple[Slot, Report]] = []
        for rank, word in self._world.receive():
            if isinstance(word, Unfit):
                raise CommandError(f"Cannot start {self._slots_of(rank)[0]}: {word.reason}")
            if rank in self._watchdogs:
                self._watchdogs[rank].reset()
                if not isinstance(word, Alive):
                    self._staging.discard(rank)
                    reports.append(word)
        silent = [
            rank for rank, watchdog in self._watchdogs.items() if watchdog.exceeds(self._patience)
        ]
        return reports + [report for rank in silent for report in self._lose(rank)]

    def _lose(self, rank: int) -> list[tuple[Slot, Report]]:
        """Neighbours that are still staging the frames would wait for this rank for ever."""
        host = self._slots_of(rank)[0].host
        gone = [
            slot
            for slot in self.slots
            if slot.worker in self._watchdogs
            and (slot.worker == rank or (slot.host == host and slot.worker in self._staging))
        ]
        for slot in gone:
            self._watchdogs.pop(slot.worker, None)
        lost = Fault(cause="lost", detail=f"rank {rank} was silent for {self._patience:.0f} s")
        return [(slot, lost) for slot in gone]

    def close(self) -> None:
        """The ranks outlive the pool: `World.end_job` frees them, whether or not it started."""

    def _slots_of(self, rank: int) -> list[Slot]:
        return [slot for slot in self.slots if slot.worker == rank]
