"""HDF5 files as named arrays, which are read on demand."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.sources.arrays.array_like import Arrays, Unreadable, as_text, members
from bonsma_hpc.data.sources.source import LayoutError, Progress

# Where MATLAB keeps the contents of cells and objects.
_INTERNAL = ("#refs#", "#subsystem#")


@contextmanager
def open_file(path: Path) -> Iterator[h5py.File]:
    try:
        # HDF5's locks fail on some shared file systems, even for reading.
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        if "already open for" not in str(error):
            raise
        raise LayoutError(
            "it is marked as open for writing. Close it in the program that writes it, and make "
            "any copy after that. If that program has died, clear the mark with `h5clear -s`."
        ) from error
    try:
        with file:
            yield file
    except TypeError as error:  # As h5py reports a damaged type, whenever that is first needed.
        raise ValueError(error) from error


@contextmanager
def open_hdf5(path: Path, _: Progress) -> Iterator[Arrays]:
    with open_file(path) as file:
        arrays = {as_text(name): _attribute(file, name) for name in file.attrs}
        for name, entry in entries(file):
            if isinstance(entry, h5py.Dataset):
                notes = (f"attribute {as_text(note)} of {name}" for note in entry.attrs)
                arrays |= {note: Unreadable(note, "not read") for note in notes}
            arrays.update(members(name, entry))
        yield arrays


def _attribute(file: h5py.File, name: str) -> Any:
    try:
        return np.asarray(file.attrs[name])
    except (OSError, TypeError):
        return Unreadable(name, "an attribute of a type that cannot be read")


def entries(file: h5py.File) -> Iterator[tuple[str, h5py.Dataset | Unreadable]]:
    """Every data set, by its path. Links are followed, and each group is entered once."""
    waiting, entered = [("", file, 0)], {file["/"].id}
    for prefix, group, depth in waiting:
        refuse_past_limits(nesting=depth)
        for key in group:
            if key in _INTERNAL:
                continue
            name = prefix + as_text(key)
            entry = _entry(name, group, key)
            if not isinstance(entry, h5py.Group):
                yield name, entry
            elif entry.id in entered:
                yield name, Unreadable(name, "a link to a group that is already read")
            else:
                entered.add(entry.id)
                waiting.append((f"{name}/", entry, depth + 1))


def _entry(name: str, group: h5py.Group, key: str) -> Any:
    try:
        entry = group[key]
        if isinstance(entry, h5py.Group) or (
            isinstance(entry, h5py.Dataset) and entry.shape is not None and entry.dtype.itemsize
        ):
            return entry
    except (KeyError, RuntimeError):
        link = group.get(key, getlink=True)
        if not isinstance(link, h5py.SoftLink | h5py.ExternalLink):
            raise
        target = getattr(link, "filename", link.path)
        return Unreadable(name, f"a link to {target!r}, which is not there", "Put that in place.")
    except TypeError:
        return Unreadable(name, "of a type that NumPy does not have")
    return Unreadable(name, "without data")
