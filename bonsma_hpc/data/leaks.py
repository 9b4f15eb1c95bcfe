"""Which frames must share a split, and which cannot be used, for a test figure to be fair."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bonsma_hpc.data.chains import Chains, copies_only, tied
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.names import listed
from bonsma_hpc.data.scan import Scan
from bonsma_hpc.data.selection import Mask, ranks
from bonsma_hpc.data.sources.source import Rows
from bonsma_hpc.data.stretches import GAP, stretches

# Whole chains make a split only if those beyond the largest hold more than a stray frame or two.
_LEAST_HELD_OUT = 0.03

FindChains = Callable[[Scan], Chains]


@dataclass(eq=False)
class Ties:
    """For each frame of a data set."""

    usable: Mask
    numbers: Rows
    """The same for frames that share samples."""
    in_test_file: Mask
    """It shares samples with the separate test file, or its recording does."""
    test_numbers: Rows
    """As `numbers`, for the frames of that file."""
    overlapping: int
    """How many frames overlap another."""
    split_by_time: list[str]
    """The classes whose chains had to be cut into stretches."""
    gaps: int

    def in_words(self) -> str:
        text = f"{self.overlapping:,} frames were found to overlap, and are kept together."
        if not self.split_by_time:
            return text
        return (
            f"{text} There are too few separate captures of {listed(self.split_by_time)}, so those "
            f"are split by time, less {self.gaps:,} frames for the gaps. Their test frames then "
            "share a channel with training: expect less on a new capture."
        )


def copies(scanned: Scan) -> Chains:
    return copies_only(scanned.digests)


def find_ties(
    scanned: Scan, usable: Mask, test: Scan | None, find_chains: FindChains, splits: int
) -> Ties:
    """Only the `usable` frames are looked at. `splits` is how many they have to fill."""
    own = scanned.take(usable)
    dataset, frames = own.dataset, own.dataset.frames
    every = find_chains(own.followed_by(test) if test else own)
    is_test = np.arange(len(every.numbers)) >= frames
    chains = every[~is_test]
    leaking = every.sharing(is_test, dataset.frame_length)[~is_test]
    if dataset.groups is not None and leaking.any():
        recordings = tied(dataset.groups, own.digests)
        leaking = np.isin(recordings, recordings[leaking])

    numbers = chains.numbers.copy()
    is_cut = _in_too_few_chains(dataset, chains, ~leaking, splits)
    if is_cut.any():
        short = chains[is_cut]
        cut = stretches(short.numbers, dataset.labels[is_cut], short, dataset.frame_length)
        numbers[is_cut] = np.where(cut == GAP, GAP, len(every.numbers) + cut)

    ties = Ties(
        usable=usable.copy(),
        numbers=np.full(len(usable), GAP),
        in_test_file=np.zeros_like(usable),
        test_numbers=every.numbers[is_test],
        overlapping=int(every.overlapping().sum()),
        split_by_time=[dataset.classes[label] for label in np.unique(dataset.labels[is_cut])],
        gaps=int((numbers == GAP).sum()),
    )
    ties.usable[usable] = ~leaking & (numbers != GAP)
    ties.numbers[usable], ties.in_test_file[usable] = numbers, leaking
    return ties


def as_recordings(dataset: DataSet, numbers: Rows) -> DataSet:
    """With frames that share samples or a recording as one recording."""
    return replace(dataset, groups=tied(numbers, dataset.groups))


def _in_too_few_chains(dataset: DataSet, chains: Chains, usable: Mask, splits: int) -> Mask:
    """Known recordings are never cut unasked. Chains are, where the data has no other split."""
    overlapping = chains.overlapping() & usable
    if dataset.groups is not None or not overlapping.any():
        return np.zeros_like(usable)
    strata = dataset.labels if dataset.has_measured_snrs else dataset.sweeps()
    pairs, sizes = np.unique((strata * len(strata) + chains.numbers)[usable], return_counts=True)
    owners = pairs // len(strata)
    is_spare = ranks(owners, -sizes) >= splits - 1
    spare, whole = (np.bincount(owners, x, strata.max() + 1) for x in (sizes * is_spare, sizes))
    is_short = (spare < _LEAST_HELD_OUT * whole)[strata]
    return usable & np.isin(chains.numbers, chains.numbers[is_short & overlapping])
