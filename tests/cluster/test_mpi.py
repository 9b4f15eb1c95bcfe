from types import SimpleNamespace

from bonsma_hpc.cluster.mpi import ALIVE_SECONDS, Alive, MpiPool
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import PoolSetup


def test_a_rank_lost_while_staging_takes_the_neighbours_that_wait_for_it():
    slots = [Slot(1, "n1", None, False), Slot(2, "n1", None, False), Slot(3, "n2", None, False)]
    world = SimpleNamespace(send=lambda *_: None, receive=lambda: [(2, Alive()), (3, Alive())])
    pool = MpiPool(world, slots)
    pool.start(PoolSetup(hang_seconds=0.5 - 5 * ALIVE_SECONDS), lambda: None)
    while not (reports := pool.receive()):
        pass
    assert [(slot.worker, fault.cause) for slot, fault in reports] == [(1, "lost"), (2, "lost")]
