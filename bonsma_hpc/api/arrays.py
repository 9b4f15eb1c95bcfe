"""Arrays in memory as a file in the run folder, which other nodes and `export` can then read."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import sha256_of
from bonsma_hpc.master.options import Data
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import read_record


def as_path(given: object, keyword: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise BadInput(f"{keyword} must be a path, and not this {type(given).__name__}.")
    try:
        path = Path(given).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise BadInput(f"{keyword} {str(given)[:200]!r} cannot be opened: {cause}.") from error
    require_utf8(str(path.absolute()), keyword)
    return path


def require_utf8(text: str, keyword: str) -> None:
    """A run's records could not hold it otherwise."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadInput(f"{keyword} {text!r} has bytes that are not UTF-8. Rename it.") from error


@contextmanager
def as_file(data: Data, run: Path, keyword: str) -> Iterator[Path]:
    """The file stays only if the run has come to use it."""
    if isinstance(data, str | os.PathLike):
        yield as_path(data, keyword)
        return
    arrays, layout = named_arrays(data, keyword), Layout(run.absolute())
    read_record(layout)  # Refuses a folder that holds something else.
    new_folders = [folder for folder in (layout.root, *layout.root.parents) if not folder.exists()]
    path = unnamed = layout.root / f"data-{os.getpid()}-{id(data)}.npz"
    is_new = True
    try:
        try:
            layout.root.mkdir(parents=True, exist_ok=True)
            np.savez(unnamed, **arrays)
        except OSError as error:
            raise BadInput(f"Cannot keep {keyword} in {run}: {error.strerror}.") from error
        # Named by its content, so that a resume finds it and other data cannot replace it.
        path = layout.root / f"data-{sha256_of(unnamed)[:12]}.npz"
        is_new = not path.exists()
        unnamed.replace(path)
        yield path
    except BadInput as error:
        raise BadInput(str(error).replace(str(path), f"`{keyword}`")) from error
    finally:
        unnamed.unlink(missing_ok=True)
        if is_new and not (
            layout.record.exists() and path.name in layout.record.read_text("utf-8")
        ):
            path.unlink(missing_ok=True)
            for folder in new_folders:
                with suppress(OSError):
                    folder.rmdir()


def named_arrays(data: object, keyword: str) -> dict[str, Any]:
    if isinstance(data, tuple | list) and len(data) in (2, 3):
        data = dict(zip("XYZ", data, strict=False))
    if not isinstance(data, Mapping):
        raise BadInput(
            f"{keyword} must be a path, (frames, labels), (frames, labels, snrs) or a dictionary "
            f"of arrays, and not this {type(data).__name__}."
        )
    # savez has arguments of these two names, and no reader looks for such arrays.
    given = {
        str(n): a for n, a in data.items() if a is not None and n not in ("file", "allow_pickle")
    }
    return {name: _storable(array, f"In {keyword}, {name}") for name, array in given.items()}


def _storable(values: object, name: str) -> NDArray[Any]:
    """pandas and h5py keep text, and columns of frames, as objects, which would be pickled."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "OT":
            return array
        items = array.tolist()
        array = np.asarray(items)
    except ValueError as error:
        raise BadInput(f"{name} is no array: its rows must all be of one length.") from error
    is_text = array.dtype.kind in "SU"
    if array.dtype == object or (is_text and not all(isinstance(x, str | bytes) for x in items)):
        raise BadInput(f"{name} must be all numbers or all text, and none may be missing.")
    return array
