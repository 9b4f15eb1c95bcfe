"""Which paths are SigMF, and which files each one stands for."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bonsma_hpc.data.sources.recordings.sigmf_metadata import (
    PREDICT_GENERATOR,
    Collection,
    checked,
    load,
)
from bonsma_hpc.data.sources.recordings.stored_files import Stored
from bonsma_hpc.data.sources.source import LayoutError

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_RAW = "cfile complex iq raw bin dat data cf32 fc32 cf64 fc64 c64 cs16 sc16 ci16 cs8 sc8 ci8 cu8"
_last_scan: dict[Path, tuple[float, dict[Path, list[Path]]]] = {}


def is_sigmf(path: Path) -> bool:
    """Whether it is a SigMF file of any kind, the stem of one, or samples that one describes."""
    return bool(leading_files(path))


def files_of(path: Path) -> set[Path]:
    """All the files that `path` stands for. What is wrong with them shows when they are read."""
    files = set(leading_files(path))
    for collection in [file for file in files if file.name.endswith(COLLECTION)]:
        with suppress(OSError, EOFError, LayoutError):
            files.update(streams_of(collection, Stored.whole(collection)))
    data = {_samples_of(file) for file in files if file.name.endswith(META)}
    if path.suffix == DATA and not any(data):
        data.add(path)  # The reader says that it lacks metadata.
    return {file for file in files | data if file and is_file(file)}


def holds_only_answers(path: Path) -> bool:
    """Whether it is metadata that `predict --annotate` made, or the link that goes with that.

    Until the user takes an answer for a label, it must not change how its capture is read.
    """
    if path.suffix == META or (path.suffix == DATA and path.is_symlink()):
        with suppress(OSError, EOFError, LayoutError, LookupError, TypeError):
            content = load(Stored.whole(path.with_suffix(META)))
            return content["global"]["core:recorder"] == PREDICT_GENERATOR and all(
                note["core:generator"] == PREDICT_GENERATOR for note in content["annotations"]
            )
    return False


def is_file(path: Path) -> bool:
    """Metadata may give any text as a name, and one that is too long is an error to look for."""
    with suppress(OSError):
        return path.is_file()
    return False


def streams_of(collection: Path, stored: Stored) -> list[Path]:
    """The metadata files that a collection names."""
    streams = checked(Collection, load(stored)).collection.streams
    return [collection.parent / (stream.name.removesuffix(META) + META) for stream in streams]


def samples_beside(meta: Path, dataset: str, exists: Callable[[Path], bool]) -> Path:
    """The file that `meta` describes, given its `core:dataset`. It may be missing."""
    if dataset:
        return meta.parent / dataset
    stem = str(meta).removesuffix(META)
    names = [stem + DATA, stem, *(f"{stem}.{suffix}" for suffix in _RAW.split())]
    return next(filter(exists, map(Path, names)), Path(names[0]))


def leading_files(path: Path) -> list[Path]:
    """The metadata files, archive or collection through which `path` is read."""
    if path.is_dir():
        return []
    if path.name.endswith((META, COLLECTION)) or path.name.lower().endswith(ARCHIVES):
        return [path]
    if not path.exists() and path.suffix != DATA:
        named = (Path(f"{path}{suffix}") for suffix in (META, *ARCHIVES, COLLECTION))
        return [file for file in named if file.is_file()][:1]
    own = [Path(f"{stem}{META}") for stem in (path.with_suffix(""), path)]
    if path.suffix == DATA and own[0].exists():
        return own[:1]
    found = [meta for meta in own if _samples_of(meta) == path and not holds_only_answers(meta)]
    return found[:1] or _describers(path.parent).get(path, own[:1] * (path.suffix == DATA))


def _samples_of(meta: Path) -> Path | None:
    if not is_file(meta):
        return None
    dataset = ""
    with suppress(OSError, EOFError, LayoutError, KeyError, TypeError):
        dataset = str(load(Stored.whole(meta))["global"]["core:dataset"] or "").strip()
    return samples_beside(meta, dataset, is_file)


def _describers(folder: Path) -> dict[Path, list[Path]]:
    """The metadata in `folder`, by the file of samples that it describes.

    A walk asks about every file of a folder, so the answer is kept, but only for ten times as
    long as it took: the walk stays linear, and a file that was just corrected is read again.
    """
    began = time.monotonic()
    expires, describers = _last_scan.get(folder, (0.0, {}))
    if began >= expires:
        describers = defaultdict(list)
        for meta in sorted(folder.glob(f"[!.]*{META}")):
            if (samples := _samples_of(meta)) and not holds_only_answers(meta):
                describers[samples].append(meta)
        _last_scan.clear()
        _last_scan[folder] = began + 10 * (time.monotonic() - began), describers
    return describers
