"""Log lines: to the `bonsma_hpc` logger, and also to the file of the run that is in hand."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"

_run_log: ContextVar[Path | None] = ContextVar("run_log", default=None)


class Log(logging.LoggerAdapter[logging.Logger]):
    """A handler would need the caller's log level changed, and would mix two threads' runs."""

    def __init__(self, name: str) -> None:
        super().__init__(logging.getLogger(name))

    def log(self, level: int, msg: object, *args: object, **details: Any) -> None:
        if path := _run_log.get():
            with suppress(OSError), path.open("a", -1, "utf-8", "backslashreplace") as file:
                print(time.strftime(TIME_FORMAT), str(msg) % args if args else msg, file=file)
        super().log(level, msg, *args, **details)


@contextmanager
def also_logging_to(path: Path) -> Iterator[None]:
    before = _run_log.set(path)
    try:
        yield
    finally:
        _run_log.reset(before)
