"""Log lines: to the `bonsma_hpc` logger, and also to the file of the run that is in hand."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"

_run_log: ContextVar[Path | list[str] | None] = ContextVar("run_log", default=None)


class Log(logging.LoggerAdapter[logging.Logger]):
    """A handler would need the caller's log level changed, and would mix two threads' runs."""

    def __init__(self, name: str) -> None:
        super().__init__(logging.getLogger(name))

    def log(self, level: int, msg: object, *args: object, **details: Any) -> None:
        keep_lines([f"{time.strftime(TIME_FORMAT)} {str(msg) % args if args else msg}\n"])
        super().log(level, msg, *args, **details)


def keep_lines(lines: list[str]) -> None:
    match _run_log.get():
        case Path() as path:
            with suppress(OSError), path.open("a", -1, "utf-8", "backslashreplace") as file:
                file.writelines(lines)
        case list() as held:
            held += lines


@contextmanager
def also_logging_to(place: Path | list[str]) -> Iterator[None]:
    before = _run_log.set(place)
    try:
        yield
    finally:
        _run_log.reset(before)
