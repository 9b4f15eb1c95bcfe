"""Checks and splits a run's data set, and keeps the split with the run."""

import copy
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data import separate_test
from bonsma_hpc.data.dataset import DataSet, open_dataset
from bonsma_hpc.data.scan import scan
from bonsma_hpc.data.selection import Mask, refuse_simultaneous_classes, thinned, wanted_frames
from bonsma_hpc.data.signal_facts import signal_facts
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.data.split import (
    SHARES,
    SHARES_WITHOUT_TEST,
    SPLITS,
    TEST,
    bundles_per_class,
    require_two_classes,
    split_frames,
)
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import replacing
from bonsma_hpc.logs import Log
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import DataFacts, SeparateTest, require_same_data, require_same_test
from bonsma_hpc.settings.schema import DataSettings, Settings, Symmetry

Split = NDArray[np.uint8]

log = Log(__name__)


def load_run_data(
    path: Path,
    test_path: Path | None,
    settings: Settings,
    layout: Layout,
    stored: DataFacts | None,
    tick: Callable[[], None],
) -> tuple[DataSet, Split, DataFacts]:
    """Writes nothing. A resumed run keeps the split and the augmentations that it began with."""
    whole = _open(path, None, tick)
    whole_test = _open(test_path, whole.frame_length, tick) if test_path else None
    wanted, test = _choose(whole, whole_test, settings.data)

    scanned = scan(whole, tick)
    usable, test_file = np.ones(whole.frames, bool), None
    if whole_test:
        test_scan = scan(whole_test, tick)
        usable = ~separate_test.leaking_frames(whole, scanned.digests, test_scan.digests)
        test_file = SeparateTest(
            path=str(whole_test.path),
            fingerprint=test_scan.fingerprint,
            shared_frames=int((wanted & ~usable).sum()),
        )
        _check_what_is_left(whole, wanted, usable, test_file)
    if stored:
        is_whole = not stored.test_file and settings.data == DataSettings()
        require_same_data(stored, whole, scanned.fingerprint, is_whole)
        require_same_test(stored.test_file, test_file)
        with suppress(OSError, ValueError, EOFError):
            if is_whole and _hash(split := np.load(layout.split), usable) == stored.split_sha256:
                return _without_frames(whole), split, stored

    shares = SHARES_WITHOUT_TEST if test else SHARES
    used, split = _split(whole, scanned.digests, wanted, usable, shares, settings)
    dataset = whole.take(used)
    training_snrs = _range(dataset.snrs)
    if test:
        dataset = separate_test.joined(dataset, test)
        split = np.concatenate([split, np.full(test.frames, TEST, np.uint8)])
    if stored and _hash(split, used) != stored.split_sha256:
        raise BadInput(
            f"The run's split cannot be made again. Restore {layout.split} if it is damaged, or "
            "resume with the software that created the run."
        )
    facts = stored or DataFacts(
        path=str(whole.path),
        fingerprint=scanned.fingerprint,
        frames=dataset.frames,
        frame_length=dataset.frame_length,
        classes=dataset.classes,
        split_frames=tuple(np.bincount(split, minlength=SPLITS).tolist()),
        split_sha256=_hash(split, used),
        symmetries=_symmetries(whole),
        sample_rate=dataset.sample_rate,
        snr_range=_range(dataset.snrs) or training_snrs,
        training_snr_range=training_snrs,
        signals=signal_facts(whole.generator),
        test_file=test_file,
    )
    return _without_frames(dataset), split, facts


def save_split(layout: Layout, split: Split) -> None:
    with replacing(layout.split) as partial:
        np.save(partial, split)


def _open(path: Path, frame_length: int | None, tick: Callable[[], None]) -> DataSet:
    reading = Reading(frame_length=frame_length, progress=lambda done, total: tick())
    dataset = open_dataset(path.absolute(), reading)
    log.info("%s: %s", path, "; ".join(dataset.found))
    return dataset


def _choose(
    whole: DataSet, test: DataSet | None, choice: DataSettings
) -> tuple[Mask, DataSet | None]:
    """Everything that can be checked without reading a frame."""
    wanted = wanted_frames(whole, choice, test.classes if test else ())
    chosen = whole.take(wanted)
    refuse_simultaneous_classes(chosen)
    require_two_classes(chosen)
    if test:
        separate_test.require_same_sampling(whole, test)
        if test.snrs is None:  # Recordings from the air seldom have any.
            choice = choice.model_copy(update={"min_snr": None, "max_snr": None})
        test = test.take(wanted_frames(test, choice, whole.classes))
        refuse_simultaneous_classes(test)
        separate_test.require_same_classes(chosen, test)
    return wanted, test


def _check_what_is_left(whole: DataSet, wanted: Mask, usable: Mask, test: SeparateTest) -> None:
    if len(lost := np.setdiff1d(whole.labels[wanted], whole.labels[wanted & usable])):
        raise BadInput(
            f"{test.path} shares frames with {whole.path}, and without them class "
            f"{whole.classes[lost[0]]!r} has none left to train on. Give other data as --test-data."
        )
    if test.shared_frames:
        log.warning(
            "%d frames are left out of training: they, or others of their recordings, are in %s",
            test.shared_frames,
            test.path,
        )


def _split(
    whole: DataSet,
    digests: NDArray[np.uint64],
    wanted: Mask,
    usable: Mask,
    shares: NDArray[np.float64],
    settings: Settings,
) -> tuple[Mask, Split]:
    """Which frames are used, and the split of those.

    The whole file is split first, so that no choice of frames moves one to another split.
    """
    needed = np.count_nonzero(shares)
    if not wanted.all():
        # A class that is too small to split is no obstacle to a run that leaves it out.
        counts = bundles_per_class(whole.take(usable), digests[usable])
        splittable = np.unique(whole.labels[usable])[counts >= needed]
        usable = usable & np.isin(whole.labels, np.union1d(splittable, whole.labels[wanted]))
    split = np.zeros(whole.frames, np.uint8)
    split[usable] = split_frames(whole.take(usable), digests[usable], settings.split_seed, shares)

    used = wanted & usable
    used[np.flatnonzero(used)] = thinned(
        whole.take(used), split[used], settings.data.per_cell, settings.split_seed
    )
    for part, name in enumerate(("training", "validation", "test")[:needed]):
        if len(lost := np.setdiff1d(whole.labels[wanted], whole.labels[used & (split == part)])):
            raise BadInput(
                f"{whole.path}: the frames chosen leave class {whole.classes[lost[0]]!r} out of "
                f"the {name} split. Widen the SNR range, or raise --per-cell."
            )
    return used, split[used]


def _range(snrs: NDArray[np.float64] | None) -> tuple[float, float] | None:
    return None if snrs is None else (snrs.min(), snrs.max())


def _hash(split: Split, used: Mask) -> str:
    which = b"" if used.all() else np.packbits(used).tobytes()
    return hashlib.sha256(split.tobytes() + which).hexdigest()


def _without_frames(dataset: DataSet) -> DataSet:
    """A copy does not hold the frames of a file that had to be read whole."""
    return copy.deepcopy(dataset)


def _symmetries(dataset: DataSet) -> tuple[Symmetry, ...]:
    """Conjugation swaps sidebands and rotation discards a locked phase: both must be declared."""
    return tuple(s for s in get_args(Symmetry) if s == "negation" or s in dataset.symmetries)
