"""Everything that asks the master to stop: its caller, its time limit, the Slurm script."""

import time
from collections.abc import Callable

from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.errors import Stopped


class StopConditions:
    def __init__(
        self,
        time_limit: float | None = None,
        should_stop: Callable[[], object] | None = None,
        keeps_nothing: bool = False,
    ) -> None:
        self._script = SlurmScript()
        self._began = time.monotonic()
        self._time_limit = time_limit
        self._should_stop = should_stop
        self._sequel = (
            "Nothing is kept, and the same command starts afresh"
            if keeps_nothing
            else "The same command goes on from here"
        )

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def tick(self) -> None:
        if reason := self._reason():
            raise Stopped(f"Stopped {reason}. {self._sequel}.")

    def _reason(self) -> str | None:
        if self._script.beat() and self._script.asks_to_stop():
            return "at the job script's request"
        if self._time_limit and self.elapsed > self._time_limit:
            return "at the time limit"
        if asker := self._should_stop and self._should_stop():
            return f"by {asker if isinstance(asker, str) else 'the caller'}"
        return None
