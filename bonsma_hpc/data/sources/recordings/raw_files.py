"""Which files are captures, and where their samples lie: raw I/Q, WAV, or a NumPy vector."""

import re
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from bonsma_hpc.data.sources.arrays.containers import SUFFIXES
from bonsma_hpc.data.sources.arrays.python_files import refuse_appended
from bonsma_hpc.data.sources.recordings import raw_types, raw_wav
from bonsma_hpc.data.sources.recordings.sample_file import SampleFile
from bonsma_hpc.data.sources.recordings.stored_files import Stored
from bonsma_hpc.data.sources.source import LayoutError, Reading

_UNTYPED = {"bin", "dat", "iq", "data"}
_NEVER_SAMPLES = re.compile(
    r"csv|tsv|txt|md|rst|log|json|toml|ya?ml|xml|ini|html?|pdf|png|jpe?g|svg|py|ipynb|m|sh|grc|hdr"
    r"|xlsx?|ods|docx?|db|zip|gz|tar|xz|bz2|7z|np[yz]|h5|hdf5|mat|pkl|pickle|onnx|tflite|keras"
)
# Long enough that samples never begin so. A pickle's and an archive's signatures are not.
_OF_ARRAYS = rb"\x89HDF\r\n|\x93NUMPY|MATLAB \d|version https://git-lfs"
_GQRX_NAME = re.compile(r"gqrx_\d{8}_\d{6}_\d+_([1-9]\d*)_fc")
_EXCERPTS, _EXCERPT_BYTES = 4, 4096


class Capture(NamedTuple):
    samples: SampleFile
    bytes_over: int
    """After the last whole sample."""
    kind: str
    """In words."""
    rate: float | None = None


def is_capture(path: Path, reading: Reading) -> bool:
    """For a file that is given alone."""
    head = _head(path)
    if re.match(_OF_ARRAYS, head):
        return _npy_vector(path) is not None
    is_wav = re.match(raw_wav.SIGNATURE, head, re.DOTALL) or _suffix(path) == "wav"
    return bool(is_wav or reading.sample_type or _suffix(path) in raw_types.BY_NAME)


def captures_among(files: list[Path], reading: Reading) -> list[Path]:
    """There are none if the folder is one of arrays of frames."""
    arrays = [file for file in files if _suffix(file) == "npy"]
    typed = [file for file in files if _is_typed(file)]
    untyped = [file for file in files if _suffix(file) in _UNTYPED]
    if reading.sample_type:
        untyped = [
            f for f in files if not _is_typed(f) and not _NEVER_SAMPLES.fullmatch(_suffix(f))
        ]
        untyped = [file for file in untyped if _suffix(file) or not raw_types.is_text(_head(file))]
    vectors = [file for file in arrays if _npy_vector(file) or not file.stat().st_size]
    others = sum(f".{_suffix(file)}" in SUFFIXES for file in files) - len(vectors)
    # Labels of two classes, one-hot, would pass for a vector.
    is_mostly_captures = len(vectors + typed) > 2 * others or reading.sample_type
    return sorted(vectors + typed + untyped) if is_mostly_captures or not others else []


def needs_type(path: Path) -> bool:
    return not _is_typed(path) and _suffix(path) != "npy"


def open_capture(path: Path, sample_type: str | None) -> Capture:
    if re.match(raw_wav.SIGNATURE, head := _head(path), re.DOTALL):
        return Capture(*raw_wav.open_wav(path))
    if re.match(_OF_ARRAYS, head):
        if (vector := _npy_vector(path)) is None:
            raise LayoutError("it is no raw capture, whatever its name says. Move it elsewhere.")
        return _open_vector(path, *vector)
    if not head:
        return Capture(SampleFile(path, Stored.whole(path), "<f4", 0), 0, "empty")
    kind = raw_types.BY_NAME.get((sample_type or _suffix(path)).strip().lower())
    if kind is None:
        cause = "it has no WAV header" if _suffix(path) == "wav" else "its suffix does not say"
        cause += " what type its samples are" * (_suffix(path) != "wav")
        cause = f"{sample_type!r} is no type of samples" if sample_type else cause
        raise LayoutError(f"{cause}. Give {raw_types.CHOICES}.")
    stored = Stored.whole(path)
    raw_types.require_type(
        kind, _excerpts(stored), "--sample-type" if sample_type else "its suffix"
    )
    count, over = divmod(stored.size, 2 * np.dtype(kind.component).itemsize)
    named = _GQRX_NAME.fullmatch(path.stem)
    samples = SampleFile(path, stored, kind.component, count, zero=kind.zero)
    return Capture(samples, over, kind.words, float(named[1]) if named else None)


def _suffix(path: Path) -> str:
    return path.suffix[1:].lower()


def _is_typed(path: Path) -> bool:
    return _suffix(path) in raw_types.BY_NAME or _suffix(path) == "wav"


def _head(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(512)


def _excerpts(stored: Stored) -> bytes:
    """From places all over the file, since any one may be a squelch's zeros."""
    length, parts = min(_EXCERPT_BYTES, stored.size // 16 * 16), []
    with stored.opened() as read:
        if stored.size <= _EXCERPTS * _EXCERPT_BYTES:
            return read(0, stored.size)
        for step in range(256):
            # In steps of the golden ratio, the first few are far apart and none repeats.
            start = int(step * 0.618034 % 1 * (stored.size - length)) // 16 * 16
            if (part := read(start, length)).strip(b"\0"):
                parts.append(part)
            if len(parts) == _EXCERPTS:
                break
    return b"".join(parts)


def _npy_vector(path: Path) -> tuple[np.dtype, int, int] | None:
    """The type of I, the count of samples and their first byte, if the array is one series."""
    with suppress(ValueError, SyntaxError, TokenError), path.open("rb") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, kind = read_header(file)
        if kind.kind == "c" and kind.itemsize <= 16 and shape and shape[1:] in ((), (1,)):
            return np.dtype(f"{kind.str[0]}f{kind.itemsize // 2}"), max(0, shape[0]), file.tell()
        if kind.kind in "fiu" and shape[1:] == (2,) and not is_fortran:
            return kind, max(0, shape[0]), file.tell()
    return None


def _open_vector(path: Path, component: np.dtype, count: int, first_byte: int) -> Capture:
    size = 2 * component.itemsize * count
    if path.stat().st_size < first_byte + size:
        raise EOFError("truncated")
    refuse_appended(path, first_byte + size)
    zero = raw_types.CU8.zero if component == np.uint8 else None
    samples = SampleFile(path, Stored(path, size, first_byte), component.str, count, zero=zero)
    return Capture(samples, 0, "NumPy vector")
