"""Creates a data file, which appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from bonsma_hpc.data.layout import FORMAT_VERSION
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import replacing


def check_destination(path: Path, force: bool, *sources: Path | None) -> None:
    if path.exists() and any(each and each.exists() and path.samefile(each) for each in sources):
        raise BadInput(f"{path} is what is being imported. Choose another name for the result.")
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a regular file. Give a file name, such as data.h5.")
    if path.exists() and not force:
        raise BadInput(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def creating(path: Path, samples: int, force: bool) -> Iterator[h5py.File]:
    """`samples` counts the complex samples that will be stored."""
    try:
        check_destination(path, force)
        path.parent.mkdir(parents=True, exist_ok=True)
        size, free = samples * 2 * 4, shutil.disk_usage(path.parent).free
        if size > free:
            raise BadInput(
                f"{path} needs {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. "
                "Lower --per-cell, or choose another disk."
            )
        with replacing(path) as partial, h5py.File(partial, "w", locking=False) as file:
            file.attrs["format_version"] = FORMAT_VERSION
            yield file
    # When the disk fills, h5py raises OSError on writing and then RuntimeError on closing.
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(
            f"{path} cannot be written ({cause}). Choose a folder where you have access and room."
        ) from error
