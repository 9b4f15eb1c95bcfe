"""NumPy's files and pickles as named arrays."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.sources.arrays.array_like import Arrays, Unreadable, as_array, as_text, members
from bonsma_hpc.data.sources.arrays.safe_pickle import APPENDED, load_pickle, unpickle
from bonsma_hpc.data.sources.source import LayoutError, Progress, blaming

_Header = tuple[tuple[int, ...], bool, np.dtype[Any]]


@contextmanager
def open_pickle(path: Path, progress: Progress) -> Iterator[Arrays]:
    yield _named(path.stem, load_pickle(path, progress))


def _named(name: str, content: Any) -> Arrays:
    """The items of a tuple are named by their places."""
    if isinstance(content, np.ndarray) and content.shape == ():
        content = content.item()  # As `np.save` wraps a dict.
    if not isinstance(content, dict):
        content = dict(enumerate(content)) if isinstance(content, tuple) else {name: content}
    arrays: Arrays = {}
    for key, value in content.items():
        if isinstance(key, tuple):
            arrays[key] = as_array(repr(key), value)
        else:
            arrays.update(members(as_text(key), value))
    return arrays


@contextmanager
def open_npy(path: Path, _: Progress) -> Iterator[Arrays]:
    yield load_npy(path)


def load_npy(path: Path) -> Arrays:
    with path.open("rb") as file:
        shape, _, dtype = _checked_header(file, path.stat().st_size)
        if dtype.hasobject:
            return _named(path.stem, unpickle(file))
        refuse_appended(path, file.tell() + math.prod(shape) * dtype.itemsize)
    return dict(members(path.stem, np.load(path, mmap_mode="r")))


def refuse_appended(path: Path, end: int) -> None:
    """`np.save` in a loop on one open file leaves arrays after the one that ends at byte `end`."""
    with path.open("rb") as file:
        file.seek(end)
        if file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
            raise LayoutError(APPENDED)


@contextmanager
def open_npy_folder(path: Path, _: Progress) -> Iterator[Arrays]:
    arrays: Arrays = {}
    for file in sorted(filter(Path.is_file, path.glob("[!.]*.npy"))):
        with blaming(file):
            arrays |= load_npy(file)
    yield arrays


@contextmanager
def open_npz(path: Path, _: Progress) -> Iterator[Arrays]:
    with zipfile.ZipFile(path) as archive:
        if not any(name.endswith(".npy") for name in archive.namelist()):
            raise LayoutError("it is a zip archive. Unpack it, and give what is inside.")
        arrays: Arrays = {}
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            if name == entry.filename:
                arrays[name] = Unreadable(name, "not a NumPy array")
                continue
            zipped = _Zipped(archive.open(entry), entry.file_size)
            try:
                arrays.update(members(name, zipped[()] if zipped.dtype.hasobject else zipped))
            except LayoutError as error:
                arrays[name] = Unreadable(name, "an array of Python objects", f"In it, {error}")
        yield arrays


def _checked_header(file: IO[bytes], file_bytes: int) -> _Header:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    form = np.lib.format
    read = form.read_array_header_1_0 if is_first_version else form.read_array_header_2_0
    try:
        shape, is_fortran, dtype = read(file)
    except (TypeError, IndexError) as error:
        raise ValueError(f"its header cannot be read: {error}") from error
    if sum(size > 2 for size in shape) > 1:  # A recording has one long axis, and may be longer.
        refuse_past_limits(frames=max(shape))
    if min(shape, default=0) < 0:
        raise ValueError(f"its header declares the shape {shape}")
    declared, held = math.prod(shape) * dtype.itemsize, file_bytes - file.tell()
    if declared > held and not dtype.hasobject:
        raise LayoutError(
            f"it is truncated: an array of shape {shape} takes {declared:,} bytes, and has "
            f"{held:,}. Copy or download it again."
        )
    return shape, is_fortran, dtype


class _Zipped:
    """A member of an .npz file, which `np.load` could only read whole."""

    def __init__(self, file: IO[bytes], file_bytes: int) -> None:
        self._file = file
        self.shape, self._is_fortran, self.dtype = _checked_header(file, file_bytes)
        self._start = file.tell()

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        rows = key[0] if key else None
        if self._is_fortran or not isinstance(rows, slice) or rows.start is None:
            return self._whole[key]
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._file.seek(self._start + rows.start * row_bytes)
        content = self._file.read((rows.stop - rows.start) * row_bytes)
        block = np.frombuffer(content, self.dtype).reshape(-1, *self.shape[1:])
        return block[slice(None), *key[1:]]

    @cached_property
    def _whole(self) -> Any:
        self._file.seek(self._start if self.dtype.hasobject else 0)
        return (unpickle if self.dtype.hasobject else np.lib.format.read_array)(self._file)
