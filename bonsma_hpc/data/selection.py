"""Which frames the user wants: some classes, a range of SNRs, so many for each cell."""

import shlex
from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.names import find_name, suggestion
from bonsma_hpc.data.sources.source import Rows, import_option
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import DataSettings

Mask = NDArray[np.bool_]


def wanted_frames(dataset: DataSet, choice: DataSettings, elsewhere: Collection[str] = ()) -> Mask:
    """By class and SNR. A class may be excluded that is only `elsewhere`, in a second file."""
    included = _classes_called(choice.classes, dataset, ())
    excluded = _classes_called(choice.exclude_classes, dataset, elsewhere)
    if both := included & excluded:
        raise BadInput(f"Class {min(both)!r} is both chosen and excluded. Do one or the other.")
    classes = (included or set(dataset.classes)) - excluded
    if not classes:
        raise BadInput(f"{dataset.path}: every class is excluded. Keep some.")
    keep: Mask = np.array([name in classes for name in dataset.classes])[dataset.labels]
    if choice.min_snr is None and choice.max_snr is None:
        return keep
    if dataset.snrs is None:
        raise BadInput(f"{dataset.path} has no SNRs. Leave out --min-snr and --max-snr.")
    low = -np.inf if choice.min_snr is None else choice.min_snr
    high = np.inf if choice.max_snr is None else choice.max_snr
    keep &= (low <= dataset.snrs) & (dataset.snrs <= high)
    left = {dataset.classes[label] for label in np.unique(dataset.labels[keep])}
    if lost := classes - left:
        snrs = dataset.snrs[dataset.labels == dataset.classes.index(min(lost))]
        raise BadInput(
            f"{dataset.path}: class {min(lost)!r} has SNRs from {snrs.min():g} to {snrs.max():g} "
            f"dB, and none from {low:g} to {high:g}. Change --min-snr or --max-snr"
            f"{', or leave it out with --exclude-class' if left else ''}."
        )
    return keep


def _classes_called(
    typed: tuple[str, ...], dataset: DataSet, elsewhere: Collection[str]
) -> set[str]:
    classes = set()
    for text in typed:
        for item in [text] if find_name(text, [*dataset.classes]) else text.split(","):
            if name := find_name(item, dataset.classes):
                classes.add(name)
            elif not find_name(item, elsewhere):
                raise BadInput(
                    f"{dataset.path} has no class {item.strip()!r}. "
                    + suggestion(item, dataset.classes)
                )
    return classes


def thinned(labels: Rows, cells: Rows, split: NDArray[np.uint8], per_cell: int, seed: int) -> Mask:
    """At most `per_cell` frames of each cell, at random, from each split in proportion.

    A smaller number keeps a subset of what a larger one keeps.
    """
    rng = np.random.default_rng(seed)
    parts = int(split.max()) + 1
    strata = cells * parts + split
    sizes = np.bincount(strata)
    turn = (ranks(strata, rng.random(len(cells))) + rng.random(len(sizes))[strata]) / sizes[strata]
    turn[ranks(labels * parts + split, turn) == 0] = -1  # Keeps a class in every split.
    return ranks(cells, turn) < per_cell


def ranks(groups: Rows, keys: NDArray[np.number]) -> Rows:
    """Each item's place by its key, among those of its group."""
    order = np.lexsort((keys, groups))
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def simultaneous_pairs(dataset: DataSet) -> list[tuple[str, str]]:
    return [pair for pair in sorted(dataset.simultaneous) if set(pair) <= set(dataset.classes)]


def simultaneous_classes(dataset: DataSet) -> tuple[str, str] | None:
    """Two classes that were cut from the same samples. The first overlaps the most others."""
    pairs = [(a, b) for a, b in simultaneous_pairs(dataset) if a != b]
    if not pairs:
        return None
    overlaps = Counter(name for pair in pairs for name in pair)
    frames = dict(zip(dataset.classes, np.bincount(dataset.labels).tolist(), strict=True))
    culprit = max(overlaps, key=lambda name: (overlaps[name], frames[name]))
    return culprit, next(a if b == culprit else b for a, b in pairs if culprit in (a, b))


def refuse_simultaneous_classes(dataset: DataSet) -> None:
    if pair := simultaneous_classes(dataset):
        raise BadInput(
            f"{dataset.path}: annotations of {pair[0]!r} and {pair[1]!r} cover the same samples. "
            f"If one is not a class, leave it out, as in --exclude-class {shlex.quote(pair[0])}. "
            f"If both are, use {import_option('--keep-overlaps')}."
        )
