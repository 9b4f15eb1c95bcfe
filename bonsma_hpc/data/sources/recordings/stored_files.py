"""The bytes of a file, on its own or in a tar or zip archive.

The sigmf library's archive reader takes one recording from an archive, and holds it in memory.
"""

import errno
import hashlib
import lzma
import os
import posixpath
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Self

from bonsma_hpc.data import layout
from bonsma_hpc.data.sources.source import LayoutError

ReadBytes = Callable[[int, int], bytes]
"""Gives a count of bytes from a start."""


@dataclass(frozen=True, slots=True)
class Stored:
    path: Path
    size: int
    first_byte: int = 0
    is_packed: bool = False
    """`first_byte` then counts in the archive's members, unpacked end to end."""

    @classmethod
    def whole(cls, path: Path) -> Self:
        return cls(path, path.stat().st_size)

    @contextmanager
    def opened(self) -> Iterator[ReadBytes]:
        if self.is_packed:
            unpacked = _unpacked(self.path)  # Its file stays open while it is held.
            yield partial(self._read, unpacked.file)
        else:
            with self.path.open("rb", buffering=0) as file:
                yield partial(self._read, file)

    def sha512(self) -> str:
        digest = hashlib.sha512()
        with self.opened() as read:
            for start in range(0, self.size, layout.BLOCK_BYTES):
                digest.update(read(start, min(layout.BLOCK_BYTES, self.size - start)))
        return digest.hexdigest()

    def _read(self, file: IO[bytes], start: int, count: int) -> bytes:
        content = os.pread(file.fileno(), count, self.first_byte + start)
        if len(content) < count:
            raise EOFError("truncated")
        return content


def members(archive: Path) -> dict[str, Stored]:
    """Its files, by their names within it. No name is ever used as a path on the disk."""
    with archive.open("rb") as file:
        is_plain_tar = file.read(262).endswith(b"ustar")
    try:
        if is_plain_tar:
            with tarfile.open(archive, "r:") as tar:
                if not any(entry.issparse() for entry in tar):
                    return _tar_members(tar, lambda at: Stored(archive, at.size, at.offset_data))
        return _unpacked(archive).members
    # The last two come of a header that declares an absurd size for itself.
    except (tarfile.TarError, lzma.LZMAError, MemoryError, OverflowError) as error:
        raise EOFError(str(error).partition("\n")[0].rstrip(":") or "bad header") from error


def _tar_members(
    tar: tarfile.TarFile, place: Callable[[tarfile.TarInfo], Stored]
) -> dict[str, Stored]:
    found, links = {}, {}
    for entry in tar:
        name = posixpath.normpath(entry.name)
        if entry.size < 0:
            raise tarfile.ReadError("a member has a negative size")
        if entry.isfile():
            found[name] = place(entry)
        elif entry.islnk() or entry.issym():
            folder = posixpath.dirname(name) if entry.issym() else ""
            links[name] = posixpath.normpath(posixpath.join(folder, entry.linkname))
    # tarfile takes a damaged header for the end. A compressed stream's checksum is also at its end.
    is_cut = tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE
    if is_cut or any(rest.strip(b"\0") for rest in iter(lambda: tar.fileobj.read(1 << 20), b"")):
        raise tarfile.ReadError("its list of files breaks off")
    return found | {name: found[target] for name, target in links.items() if target in found}


class _Unpacked:
    """A temporary file without a name, since a compressed stream cannot go back cheaply."""

    def __init__(self, archive: Path) -> None:
        self.archive = archive
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        try:
            self.members = self._unpack()
            self.file.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise _no_room() from error

    def _unpack(self) -> dict[str, Stored]:
        with self.archive.open("rb") as file:
            is_zip = file.read(2) == b"PK" and not tarfile.is_tarfile(self.archive)
        if not is_zip:
            with tarfile.open(self.archive) as tar:
                return _tar_members(tar, lambda at: self._add(tar.extractfile(at), at.size))
        with zipfile.ZipFile(self.archive) as zipped:
            entries = [entry for entry in zipped.infolist() if not entry.filename.endswith("/")]
            if any(entry.flag_bits & 1 for entry in entries):
                raise LayoutError("it is encrypted. Unpack it, and give the folder.")
            return {
                posixpath.normpath(entry.filename): self._add(zipped.open(entry), entry.file_size)
                for entry in entries
            }

    def _add(self, member: IO[bytes] | None, size: int) -> Stored:
        assert member
        if size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise _no_room()
        first = self.file.tell()
        with member:
            shutil.copyfileobj(member, self.file)
        return Stored(self.archive, self.file.tell() - first, first, is_packed=True)


def _no_room() -> LayoutError:
    return LayoutError(
        f"{tempfile.gettempdir()} has no room to unpack it. Set TMPDIR to a folder with more, or "
        "unpack it and give the folder."
    )


def _unpacked(archive: Path) -> _Unpacked:
    status = archive.stat()
    return _last_unpacked(archive, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _last_unpacked(archive: Path, _version: tuple[int, ...]) -> _Unpacked:
    return _Unpacked(archive)
