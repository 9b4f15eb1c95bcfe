"""What every reader is given, and what it returns."""

import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.errors import BadInput

Rows = NDArray[np.int64]
Frames = NDArray[np.float32]
"""(n, frame_length, 2): I and Q."""
Progress = Callable[[int, int], None]
"""Is told how much is done, and how much is due."""

UNLABELLED = -1
DEFAULT_FRAME_LENGTH = 1024


class LayoutError(Exception):
    """Something in a file is missing, malformed or ambiguous. Gives the cause and the remedy."""


@dataclass(frozen=True)
class Reading:
    """What the user has settled about a source. Most fields are options of `data import`."""

    frame_length: int | None = None
    """Recordings are cut to it. Frames keep their own length."""
    frames_from: str | None = None
    labels_from: str | None = None
    snrs_from: str | None = None
    no_snrs: bool = False
    label_file: Path | None = None
    snr_file: Path | None = None
    axes: str | None = None
    class_names: tuple[str, ...] = ()
    sample_type: str | None = None
    sample_rate: float | None = None
    signal_at: float | None = None
    """In Hz from the centre of a recording. That frequency is shifted to 0."""
    resample: float | None = None
    """New samples for each recorded one."""
    resample_to: float | None = None
    keep_silence: bool = False
    needs_labels: bool = True
    from_flags: bool = False
    """The command has these flags. If not, a refusal that names one says which command does."""
    as_before_format_4: bool = False
    """Read as the runs of formats 1 to 3 did: unsigned arrays and wrong class names as they are
    stored, a missing label such as NaN as a class, and no linked folders."""
    verify_checksums: bool = False
    progress: Progress = lambda done, total: None
    """Is told of the bytes read, where opening has to read whole files."""


class FrameStore(Protocol):
    """Knows how to get frames from a file. It is small when pickled, so it can go to any node."""

    @property
    def path(self) -> Path: ...

    def read(self, rows: Rows) -> Iterator[Frames]:
        """Yield the frames at the ascending `rows`, in new arrays of bounded size."""


@dataclass(frozen=True)
class Burst:
    """A stretch of a recording. Its place is counted in the samples of the file."""

    file: Path
    start: int
    length: int
    frames: range
    """The source's frames that were cut from it. There are none if it is shorter than one."""


@dataclass(eq=False, kw_only=True)
class Description:
    """Everything about some frames but their samples."""

    frame_length: int
    classes: tuple[str, ...]
    labels: Rows
    """For each frame, an index into `classes`. Only frames to classify can be UNLABELLED."""
    found: list[str]
    """The format, and each thing that was worked out from the file, for the user to check."""
    left_out: list[str] = field(default_factory=list)
    """Each part of the source that is not used, and why. Every command shows these."""
    snrs: NDArray[np.float64] | None = None
    """For each frame, its signal-to-noise ratio in dB."""
    groups: Rows | None = None
    """For each frame, the recording that it came from, counted from 0."""
    symmetries: frozenset[str] = frozenset()
    sample_rate: float | None = None
    bursts: list[Burst] | None = None
    """Where in its recordings the frames lie, in order. Arrays of frames do not say."""
    generator: str | None = None
    """The file's attribute of that name, which `signal_facts` reads."""
    simultaneous: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of classes whose frames were cut from the same samples. Both may be one class."""

    @property
    def frames(self) -> int:
        return len(self.labels)


@dataclass(eq=False)
class Source(Description):
    store: FrameStore
    neighbours_overlap: bool = False
    """Each frame shares samples with the next one of its group."""
    label_file: Path | None = None
    """The file beside it that gave the labels."""


def import_option(option: str) -> str:
    """Names the command too, because `search` and `predict` show the same messages."""
    return f"`bonsma data import {option}`"


def as_frames(samples: NDArray[np.generic]) -> Frames:
    """A new float32 array from complex (n, length) or real (n, length, 2) samples."""
    # A value too large for float32 becomes infinite, and its frame is then refused.
    with np.errstate(over="ignore"):
        if samples.dtype.kind != "c":
            return np.array(samples, np.float32, order="C")
        return np.array(samples, np.complex64, order="C")[..., None].view(np.float32)


def from_zero(keys: NDArray[Any]) -> Rows:
    """Numbers the distinct keys in ascending order."""
    return np.unique(keys, return_inverse=True)[1]


def runs_of(keys: Rows) -> Iterator[slice]:
    """The stretches over which `keys` stays the same."""
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1)).tolist()
    return map(slice, starts, [*starts[1:], len(keys)])


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into a message that names it."""
    try:
        yield
    except LayoutError as error:
        raise BadInput(f"{path}: {error}") from error
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BadInput(f"{path} does not exist. Check the path.") from error
    except PermissionError as error:
        raise BadInput(
            f"{path} cannot be read: permission denied. Ask its owner for read access."
        ) from error
    except MemoryError as error:
        raise BadInput(
            f"{path} needs more memory than there is. If it is that large, ask for more memory or "
            "store it as HDF5, which is streamed. If not, it is damaged: copy it again."
        ) from error
    # h5py, NumPy, SciPy and zipfile report a damaged file as any of these.
    except (
        OSError,
        EOFError,
        KeyError,
        OverflowError,
        RuntimeError,
        SyntaxError,
        ValueError,
        tokenize.TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        state = "truncated" if "truncated" in str(error) else f"damaged or truncated ({error})"
        raise BadInput(f"{path} is {state}. Copy or download it again.") from error
