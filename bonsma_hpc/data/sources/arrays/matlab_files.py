"""MAT files as named arrays. Those of v7.3 are HDF5, and are read on demand."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.sources.arrays import hdf5_files
from bonsma_hpc.data.sources.arrays.array_like import (
    Arrays,
    Stack,
    Unreadable,
    as_text,
    holds_many_numbers,
    members,
)
from bonsma_hpc.data.sources.arrays.mat5_structure import check_structure
from bonsma_hpc.data.sources.source import Progress


def _object(name: str) -> Unreadable:
    what = "a MATLAB object, such as a categorical or a string array, which only MATLAB can read"
    return Unreadable(name, what, f"Save cellstr({name}) instead.")


@contextmanager
def open_mat73(path: Path, _: Progress) -> Iterator[Arrays]:
    with hdf5_files.open_file(path) as file:
        yield {name: _from_mat73(name, stored) for name, stored in hdf5_files.entries(file)}


def _from_mat73(name: str, stored: Any, depth: int = 0) -> Any:
    refuse_past_limits(nesting=depth)
    if not isinstance(stored, h5py.Dataset):
        return stored if isinstance(stored, Unreadable) else Unreadable(name, "a cell of structs")
    if "MATLAB_object_decode" in stored.attrs:
        return _object(name)
    if "MATLAB_empty" in stored.attrs:
        return np.empty(0)
    if as_text(stored.attrs.get("MATLAB_class")) == "char":
        rows = np.atleast_2d(stored[()].T).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
    if not h5py.check_ref_dtype(stored.dtype):
        return _Reversed(stored)
    cell = _Cell(name, stored, depth)
    is_list = stored.size > 1 and stored.size in stored.shape
    is_stack = is_list and holds_many_numbers(cell.item(0))
    return Stack(name, stored.size, cell.item) if is_stack else cell


class _Reversed:
    """MATLAB's axes are HDF5's in reverse."""

    def __init__(self, stored: h5py.Dataset) -> None:
        self._stored = stored
        self.shape, self.dtype = stored.shape[::-1], stored.dtype
        self.chunks = stored.chunks and stored.chunks[::-1]

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        whole_key = (*key, *[slice(None)] * (len(self.shape) - len(key)))
        return np.transpose(self._stored[whole_key[::-1]])


class _Cell:
    """A cell array, or one field of an array of structs."""

    dtype = np.dtype(object)

    def __init__(self, name: str, stored: h5py.Dataset, depth: int) -> None:
        self._name, self._stored, self._depth = name, stored, depth
        self.shape = stored.shape[::-1]

    def item(self, place: int) -> Any:
        return self._follow(self._stored[np.unravel_index(place, self.shape)[::-1]])

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        items = map(self._follow, np.transpose(self._stored[()]).flat)
        values = (item[()] if item.shape in ((1,), (1, 1)) else None for item in items)
        return np.fromiter(values, object).reshape(self.shape)[key]

    def _follow(self, reference: h5py.Reference) -> Any:
        return _from_mat73(self._name, self._stored.file[reference], self._depth + 1)


@contextmanager
def open_mat5(path: Path, _: Progress) -> Iterator[Arrays]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        check_structure(file)
        try:
            variables = scipy.io.loadmat(file)
        except MemoryError:
            raise
        except Exception as error:  # SciPy lets anything through from a damaged file.
            raise ValueError(error) from error
    yield dict(_variables(variables, ""))


def _variables(variables: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            # Some releases of SciPy file it under "None", and keep its name in the first field.
            name = as_text(value[0][0]) if name == "None" else name
            yield prefix + name, _object(name)
        elif name.startswith("__"):
            continue
        elif not isinstance(value, np.ndarray):
            yield prefix + name, Unreadable(name, "not a full array", f"Save full({name}) instead.")
        elif value.dtype.names and value.size == 1:
            fields = dict(zip(value.dtype.names, value.item(), strict=True))
            yield from _variables(fields, f"{prefix}{name}/")
        else:
            yield from members(prefix + name, value)
