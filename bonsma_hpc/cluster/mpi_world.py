"""The MPI world: joining it, messages that never spin a core, and leaving it."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from bonsma_hpc.cluster.defaults import POLL_SECONDS
from bonsma_hpc.cluster.watchdog import Watchdog
from bonsma_hpc.errors import BadInput

MASTER = 0
# Our own script's word comes first; under mpiexec in a job, Slurm counts only MPI's helpers.
_SIZE_VARIABLES = ("BONSMA_RANKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_JOIN_SECONDS = 300
_FAREWELL_SECONDS = 15
_LEAVE_SECONDS = 30


@dataclass(frozen=True)
class Quit:
    """From the master, the end of a job. From a worker, the last thing that it says."""

    for_good: bool


def promised_ranks() -> int:
    sizes = (os.environ.get(name, "") for name in _SIZE_VARIABLES)
    return next((int(size) for size in sizes if size.isdigit()), 1)


class World:
    joined: ClassVar["World | None"] = None
    """MPI can be joined only once in a process, which may run many jobs."""

    def __init__(self) -> None:
        # MPI_Init can hang for good on the wrong network interface; the alarm ends the process.
        signal.alarm(_JOIN_SECONDS)
        try:
            import mpi4py

            mpi4py.rc.finalize = False
            mpi4py.rc.thread_level = "serialized"
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise BadInput(
                f"Started as {promised_ranks()} ranks, but no MPI library loads "
                f"({str(error).splitlines()[0]}). Install the mpich extra, or load your site's MPI."
            ) from error
        finally:
            signal.alarm(0)
        self._mpi = MPI
        self._comm = MPI.COMM_WORLD
        self.rank: int = self._comm.Get_rank()
        self.size: int = self._comm.Get_size()
        self.error: type[Exception] = MPI.Exception
        self.intact = True
        """False once a rank is lost, which would make an orderly exit hang."""
        self._sending: list[MPI.Request] = []
        self._job = 0
        """Each message's tag, so that none that is late is taken for the next job's."""
        if self.size != promised_ranks():
            raise BadInput(
                f"{promised_ranks()} ranks were started, but MPI sees a world of {self.size}: the "
                "launcher and the MPI library do not match.\nUse srun --mpi=pmi2 with MPICH, or "
                "--mpi=pmix with Open MPI, and give Apptainer neither --cleanenv nor --containall."
            )
        World.joined = self

    def send(self, rank: int, message: object) -> None:
        self._sending.append(self._comm.isend(message, rank, self._job))

    def receive(self) -> list[tuple[int, Any]]:
        """All messages that have come in. A blocking receive would spin, so this sleeps if none."""
        self._sending = [request for request in self._sending if not request.Test()]
        messages, status = [], self._mpi.Status()
        while found := self._comm.improbe(status=status):
            message, self._job = found.recv(), max(self._job, status.Get_tag())
            if status.Get_tag() == self._job:
                messages.append((status.Get_source(), message))
        if not messages:
            time.sleep(POLL_SECONDS)
        return messages

    def end_job(self, for_good: bool = False) -> None:
        """For the master to call. A worker that does not answer makes the exit an abort."""
        self._job += 1
        busy, watchdog = set(range(1, self.size)), Watchdog()
        with suppress(self.error):
            for rank in busy:
                self.send(rank, Quit(for_good))
            while for_good and busy and not watchdog.exceeds(_FAREWELL_SECONDS):
                busy -= {rank for rank, word in self.receive() if isinstance(word, Quit)}
        self.intact &= not (for_good and busy)

    def leave(self, exit_status: int) -> None:
        World.joined = None
        if self.rank == MASTER and self.intact:
            self.end_job(for_good=True)
        signal.alarm(_LEAVE_SECONDS)
        if not self.intact:
            self._comm.Abort(exit_status)
        self._mpi.Finalize()
        signal.alarm(0)
