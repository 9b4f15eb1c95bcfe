"""How long another process has said nothing."""

import time

HANG_SECONDS = 600.0  # The default of --hang-time.
_LONGEST_GLANCE = 1.0


class Watchdog:
    """Counts only time spent watching, so a suspended job does not wake to find all hung."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = 0.0
        self._last_look = time.monotonic()

    def exceeds(self, seconds: float) -> bool:
        now = time.monotonic()
        self._seconds += min(now - self._last_look, _LONGEST_GLANCE)
        self._last_look = now
        return self._seconds > seconds
