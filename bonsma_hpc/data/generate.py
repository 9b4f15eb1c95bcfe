"""Write a generated data set to a file."""

import dataclasses
import itertools
import json
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from bonsma_hpc.cores import usable_cores
from bonsma_hpc.data.sources.source import Frames, Progress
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


def generate(
    path: Path,
    set_name: str = settings.DEFAULT_SET,
    per_cell: int = settings.DEFAULT_PER_CELL,
    seed: int = settings.DEFAULT_SEED,
    options: Mapping[str, Any] = {},
    force: bool = False,
    progress: Progress = lambda done, total: None,
) -> None:
    """Write `per_cell` frames for each class and SNR. The file appears whole or not at all.

    `options` replace fields of the set's `Channel` and of `FieldSet`. `force` allows an existing
    file to be replaced.
    """
    signal_set, channel = _chosen(set_name, options)
    if per_cell < 1:
        raise BadInput(f"--per-cell is {per_cell}. Give at least 1.")
    if seed < 0:
        raise BadInput(f"--seed is {seed}. Give 0 or more.")
    stated = {"set": set_name, "per_cell": per_cell, "seed": seed, **vars(channel)}
    if isinstance(signal_set, FieldSet):
        stated |= vars(signal_set)
    frames = len(signal_set.classes) * len(signal_set.snrs) * per_cell
    with creating(path, frames * signal_set.frame_length, force) as file:
        file.attrs["sample_rate"] = settings.SAMPLE_RATE
        file.attrs["symmetries"] = signal_set.symmetries(channel)
        file.attrs["generator"] = json.dumps(stated)
        file["classes"] = np.array(signal_set.classes, dtype="S")
        _write_frames(file, signal_set, per_cell, seed, channel, progress)


def _chosen(set_name: str, options: Mapping[str, Any]) -> tuple[SignalSet | FieldSet, Channel]:
    if set_name not in settings.SET_NAMES:
        raise BadInput(f"--set is {set_name!r}. Choose among {', '.join(settings.SET_NAMES)}.")
    channel, of_field = Channel() if set_name in SETS else FIELD_CHANNEL, dict(options)
    of_channel = {name: of_field.pop(name) for name in vars(channel) if name in options}
    channel = dataclasses.replace(channel, **of_channel)
    if of_field and set_name in SETS:
        flags = (
            "--class" if key == "classes" else settings.BY_NAME[key].option for key in of_field
        )
        raise BadInput(
            f"The {set_name} set is fixed by the paper, and only the field set takes "
            f"{', '.join(flags)}. Leave that out, or use --set field."
        )
    return SETS.get(set_name) or FieldSet(**of_field), channel


def _write_frames(
    file: h5py.File,
    signal_set: SignalSet | FieldSet,
    per_cell: int,
    seed: int,
    channel: Channel,
    progress: Progress,
) -> None:
    def draw(batch: _Batch) -> tuple[_Batch, Frames]:
        rng = _stream(seed, batch)
        return batch, signal_set.draw_frames(rng, batch.name, batch.snr_db, batch.frames, channel)

    one_hot = np.eye(len(signal_set.classes), dtype=np.uint8)
    total = len(one_hot) * len(signal_set.snrs) * per_cell
    frames = file.create_dataset("X", (total, signal_set.frame_length, 2), np.float32)
    labels = file.create_dataset("Y", (total, len(one_hot)), np.uint8)
    snrs = file.create_dataset("Z", (total, 1), np.int64)
    done = 0
    threads = min(usable_cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        # Unlike `pool.map`, this never holds more than a few batches, however slow the disk is.
        waiting = (pool.submit(draw, batch) for batch in _batches(signal_set, per_cell))
        started = deque(itertools.islice(waiting, threads))
        while started:
            started.extend(itertools.islice(waiting, 1))
            batch, drawn = started.popleft().result()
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
