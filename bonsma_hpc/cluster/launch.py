"""Gives this process its role: the master, which makes a pool, or one of its workers."""

import atexit
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from bonsma_hpc.cluster.defaults import STOP_SIGNALS
from bonsma_hpc.cluster.host import Host
from bonsma_hpc.cluster.local import LocalPool
from bonsma_hpc.cluster.mpi import MpiPool, gather_slots
from bonsma_hpc.cluster.mpi_world import MASTER, Quit, World, promised_ranks
from bonsma_hpc.cluster.placement import Device, place_locally, share_gpus
from bonsma_hpc.cluster.pool import Pool, Tick
from bonsma_hpc.cluster.worker import Worker
from bonsma_hpc.errors import Stopped, WorkerExit
from bonsma_hpc.logs import Log

log = Log(__name__)


@contextmanager
def as_master() -> Iterator[None]:
    """Around one job. Under a launcher only rank 0 enters; the others serve it until it exits."""
    if promised_ranks() == 1:
        yield
        return
    if not (world := World.joined):
        world = World()
        if world.rank != MASTER:
            _serve(world)
        atexit.register(_leave_at_exit)
    try:
        yield
    except world.error as error:
        world.intact = False
        cause = str(error).splitlines()[0]
        raise Stopped(f"A rank was lost ({cause}). Run the command again.") from error
    finally:
        if world.intact:
            world.end_job()


def make_pool(
    device: Device,
    workers: int | None,
    tick: Tick,
    threads: int = 1,
    trainers_per_gpu: int | None = None,
) -> Pool:
    if world := World.joined:
        if (workers or 1) > 1:
            log.info("Ignoring --workers: every rank but the first is a worker")
            workers = None
        slots = gather_slots(world, device, tick)
    else:
        slots = place_locally(Host.here(), device, workers, threads)
    for slot in slots:
        log.info("%s", slot.describe())
    # Whoever counts the trainers gets no more than that.
    slots = share_gpus(slots, trainers_per_gpu or (1 if workers else None), threads)
    return MpiPool(world, slots) if world else LocalPool(slots)


def _leave_at_exit() -> None:
    if World.joined:  # Python sets last_value when a script ends with an exception.
        World.joined.leave(int(hasattr(sys, "last_value")))


def _serve(world: World) -> NoReturn:
    # The master decides when to stop, so that trainers can first save their work.
    if threading.current_thread() is threading.main_thread():
        for name in STOP_SIGNALS:
            signal.signal(signal.Signals[name], lambda *_: None)
    try:
        while not Worker(world).serve().for_good:
            pass
        world.send(MASTER, Quit(for_good=True))
    except Exception:
        traceback.print_exc()
        world.intact = False
    world.leave(Stopped.exit_status)
    raise WorkerExit
