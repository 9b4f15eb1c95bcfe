import itertools
from pathlib import Path

import numpy as np
import pytest

from bonsma_hpc.data import split as splitting
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.split import TEST, TRAIN, VALIDATION, split_frames
from bonsma_hpc.errors import BadInput

SHARES = np.array([0.8, 0.1, 0.1])


def split_of(labels, snrs=None, groups=None, digests=None, seed=0):
    labels = np.asarray(labels)
    classes = tuple(f"c{label}" for label in range(labels.max() + 1))
    dataset = DataSet(
        Path("d.h5"),
        frame_length=8,
        classes=classes,
        labels=labels,
        found=[],
        snrs=snrs,
        groups=groups,
    )
    digests = np.arange(len(labels)) if digests is None else digests
    return split_frames(dataset, np.asarray(digests, np.uint64), seed)


def tally(strata, split):
    counts = np.zeros((strata.max() + 1, 3), int)
    np.add.at(counts, (strata, split), 1)
    return counts


def is_kept_together(keys, split):
    return len(set(zip(keys, split, strict=True))) == len(set(keys))


@pytest.mark.parametrize("per_cell", [1, 2, 3, 5, 10, 37, 1000])
def test_each_class_and_each_cell_splits_to_within_a_frame(per_cell):
    cells = np.random.default_rng(0).permutation(np.repeat(np.arange(4 * 13), per_cell))
    split = split_of(cells // 13, snrs=cells % 13 * 2.0)
    assert abs(tally(cells, split) - per_cell * SHARES).max() < 1
    assert abs(tally(cells // 13, split) - 13 * per_cell * SHARES).max() < 1


def test_a_continuous_snr_is_covered_evenly():
    snrs = np.random.default_rng(0).permutation(2000) / 100
    split = split_of((snrs * 100).round().astype(int) % 2, snrs)
    assert (tally(snrs.astype(int), split) == [80, 10, 10]).all()


@pytest.mark.parametrize("size", range(3, 12))
def test_a_tiny_class_is_in_every_split(size):
    labels = np.repeat([0, 1], [100, size])
    for seed in range(3):
        counts = tally(labels, split_of(labels, seed=seed))
        assert counts[0].tolist() == [80, 10, 10]
        assert counts[1, [VALIDATION, TEST]].min() == 1
        assert counts[1, TRAIN] >= max(1, size - 3)


@pytest.mark.parametrize("groups", [None, np.arange(600) // 5])
def test_the_split_follows_the_seed_and_not_the_frames_values(groups):
    labels, snrs = np.arange(600) // 200, np.arange(600) // 5 * 1.0
    split = split_of(labels, snrs, groups)
    other_values = np.random.default_rng(0).permutation(600)
    assert np.array_equal(split, split_of(labels, snrs, groups, other_values))
    assert not np.array_equal(split, split_of(labels, snrs, groups, seed=1))


def test_copies_link_recordings_transitively():
    groups, digests = np.arange(400) // 4, np.arange(400)
    digests[4:40:4] = digests[3:39:4]
    for seed in range(5):
        assert len(set(split_of(groups % 2, None, groups, digests, seed)[:40])) == 1


def test_other_frames_make_up_for_a_lump_of_copies():
    labels = np.arange(400) // 200
    split = split_of(labels, digests=np.arange(400).clip(min=99))
    assert (tally(labels, split) == [160, 20, 20]).all()


@pytest.mark.parametrize("recordings_per_cell", [1, 10])
def test_recordings_are_stratified(recordings_per_cell):
    groups = np.arange(3 * 20 * recordings_per_cell).repeat(6)
    cells = groups // recordings_per_cell
    split = split_of(cells // 20, cells % 20 * 1.0, groups)
    assert is_kept_together(groups, split)
    assert abs(tally(cells, split) / 6 - recordings_per_cell * SHARES).max() < 1
    assert np.allclose(tally(cells // 20, split) / (120 * recordings_per_cell), SHARES)


@pytest.mark.parametrize("limit", [50, 20_000])
def test_uneven_recordings_of_several_classes(monkeypatch, limit):
    monkeypatch.setattr(splitting, "MOST_PLACED_ONE_BY_ONE", limit)
    rng = np.random.default_rng(0)
    groups = np.arange(2000).repeat(rng.geometric(0.1, 2000))
    labels = (groups + rng.integers(2, size=len(groups))) % 5
    split = split_of(labels, rng.integers(4, size=len(groups)) * 1.0, groups)
    assert is_kept_together(groups, split)
    shares = tally(labels, split) / np.bincount(labels)[:, None]
    assert abs(shares - SHARES).max() < 0.02


def test_few_mixed_recordings_are_split_whenever_any_split_exists():
    every_assignment = np.eye(3)[list(itertools.product(range(3), repeat=6))]
    outcomes = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        holds = np.array([rng.permutation(6) < rng.integers(3, 5) for _ in range(5)])
        labels, groups = np.repeat(np.nonzero(holds), rng.integers(1, 9, holds.sum()), axis=1)
        possible = (holds @ every_assignment).all(axis=(1, 2)).any()
        outcomes.add(possible)
        if possible:
            split = split_of(labels, groups=groups, seed=seed)
            assert is_kept_together(groups, split)
            assert tally(labels, split).all()
        else:
            with pytest.raises(BadInput, match="too few recordings"):
                split_of(labels, groups=groups, seed=seed)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": [0] * 20}, "only one class, 'c0'"),
        ({"labels": [0] * 20 + [1] * 2}, r"'c1' has too few frames \(2\).*Add frames"),
        ({"labels": [0] * 3 + [1] * 9, "digests": np.arange(12).clip(max=3)}, "distinct frames"),
        ({"labels": np.arange(20) // 10, "groups": np.arange(20) // 5}, "recordings.*by-time"),
    ],
)
def test_data_that_cannot_be_split_is_refused(arguments, cause):
    with pytest.raises(BadInput, match=cause):
        split_of(**arguments)
