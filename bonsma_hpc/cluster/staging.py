"""One copy of the frames for each node, which all of its trainers map.

The copy is unlinked before it is filled, so it vanishes with its last user however the job ends.
"""

import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import psutil

from bonsma_hpc.cluster.pool import SplitData, Tick
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.errors import CommandError
from bonsma_hpc.logs import Log
from bonsma_hpc.trials.messages import FrameSource

_HEADROOM = 1.25

log = Log(__name__)


class Site(NamedTuple):
    """Where a node's frames are: an empty file to be filled, or the data set itself."""

    path: Path
    offset: int
    is_copy: bool


def choose_site(dataset: DataSet, run_folder: Path | None) -> Site:
    size = dataset.frames * dataset.frame_length * 2 * np.float32().nbytes
    local = [os.environ.get("SLURM_TMPDIR"), tempfile.gettempdir()]
    for folder in (Path(name) for name in local if name):
        if _has_room(folder, size) and not _is_in_memory(folder):
            return _new_copy(folder)
    if (offset := dataset.contiguous_offset()) is not None:
        log.info("No local disk has room for the frames; reading them from %s", dataset.path)
        return Site(dataset.path, offset, is_copy=False)
    if _has_room(last_resort := run_folder or Path.cwd(), size):
        return _new_copy(last_resort)
    raise CommandError(
        f"{dataset.path} must be unpacked, and no disk has room for its {size / 1e9:.1f} GB. "
        "Set TMPDIR to a larger disk."
    )


def _has_room(folder: Path, size: int) -> bool:
    return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > size * _HEADROOM


def _is_in_memory(folder: Path) -> bool:
    """A file there would count against the job's memory, and could not be paged out."""
    mounts = psutil.disk_partitions(all=True)
    above = [mount for mount in mounts if folder.resolve().is_relative_to(mount.mountpoint)]
    nearest = max(reversed(above), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype in ("tmpfs", "ramfs")


def _new_copy(folder: Path) -> Site:
    descriptor, name = tempfile.mkstemp(prefix="bonsma-frames-", dir=folder)
    os.close(descriptor)
    return Site(Path(name), 0, is_copy=True)


class StagedFrames:
    """Holds the files open for as long as trainers may be started."""

    def __init__(self, data: SplitData, site: Site) -> None:
        self._dataset = data.dataset
        self._site = site
        self._frames: BinaryIO = site.path.open("r+b" if site.is_copy else "rb")
        self._index = tempfile.TemporaryFile()  # noqa: SIM115
        columns = [data.dataset.labels, data.split, data.dataset.recordings()]
        self._index.write(np.array(columns, np.int32).tobytes())
        if data.dataset.snrs is not None:
            self._index.write(data.dataset.snrs.astype(np.float64).tobytes())
        self._index.flush()
        self.source = FrameSource(
            frames_descriptor=self._frames.fileno(),
            offset=site.offset,
            shape=(data.dataset.frames, data.dataset.frame_length, 2),
            index_descriptor=self._index.fileno(),
            has_snrs=data.dataset.snrs is not None,
        )

    def fill(self, tick: Tick) -> None:
        """For one worker on the node to call, once all have opened the site."""
        if self._site.is_copy:
            self._site.path.unlink()
            for _, block in self._dataset.blocks():
                self._frames.write(block.data)
                tick()
            self._frames.flush()

    def close(self) -> None:
        self._index.close()
        self._frames.close()
