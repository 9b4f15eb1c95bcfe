"""Checks and splits a run's data set, and keeps the split with the run."""

import copy
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet, open_dataset
from bonsma_hpc.data.division import Division, Rules, Split, choose, divide
from bonsma_hpc.data.scan import scan
from bonsma_hpc.data.signal_facts import signal_facts
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.data.split import SPLITS
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import replacing
from bonsma_hpc.logs import Log
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import DataFacts, SeparateTest, require_same_data, require_same_test
from bonsma_hpc.settings.schema import DataSettings, Settings, Symmetry
from bonsma_hpc.trials.windows import window_frames

log = Log(__name__)


def load_run_data(
    path: Path,
    test_path: Path | None,
    settings: Settings,
    layout: Layout,
    stored: DataFacts | None,
    tick: Callable[[], None],
    frame_length: int | None = None,
) -> tuple[DataSet, Split, DataFacts]:
    """Writes nothing. A resumed run keeps the split and the augmentations that it began with.

    `frame_length` is what a new run cuts recordings to.
    """
    rules = stored.rules(settings) if stored else Rules(settings.data, settings.split_seed)
    reading = Reading(as_before_format_4=rules.version == 1, progress=lambda done, total: tick())
    whole = _open(
        path, replace(reading, frame_length=stored.frame_length if stored else frame_length)
    )
    reading = replace(reading, frame_length=whole.frame_length)
    whole_test = _open(test_path, reading) if test_path else None
    choose(whole, whole_test, settings.data)

    scanned = scan(whole, reading.progress)
    test_scan = scan(whole_test, reading.progress) if whole_test else None
    fingerprint, test_file = scanned.fingerprint, None
    if test_scan:
        test_file = SeparateTest(
            path=str(test_scan.dataset.path), fingerprint=test_scan.fingerprint
        )
    if stored:
        is_whole = not stored.test_file and settings.data == DataSettings()
        require_same_data(stored, whole, fingerprint, is_whole)
        require_same_test(stored.test_file, test_file)

    saved = _saved_split(layout, stored, whole.frames) if stored else None
    division = divide(scanned, test_scan, rules, tick, saved)
    for warning in division.warnings:
        log.warning("%s", warning)
    dataset, split = division.dataset, division.split
    if stored and division.sha256 != stored.split_sha256:
        raise BadInput(
            f"The run's split cannot be made again. Restore {layout.split} if it is damaged, or "
            "resume with the software that created the run."
        )
    if test_file:
        test_file.shared_frames = division.shared_frames
    facts = stored or _facts(whole, fingerprint, division, test_file)
    # A copy does not hold the frames of a file that had to be read whole.
    return copy.deepcopy(dataset), split, facts


def save_split(layout: Layout, split: Split) -> None:
    with replacing(layout.split) as partial:
        np.save(partial, split)


def _saved_split(layout: Layout, stored: DataFacts, frames: int) -> Split | None:
    """If it is of every frame. It is the file's last bytes, whatever has become of the header."""
    with suppress(OSError):
        split = layout.split.read_bytes()[-frames:]
        if len(split) == frames and hashlib.sha256(split).hexdigest() == stored.split_sha256:
            return None if stored.test_file else np.frombuffer(split, np.uint8)
    return None


def _open(path: Path, reading: Reading) -> DataSet:
    dataset = open_dataset(path.absolute(), reading)
    log.info("%s: %s", path, "; ".join(dataset.found))
    for part in dataset.left_out:
        log.warning("%s: left out: %s", path, part)
    return dataset


def _facts(
    whole: DataSet, fingerprint: str, division: Division, test_file: SeparateTest | None
) -> DataFacts:
    dataset, split, classes = division.dataset, division.split, len(division.dataset.classes)
    counts = np.bincount(dataset.labels * SPLITS + split, minlength=classes * SPLITS)
    counts = counts.reshape(classes, SPLITS)
    return DataFacts(
        path=str(whole.path),
        fingerprint=fingerprint,
        frames=dataset.frames,
        frame_length=dataset.frame_length,
        classes=dataset.classes,
        split_frames=tuple(counts.sum(axis=0).tolist()),
        split_sha256=division.sha256,
        split_rules=Rules.version,
        has_unequal_classes=bool(np.ptp(counts, axis=0).any()),
        window_frames=window_frames(dataset.frames, dataset.frame_length),
        test_recordings=division.test_recordings,
        overlapping_frames=division.overlapping_frames,
        split_by_time=division.split_by_time,
        symmetries=_symmetries(whole),
        sample_rate=dataset.sample_rate,
        snr_range=_range(dataset.snrs) or _range(division.training_snrs),
        training_snr_range=_range(division.training_snrs),
        signals=signal_facts(whole.generator),
        test_file=test_file,
    )


def _range(snrs: NDArray[np.float64] | None) -> tuple[float, float] | None:
    return None if snrs is None else (snrs.min(), snrs.max())


def _symmetries(dataset: DataSet) -> tuple[Symmetry, ...]:
    """Conjugation swaps sidebands and rotation discards a locked phase: both must be declared."""
    return tuple(s for s in get_args(Symmetry) if s == "negation" or s in dataset.symmetries)
