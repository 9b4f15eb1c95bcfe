"""Files through which the master and slurm/search.sh, outside the container, talk.

A rank's exit status does not survive srun, and Slurm's signals do not reliably reach a rank.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from bonsma_hpc.files import write_text

_BEAT_SECONDS = 1.0


class SlurmScript:
    """Does nothing where the script did not start us."""

    def __init__(self) -> None:
        name = os.environ.get("BONSMA_JOB_DIR")
        self._root = Path(name) if name else None
        self._next_beat = 0.0

    def asks_to_stop(self) -> bool:
        return self._root is not None and (self._root / "stop").exists()

    def beat(self) -> bool:
        """At most once a second, to spare the shared file system. Returns whether it did."""
        if not self._root or (now := time.monotonic()) < self._next_beat:
            return False
        self._next_beat = now + _BEAT_SECONDS
        with suppress(OSError):
            (self._root / "heartbeat").write_text(f"{time.time()}\n")
        return True

    def note_progress(self) -> None:
        if self._root:
            with suppress(OSError):
                (self._root / "progress").touch()

    def give_verdict(self, exit_status: int, message: str) -> None:
        if self._root:
            with suppress(OSError):
                write_text(self._root / "verdict", f"{exit_status}\n{message}\n")
