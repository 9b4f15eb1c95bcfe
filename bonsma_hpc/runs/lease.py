"""One master at a time holds a run folder, by a claim that it keeps touching.

Claims are numbered files and the highest counts. Creating a file exclusively is atomic on shared
file systems too, so of two masters that take over at once, only one succeeds.
"""

import os
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

import psutil
from pydantic import BaseModel, Field, ValidationError

from bonsma_hpc.errors import BadInput, CommandError
from bonsma_hpc.logs import Log

BEAT_SECONDS = 1.0
EXPIRY_SECONDS = 60.0
_CLOCK_SKEW_SECONDS = 240.0

log = Log(__name__)


class LeaseLost(CommandError):
    pass


class Holder(BaseModel):
    host: str
    pid: Annotated[int, Field(ge=0, lt=2**31)]
    process_space: str
    """Two processes can look each other up only if this is the same."""
    started: float
    slurm_job: str | None
    slurm_restarts: int

    @classmethod
    def this_process(cls) -> Self:
        space = socket.gethostname()
        with suppress(OSError):
            space += Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            space += str(Path("/proc/self/ns/pid").readlink())
        job = os.environ.get("SLURM_JOB_ID")
        return cls(
            host=socket.gethostname(),
            pid=os.getpid(),
            process_space=space,
            started=_age_at_start(psutil.Process()),
            slurm_job=job and f"{job}@{os.environ.get('SLURM_CLUSTER_NAME', '')}",
            slurm_restarts=int(os.environ.get("SLURM_RESTART_COUNT", 0)),
        )

    def is_known_dead(self) -> bool:
        here = Holder.this_process()
        if self.slurm_job == here.slurm_job and self.slurm_restarts < here.slurm_restarts:
            return True
        if self.process_space != here.process_space:
            return False
        try:
            process = psutil.Process(self.pid)
            reused = abs(_age_at_start(process) - self.started) > 2
            return bool(reused or process.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True
        except psutil.AccessDenied:
            return False

    def __str__(self) -> str:
        job = f", Slurm job {self.slurm_job.split('@')[0]}" if self.slurm_job else ""
        return f"process {self.pid} on {self.host}{job}"


def _age_at_start(process: psutil.Process) -> float:
    """Seconds from boot to the process's start, which setting the clock does not change."""
    return float(process.create_time() - psutil.boot_time())


class Claim:
    """The highest claim in a folder as it stands; number 0 if there is none."""

    def __init__(self, folder: Path) -> None:
        self.number = max(_numbers(folder), default=0)
        self.holder: Holder | None = None
        self.touched = 0.0
        path = folder / str(self.number)
        # Opening the file, unlike stat alone, gets past NFS's attribute cache.
        with suppress(FileNotFoundError, ValidationError), path.open("rb") as file:
            self.touched = os.fstat(file.fileno()).st_mtime
            self.holder = Holder.model_validate_json(file.read())

    def is_over(self, after_seconds: float) -> bool:
        stale = time.time() - self.touched > after_seconds
        return stale or (self.holder is not None and self.holder.is_known_dead())


def is_held(folder: Path) -> bool:
    return folder.is_dir() and not Claim(folder).is_over(EXPIRY_SECONDS)


def _numbers(folder: Path) -> list[int]:
    return [int(path.name) for path in folder.iterdir() if re.fullmatch("[1-9][0-9]*", path.name)]


class Lease:
    def __init__(
        self, folder: Path, tick: Callable[[], None], expiry: float = EXPIRY_SECONDS
    ) -> None:
        self._folder = folder
        self._tick = tick
        self._expiry = expiry
        self._released = threading.Event()
        self._beat = threading.Thread(target=self._keep_touching, daemon=True)

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        last = Claim(self._folder)
        if not last.is_over(self._expiry + _CLOCK_SKEW_SECONDS):
            self._wait_out(last)
        self._number = last.number + 1
        self._path = self._folder / str(self._number)
        try:
            with self._path.open("x") as file:
                file.write(Holder.this_process().model_dump_json())
            self.check()
        except (FileExistsError, LeaseLost):
            raise self._refusal() from None
        except OSError:
            self._path.unlink(missing_ok=True)
            raise
        for number in _numbers(self._folder):
            if number < self._number:
                (self._folder / str(number)).unlink(missing_ok=True)
        self._beat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._beat.join()
        with suppress(OSError):
            os.utime(self._path, (0, 0))  # Long expired, and it needs no room on a full disk.

    def check(self) -> None:
        """Call before each write to the run folder."""
        if not self._folder.is_dir() or max(_numbers(self._folder), default=0) != self._number:
            raise LeaseLost(
                f"{self._folder.parent} was moved, or taken over by another job; this one stops."
            )

    def _keep_touching(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)

    def _wait_out(self, last: Claim) -> None:
        """Watch for a heartbeat, which needs no agreement between the nodes' clocks."""
        log.info(
            "The run is claimed by %s; waiting up to %.0f s to see whether that is alive",
            last.holder or "another process",
            self._expiry,
        )
        end = time.monotonic() + self._expiry
        while time.monotonic() < end:
            time.sleep(BEAT_SECONDS / 4)
            self._tick()
            now = Claim(self._folder)
            if now.number == last.number and now.is_over(self._expiry + _CLOCK_SKEW_SECONDS):
                return
            if (now.number, now.touched) != (last.number, last.touched):
                raise self._refusal()

    def _refusal(self) -> BadInput:
        holder = Claim(self._folder).holder or "another process"
        return BadInput(
            f"{self._folder.parent} is in use by {holder}. "
            "Wait for that job, cancel it, or choose another run folder."
        )
