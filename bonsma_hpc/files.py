"""Writes that survive a kill at any instant: a file is either the old one or the new one."""

import hashlib
import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to; on success it is synced and becomes `path`."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def append_to_zip(path: Path, member: str, text: str) -> None:
    """To a file that is still unfinished. One that is no zip archive gets one at its end."""
    with zipfile.ZipFile(path, "a") as archive:
        # A ZipInfo has a fixed date, so the same content gives the same bytes.
        archive.writestr(zipfile.ZipInfo(member), text, zipfile.ZIP_DEFLATED)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
