"""Which paths are SigMF, and which files each one stands for."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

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
        with suppress(OSError, ValueError, RecursionError, KeyError, TypeError):
            for stream in json.loads(collection.read_bytes())["collection"]["core:streams"]:
                files.add(collection.parent / (stream["name"].removesuffix(META) + META))
    data = {_samples_of(file) for file in files if file.name.endswith(META)}
    return {file for file in files | data if file and file.exists()}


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
    found = [meta for meta in own if _samples_of(meta) == path][:1]
    return found or _describers(path.parent).get(path, own[:1] * (path.suffix == DATA))


def _samples_of(meta: Path) -> Path | None:
    if not meta.is_file():
        return None
    with suppress(OSError, ValueError, RecursionError, KeyError, TypeError):
        if named := json.loads(meta.read_bytes())["global"]["core:dataset"]:
            return meta.parent / str(named)
    stem = str(meta).removesuffix(META)
    names = [stem + DATA, stem, *(f"{stem}.{suffix}" for suffix in _RAW.split())]
    return next((Path(name) for name in names if Path(name).is_file()), None)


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
            if samples := _samples_of(meta):
                describers[samples].append(meta)
        _last_scan.clear()
        _last_scan[folder] = began + 10 * (time.monotonic() - began), describers
    return describers
