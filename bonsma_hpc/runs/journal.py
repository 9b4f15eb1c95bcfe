"""The append-only file of a run's events: one JSON object a line, each with its checksum."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from bonsma_hpc.files import sync
from bonsma_hpc.logs import Log
from bonsma_hpc.runs.events import Event, Stamped

_EVENTS: TypeAdapter[Event] = TypeAdapter(Event)

log = Log(__name__)


def read_events(path: Path) -> Iterator[Event]:
    """The sound ones. What a damaged line recorded is simply done again."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):  # It is being written, or a kill tore it.
                return
            try:
                entry = json.loads(line)
                if entry.pop("crc") != _checksum(entry):
                    raise ValueError("wrong checksum")
                yield _EVENTS.validate_python(entry)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                log.warning("Line %d of %s is damaged and is ignored", number, path)


def open_journal(path: Path) -> None:
    """Create it, or drop a last line that a kill tore."""
    with path.open("ab+") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)
    sync(path.parent)


def append_event(path: Path, event: Stamped) -> None:
    entry = event.model_dump(mode="json")
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry | {"crc": _checksum(entry)}) + "\n")
        file.flush()
        os.fsync(file.fileno())


def _checksum(entry: object) -> int:
    return zlib.crc32(json.dumps(entry).encode())
