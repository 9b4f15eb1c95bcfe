"""The MPI world: joining it, messages that never spin a core, and leaving it."""

import os
import signal
import time
from typing import Any

from bonsma_hpc.cluster.pool import POLL_SECONDS
from bonsma_hpc.errors import BadInput

MASTER = 0
# Our own script's word comes first; under mpiexec in a job, Slurm counts only MPI's helpers.
_SIZE_VARIABLES = ("BONSMA_RANKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_JOIN_SECONDS = 300
_LEAVE_SECONDS = 30


def promised_ranks() -> int:
    sizes = (os.environ.get(name, "") for name in _SIZE_VARIABLES)
    return next((int(size) for size in sizes if size.isdigit()), 1)


class World:
    def __init__(self) -> None:
        # MPI_Init can hang for good on the wrong network interface; the alarm ends the process.
        signal.alarm(_JOIN_SECONDS)
        try:
            import mpi4py

            mpi4py.rc.finalize = False
            mpi4py.rc.thread_level = "funneled"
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
        if self.size != promised_ranks():
            raise BadInput(
                f"{promised_ranks()} ranks were started, but MPI sees a world of {self.size}: the "
                "launcher and the MPI library do not match.\nUse srun --mpi=pmi2 with MPICH, or "
                "--mpi=pmix with Open MPI, and give Apptainer neither --cleanenv nor --containall."
            )

    def send(self, rank: int, message: object) -> None:
        self._sending.append(self._comm.isend(message, rank))

    def receive(self) -> list[tuple[int, Any]]:
        """All messages that have come in. A blocking receive would spin, so this sleeps if none."""
        self._sending = [request for request in self._sending if not request.Test()]
        messages, status = [], self._mpi.Status()
        while found := self._comm.improbe(status=status):
            messages.append((status.Get_source(), found.recv()))
        if not messages:
            time.sleep(POLL_SECONDS)
        return messages

    def leave(self, exit_status: int) -> None:
        signal.alarm(_LEAVE_SECONDS)
        if not self.intact:
            self._comm.Abort(exit_status)
        self._mpi.Finalize()
        signal.alarm(0)
