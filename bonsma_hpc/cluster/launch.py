"""Gives this process its role: the master, with a pool, or one of its workers."""

import logging
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from bonsma_hpc.cluster.local import LocalPool
from bonsma_hpc.cluster.mpi import MpiPool, dismiss_workers, gather_slots
from bonsma_hpc.cluster.mpi_world import MASTER, World, promised_ranks
from bonsma_hpc.cluster.placement import Device, Host, place_locally, share_gpus
from bonsma_hpc.cluster.pool import Pool, Tick
from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.cluster.worker import Worker
from bonsma_hpc.errors import RankExit, Stopped, announce
from bonsma_hpc.master.stopping import STOP_SIGNALS

log = logging.getLogger(__name__)


class Hiring:
    """Makes the pool, once the master knows its settings."""

    def __init__(self, world: World | None, device: Device, workers: int | None) -> None:
        self._world = world
        self._device: Device = device
        self._workers = workers

    def pool(self, threads: int, tick: Tick, trainers_per_gpu: int = 1) -> Pool:
        if self._world:
            if (self._workers or 1) > 1:
                log.info("Ignoring --workers: every rank but the first is a worker")
            slots = gather_slots(self._world, self._device, tick)
        else:
            slots = place_locally(Host.here(), self._device, self._workers, threads)
        for slot in slots:
            log.info("%s", slot.describe())
        slots = share_gpus(slots, trainers_per_gpu)
        return MpiPool(self._world, slots) if self._world else LocalPool(slots)


def launch(lead: Callable[[Hiring], None], device: Device, workers: int | None) -> None:
    """Run `lead` on the master. Under a launcher, this ends the process."""
    if promised_ranks() == 1:
        lead(Hiring(None, device, workers))
        return
    world = World()
    if world.rank == MASTER:
        _end_as_master(world, lambda: lead(Hiring(world, device, workers)))
    _end_as_worker(world)


def _end_as_master(world: World, lead: Callable[[], None]) -> NoReturn:
    failure: Exception | None = None
    try:
        lead()
    except world.error as error:
        world.intact = False
        failure = Stopped(f"A rank was lost ({str(error).splitlines()[0]}). Run the command again.")
    except Exception as error:
        failure = error
    # Said before leaving MPI, which may hang or kill us.
    exit_status, message = announce(failure)
    SlurmScript().give_verdict(exit_status, message)
    sys.stdout.flush()
    if world.intact:
        with suppress(world.error):
            dismiss_workers(world)
    world.leave(exit_status)
    raise RankExit(exit_status)


def _end_as_worker(world: World) -> NoReturn:
    # The master decides when to stop, so that trainers can first save their work.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    try:
        Worker(world).serve()
    except Exception:
        traceback.print_exc()
        world.intact = False
    world.leave(Stopped.exit_status)
    raise RankExit(0)
