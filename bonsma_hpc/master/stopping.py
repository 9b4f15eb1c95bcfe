"""Everything that asks the master to stop: signals, its time limit, the Slurm script."""

import signal
import time

from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.errors import Stopped

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
_BEAT_SECONDS = 1.0


class StopConditions:
    def __init__(self, time_limit: float | None = None) -> None:
        self.script = SlurmScript()
        self._began = time.monotonic()
        self._time_limit = time_limit
        self._beat_at = -_BEAT_SECONDS
        self._reason: str | None = None
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_signal)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def tick(self) -> None:
        if self.elapsed - self._beat_at >= _BEAT_SECONDS:
            self._beat_at = self.elapsed
            self.script.beat()
            if self.script.asks_to_stop():
                self._reason = "at the job script's request"
        if self._time_limit and self.elapsed > self._time_limit:
            self._reason = "at the time limit"
        if self._reason:
            raise Stopped(f"Stopped {self._reason}. The same command goes on from here.")

    def _on_signal(self, number: int, frame: object) -> None:
        self._reason = f"by {signal.Signals(number).name}"
