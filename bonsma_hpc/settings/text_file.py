"""What settings, study and network files share: their encoding, and their limits."""

import io
from collections.abc import Mapping
from pathlib import Path

from bonsma_hpc.errors import BadInput

MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 32
MAX_ITEMS = 100_000
# What NumPy draws for a seed.
_NUMBER_BITS = 128
MAX_NUMBER = 2**_NUMBER_BITS


def read_text(path: Path, what: str, remedy: str = "") -> str:
    """`what` names the kind of file. The `remedy` is for what may be another file altogether."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the {what} {path}: {error.strerror}.{remedy}") from error
    if len(content) > MAX_FILE_BYTES:
        raise BadInput(
            f"{path} is too large to be a {what}: the limit is {MAX_FILE_BYTES:,} bytes.{remedy}"
        )
    try:
        return (
            io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
            .read()
            .replace("\N{NO-BREAK SPACE}", " ")
        )
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.{remedy}") from error


def too_deep(name: object) -> BadInput:
    return BadInput(f"{name} is nested too deeply: the limit is {MAX_NESTING} levels.")


def require_bounded(value: object, name: object, level: int = 1) -> None:
    """In its nesting, lists and whole numbers, so that it can be walked and printed."""
    if isinstance(value, int) and abs(value) > MAX_NUMBER:
        raise BadInput(f"{name} has a number that is too large: the limit is 2^{_NUMBER_BITS}.")
    if isinstance(value, list | tuple | range) and value[MAX_ITEMS:]:
        raise BadInput(f"{name} has a list that is too long: the limit is {MAX_ITEMS:,} items.")
    if isinstance(value, Mapping | list | tuple):
        if level > MAX_NESTING:
            raise too_deep(name)
        for item in value.values() if isinstance(value, Mapping) else value:
            require_bounded(item, name, level + 1)
