"""The formats of files that hold named arrays, and how each is told and opened."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import h5py

from bonsma_hpc.data.sources.arrays import hdf5_files, matlab_files, python_files
from bonsma_hpc.data.sources.arrays.array_like import Arrays
from bonsma_hpc.data.sources.recordings.raw_types import CHOICES
from bonsma_hpc.data.sources.source import LayoutError, Progress


@dataclass(frozen=True)
class Container:
    name: str
    open: Callable[[Path, Progress], AbstractContextManager[Arrays]]
    is_read_whole: bool = False
    is_matlab: bool = False


HDF5 = Container("HDF5", hdf5_files.open_hdf5)
MAT73 = Container("MAT v7.3", matlab_files.open_mat73, is_matlab=True)
MAT5 = Container("MAT v5", matlab_files.open_mat5, is_read_whole=True, is_matlab=True)
NPY = Container("NumPy .npy", python_files.open_npy)
NPY_FOLDER = Container("NumPy .npy files", python_files.open_npy_folder)
NPZ = Container("NumPy .npz", python_files.open_npz)
PICKLE = Container("pickle", python_files.open_pickle, is_read_whole=True)

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".mat", ".pkl", ".pickle")
"""Of the files that are opened when a folder is given."""

_SIGNATURES = {
    rb"\x93NUMPY": NPY,
    rb"PK\x03\x04": NPZ,
    rb"MATLAB 5\.0": MAT5,
    rb"\x80[\x02-\x05]|\([dl]|\}q|c[\w.]+\n\w+\n": PICKLE,
}
_ARCHIVE = rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|.{257}ustar"


def identify(path: Path) -> Container:
    """By the file's first bytes, whatever its name."""
    with path.open("rb") as file:
        head = file.read(512)
    if h5py.is_hdf5(path):
        return MAT73 if head.startswith(b"MATLAB") else HDF5
    for signature, container in _SIGNATURES.items():
        if re.match(signature, head):
            return container
    if re.match(_ARCHIVE, head, re.DOTALL):
        raise LayoutError("it is an archive, or is compressed. Unpack it, and give what is inside.")
    if head.startswith(b"version https://git-lfs"):
        raise LayoutError("it is a Git LFS pointer, not the data. Fetch that with `git lfs pull`.")
    raise LayoutError(
        f"it is {'not' if head else 'empty, and not'} an HDF5, MAT, NumPy, pickle or SigMF file. "
        + (f"If it is raw samples, give {CHOICES}." if head else "Copy or record it again.")
    )
