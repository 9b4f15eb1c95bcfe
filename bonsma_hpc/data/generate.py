"""Write a generated data set to a file."""

import dataclasses
import itertools
import json
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from bonsma_hpc.data.writing import creating
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals.channel import Channel
from bonsma_hpc.signals.field import FIELD_CHANNEL, FieldSet
from bonsma_hpc.signals.modulations import SAMPLE_RATE
from bonsma_hpc.signals.sets import SETS, SNRS_DB, SignalSet, symmetries

# This bounds the memory. Each batch has its own random stream, so changing it changes the data.
FRAMES_PER_BATCH = 250
NOISE_ONLY = Channel()


def generate(
    path: Path,
    *,
    set_name: str = "field",
    per_cell: int = 1000,
    seed: int = 0,
    channel: Channel | None = None,
    field: FieldSet | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write `per_cell` frames for each class and SNR. The file appears whole or not at all.

    `force` allows an existing file to be replaced. `progress` is told the frames done and due.
    """
    if set_name not in (*SETS, 'field'):
        raise BadInput(f"Unknown set {set_name!r}. Choose {' or '.join(SETS)}.")
    if per_cell < 1:
        raise BadInput(f"--per-cell is {per_cell}. Give at least 1.")
    if seed < 0:
        raise BadInput(f"--seed is {seed}. Give 0 or more.")
    signal_set = SETS.get(set_name) or field or FieldSet()
    channel = channel or (NOISE_ONLY if set_name in SETS else FIELD_CHANNEL)
    frames = len(signal_set.classes) * len(SNRS_DB) * per_cell
    settings = {"set": set_name, "per_cell": per_cell, "seed": seed, **dataclasses.asdict(channel)}
    if set_name == 'field':
        settings |= dataclasses.asdict(signal_set)
    with creating(path, frames * signal_set.frame_length, force) as file:
        file.attrs["sample_rate"] = SAMPLE_RATE
        file.attrs["symmetries"] = symmetries(channel)
        file.attrs["generator"] = json.dumps(settings)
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
    """Sorted by class, then SNR, as RadioML 2018 is."""
    one_hot = np.eye(len(signal_set.classes), dtype=np.uint8)
    total = len(one_hot) * len(SNRS_DB) * per_cell
    frames = file.create_dataset("X", (total, signal_set.frame_length, 2), np.float32)
    labels = file.create_dataset("Y", (total, len(one_hot)), np.uint8)
    snrs = file.create_dataset("Z", (total, 1), np.int64)
    done = 0
    cells = itertools.product(enumerate(signal_set.classes), enumerate(SNRS_DB))
    for (label, name), (level, snr_db) in cells:
        for first in range(0, per_cell, FRAMES_PER_BATCH):
            count = min(FRAMES_PER_BATCH, per_cell - first)
            rng = np.random.default_rng(
                np.random.SeedSequence(seed, spawn_key=(label, level, first))
            )
            rows = slice(done, done + count)
            frames[rows] = signal_set.draw_frames(rng, name, snr_db, count, channel)
            labels[rows] = np.tile(one_hot[label], (count, 1))
            snrs[rows] = np.full((count, 1), snr_db)
            done += count
            progress(done, total)
