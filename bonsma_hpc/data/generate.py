"""Write a generated data set to a file."""

import dataclasses
import itertools
import json
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.cores import usable_cores
from bonsma_hpc.data.writing import creating
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import settings
from bonsma_hpc.signals.channel import Channel
from bonsma_hpc.signals.field import FIELD_CHANNEL, FieldSet
from bonsma_hpc.signals.sets import ALL_CLASSES, SETS, SNRS_DB, SignalSet

# These bound the memory. Each batch has its own random stream, so changing them changes the data.
FRAMES_PER_BATCH = 250
SAMPLES_PER_BATCH = 256_000
MOST_THREADS = 8


class _Batch(NamedTuple):
    name: str
    snr_db: int
    first: int  # in its cell
    frames: int


def default_channel(set_name: str) -> Channel:
    if set_name not in settings.SET_NAMES:
        raise BadInput(f"--set is {set_name!r}. Choose among {', '.join(settings.SET_NAMES)}.")
    return Channel() if set_name in SETS else FIELD_CHANNEL


def generate(
    path: Path,
    *,
    set_name: str = settings.DEFAULT_SET,
    per_cell: int = settings.DEFAULT_PER_CELL,
    seed: int = settings.DEFAULT_SEED,
    channel: Channel | None = None,
    field: FieldSet | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write `per_cell` frames for each class and SNR. The file appears whole or not at all.

    `channel` and `field` replace the set's own. `force` allows an existing file to be replaced.
    `progress` is told the frames done and due.
    """
    own_channel = default_channel(set_name)
    if field and set_name in SETS:
        raise BadInput(f"The {set_name} set is fixed by the paper. Use --set field.")
    if per_cell < 1:
        raise BadInput(f"--per-cell is {per_cell}. Give at least 1.")
    if seed < 0:
        raise BadInput(f"--seed is {seed}. Give 0 or more.")
    channel = channel or own_channel
    signal_set = SETS.get(set_name) or field or FieldSet()
    options = {"set": set_name, "per_cell": per_cell, "seed": seed, **dataclasses.asdict(channel)}
    if isinstance(signal_set, FieldSet):
        options |= dataclasses.asdict(signal_set)
    frames = len(signal_set.classes) * len(signal_set.snrs) * per_cell
    with creating(path, frames * signal_set.frame_length, force) as file:
        file.attrs["sample_rate"] = settings.SAMPLE_RATE
        file.attrs["symmetries"] = signal_set.symmetries(channel)
        file.attrs["generator"] = json.dumps(options)
        file["classes"] = np.array(signal_set.classes, dtype="S")
        _write_frames(file, signal_set, per_cell, seed, channel, progress)


def _write_frames(
    file: h5py.File,
    signal_set: SignalSet | FieldSet,
    per_cell: int,
    seed: int,
    channel: Channel,
    progress: Callable[[int, int], None],
) -> None:
    def draw(batch: _Batch) -> NDArray[np.float32]:
        rng = _stream(seed, batch)
        return signal_set.draw_frames(rng, batch.name, batch.snr_db, batch.frames, channel)

    one_hot = np.eye(len(signal_set.classes), dtype=np.uint8)
    total = len(one_hot) * len(signal_set.snrs) * per_cell
    frames = file.create_dataset("X", (total, signal_set.frame_length, 2), np.float32)
    labels = file.create_dataset("Y", (total, len(one_hot)), np.uint8)
    snrs = file.create_dataset("Z", (total, 1), np.int64)
    done = 0
    threads = min(usable_cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        for batch, drawn in _in_order(pool, draw, _batches(signal_set, per_cell), ahead=threads):
            rows = slice(done, done + batch.frames)
            frames[rows] = drawn
            labels[rows] = np.tile(one_hot[signal_set.classes.index(batch.name)], (batch.frames, 1))
            snrs[rows] = np.full((batch.frames, 1), batch.snr_db)
            done += batch.frames
            progress(done, total)


def _batches(signal_set: SignalSet | FieldSet, per_cell: int) -> Iterator[_Batch]:
    """Sorted by class, then SNR, as RadioML 2018 is."""
    size = min(FRAMES_PER_BATCH, SAMPLES_PER_BATCH // signal_set.frame_length)
    for name, snr_db in itertools.product(signal_set.classes, signal_set.snrs):
        for first in range(0, per_cell, size):
            yield _Batch(name, snr_db, first, min(size, per_cell - first))


def _stream(seed: int, batch: _Batch) -> np.random.Generator:
    """A cell's frames do not depend on which other classes and SNRs were chosen."""
    usual = batch.snr_db in SNRS_DB
    level = SNRS_DB.index(batch.snr_db) if usual else 1000 + batch.snr_db
    key = (ALL_CLASSES.index(batch.name), level, batch.first)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def _in_order(
    pool: Executor,
    draw: Callable[[_Batch], NDArray[np.float32]],
    batches: Iterator[_Batch],
    ahead: int,
) -> Iterator[tuple[_Batch, NDArray[np.float32]]]:
    """Unlike `pool.map`, this never holds more than a few batches, however slow the disk is."""
    started: deque[tuple[_Batch, Future[NDArray[np.float32]]]] = deque()
    while True:
        more = itertools.islice(batches, ahead + 1 - len(started))
        started.extend((batch, pool.submit(draw, batch)) for batch in more)
        if not started:
            return
        batch, future = started.popleft()
        yield batch, future.result()
