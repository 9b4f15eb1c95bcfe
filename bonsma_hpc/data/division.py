"""From a file and a run's choices to the frames that the run uses, each with its split."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data import separate_test
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.leaks import Ties, as_recordings, copies, find_ties
from bonsma_hpc.data.scan import Scan
from bonsma_hpc.data.selection import Mask, refuse_simultaneous_classes, thinned, wanted_frames
from bonsma_hpc.data.split import (
    SHARES,
    SHARES_WITHOUT_TEST,
    TEST,
    bundles_per_class,
    require_two_classes,
    split_frames,
)
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import DataSettings

Split = NDArray[np.uint8]


@dataclass(frozen=True)
class Rules:
    """With the data, these decide a run's split."""

    choice: DataSettings
    seed: int
    version: int = 2
    """1 for the runs of formats 1 to 3: it knows no overlaps or zeros, and does not bin SNRs."""
    may_overlap: bool = True
    """False spares a pass over data that is known to have no overlaps."""


@dataclass(frozen=True, eq=False)
class Division:
    dataset: DataSet
    """Those of a separate test file come last. Frames that share samples are one recording."""
    split: Split
    used: Mask
    """For each frame of the first file."""
    training_snrs: NDArray[np.float64] | None
    test_recordings: tuple[int, ...] | None
    """For each class. None if nothing is known of recordings."""
    shared_frames: int
    overlapping_frames: int
    split_by_time: tuple[str, ...]
    warnings: list[str]

    @property
    def sha256(self) -> str:
        which = b"" if self.used.all() else np.packbits(self.used).tobytes()
        return hashlib.sha256(self.split.tobytes() + which).hexdigest()


def choose(whole: DataSet, test: DataSet | None, choice: DataSettings) -> tuple[Mask, Mask]:
    """The frames wanted of each. It checks all that can be checked without reading a frame."""
    wanted = wanted_frames(whole, choice, test.classes if test else ())
    chosen = whole.take(wanted)
    refuse_simultaneous_classes(chosen)
    require_two_classes(chosen)
    if not test:
        return wanted, np.zeros(0, bool)
    separate_test.require_same_sampling(whole, test)
    if test.snrs is None:  # Recordings from the air seldom have any.
        choice = choice.model_copy(update={"min_snr": None, "max_snr": None})
    tested = wanted_frames(test, choice, whole.classes)
    refuse_simultaneous_classes(test.take(tested))
    separate_test.require_same_classes(chosen, test.take(tested))
    return wanted, tested


def divide(
    scanned: Scan,
    test: Scan | None,
    rules: Rules,
    tick: Callable[[], None] = lambda: None,
    saved: Split | None = None,
) -> Division:
    """`saved` is the split of every frame, where that was made before."""
    whole, warnings = scanned.dataset, []
    wanted, tested = choose(whole, test.dataset if test else None, rules.choice)
    usable = np.ones(whole.frames, bool)
    if rules.version > 1:
        usable = ~scanned.zeros
        warnings += _check_levels(scanned, wanted)
        if test:
            warnings += _check_levels(test, tested)
            test, tested = test.take(~test.zeros), tested[~test.zeros]

    shares = SHARES_WITHOUT_TEST if test else SHARES
    chains = partial(Scan.chains, tick=tick, may_overlap=rules.may_overlap)
    splits = int(np.count_nonzero(shares))
    ties = find_ties(scanned, usable, test, chains if rules.version > 1 else copies, splits)
    warnings += [f"{whole.path}: {ties.in_words()}"] if ties.overlapping else []
    if shared := int((wanted & ties.in_test_file).sum()):
        assert test
        warnings.append(_check_what_is_left(whole, wanted, ties, test.dataset, shared))

    used, split = _split(whole, ties, wanted, shares, rules) if saved is None else (usable, saved)
    dataset = own = as_recordings(whole.take(used), ties.numbers[used])
    if test:
        second = as_recordings(test.dataset.take(tested), ties.test_numbers[tested])
        dataset = separate_test.joined(own, second)
        split = np.concatenate([split, np.full(second.frames, TEST, np.uint8)])
    has_recordings = (test.dataset if test else whole).groups is not None or ties.overlapping
    return Division(
        dataset=dataset,
        split=split,
        used=used,
        training_snrs=own.snrs,
        test_recordings=_recordings_by_class(dataset, split == TEST) if has_recordings else None,
        shared_frames=shared,
        overlapping_frames=ties.overlapping,
        split_by_time=tuple(name for name in ties.split_by_time if name in dataset.classes),
        warnings=warnings,
    )


def _check_levels(scanned: Scan, wanted: Mask) -> list[str]:
    chosen = scanned.take(wanted)
    dataset = chosen.dataset
    if len(lost := np.setdiff1d(dataset.labels, dataset.labels[~chosen.zeros])):
        raise BadInput(
            f"{dataset.path}: class {dataset.classes[lost[0]]!r} has only frames of zeros, which "
            "are no example of anything. Leave it out with --exclude-class."
        )
    notes = [*(f"left out: {part}" for part in chosen.zeros_in_words()), *chosen.dc_in_words()]
    return [f"{dataset.path}: {note}" for note in notes]


def _check_what_is_left(
    whole: DataSet, wanted: Mask, ties: Ties, test: DataSet, shared: int
) -> str:
    if len(lost := np.setdiff1d(whole.labels[wanted], whole.labels[wanted & ties.usable])):
        raise BadInput(
            f"{test.path} shares frames with {whole.path}, and without them class "
            f"{whole.classes[lost[0]]!r} has none left to train on. Give other data as --test-data."
        )
    return (
        f"{shared:,} frames are left out of training: they, or others of their recordings, share "
        f"samples with {test.path}"
    )


def _split(
    whole: DataSet, ties: Ties, wanted: Mask, shares: NDArray[np.float64], rules: Rules
) -> tuple[Mask, Split]:
    """Which frames are used, and the split of those.

    The whole file is split first, so that no choice of frames moves one to another split.
    """
    needed, usable = np.count_nonzero(shares), ties.usable
    if not wanted.all():
        # A class that is too small to split is no obstacle to a run that leaves it out.
        counts = bundles_per_class(whole.take(usable), ties.numbers[usable])
        splittable = np.unique(whole.labels[usable])[counts >= needed]
        usable = usable & np.isin(whole.labels, np.union1d(splittable, whole.labels[wanted]))
    split = np.zeros(whole.frames, np.uint8)
    split[usable] = split_frames(whole.take(usable), ties.numbers[usable], rules.seed, shares)

    used = wanted & usable
    if per_cell := rules.choice.per_cell:
        chosen = whole.take(used)
        cells = chosen.cells() if rules.version > 1 else chosen.exact_cells()
        used[np.flatnonzero(used)] = thinned(
            chosen.labels, cells, split[used], per_cell, rules.seed
        )
    for part, name in enumerate(("training", "validation", "test")[:needed]):
        if len(lost := np.setdiff1d(whole.labels[wanted], whole.labels[used & (split == part)])):
            raise BadInput(
                f"{whole.path}: the frames chosen leave class {whole.classes[lost[0]]!r} out of "
                f"the {name} split. Widen the SNR range, or raise --per-cell."
            )
    return used, split[used]


def _recordings_by_class(dataset: DataSet, which: Mask) -> tuple[int, ...]:
    classes = len(dataset.classes)
    pairs = np.unique((dataset.recordings() * classes + dataset.labels)[which])
    return tuple(np.bincount(pairs % classes, minlength=classes).tolist())
