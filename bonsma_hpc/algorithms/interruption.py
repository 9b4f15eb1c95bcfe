"""Lets a job stop while an algorithm works between two requests, which can take minutes.

The job's function is not an argument, because a plug-in's signature is fixed. It changes no answer.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SECONDS = 0.1
_TICK: ContextVar[Callable[[], None]] = ContextVar("tick", default=lambda: None)


@contextmanager
def interrupted_by(tick: Callable[[], None]) -> Iterator[None]:
    """Within it, algorithms call `tick` ten times a second, and it stops them by raising."""
    due = 0.0

    def when_due() -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS
            tick()

    token = _TICK.set(when_due)
    try:
        yield
    finally:
        _TICK.reset(token)


def allow_interruption() -> None:
    """For each turn of a loop whose length the settings decide."""
    _TICK.get()()
