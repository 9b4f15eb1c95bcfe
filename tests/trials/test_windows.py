import numpy as np
import pytest

from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.run_data import load_run_data
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.windows import shuffled_in_windows, stretch_frames, window_frames

# RadioML 2018's training split, a quarter as deep: sorted by class, and then by SNR.
CLASSES, SNRS, PER_CELL = 24, 26, 819
FRAMES = CLASSES * SNRS * PER_CELL
WINDOW = window_frames(2_555_904, 1024)


def shuffled(places, seed=0):
    return shuffled_in_windows(places, WINDOW, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def order():
    return shuffled(np.arange(FRAMES))


def test_only_large_data_has_windows():
    assert window_frames(220_000, 128) == window_frames(2**19, 1024) == 0
    assert window_frames(2**19 + 1, 1024) == WINDOW == 2**28 // 8192
    assert window_frames(10_000, 2**20) == 2048


def test_every_frame_comes_once_in_an_order_that_the_seed_decides(order):
    np.testing.assert_array_equal(np.sort(order), np.arange(FRAMES))
    np.testing.assert_array_equal(shuffled(np.arange(FRAMES)), order)
    assert np.mean(shuffled(np.arange(FRAMES), seed=1) == order) < 0.001


def test_a_stretch_is_needed_only_during_one_window(order):
    when = np.argsort(order)[: FRAMES - FRAMES % 16].reshape(-1, stretch_frames(WINDOW))
    assert np.ptp(when, axis=1).max() <= WINDOW


@pytest.mark.parametrize("batch", [32, 4096])
@pytest.mark.parametrize(("run", "kinds"), [(SNRS * PER_CELL, CLASSES), (PER_CELL, SNRS)])
def test_batches_of_a_sorted_file_are_as_fair_as_independent_draws(order, batch, run, kinds):
    batches = (order // run % kinds)[: FRAMES - FRAMES % batch].reshape(-1, batch)
    counts = np.array([np.bincount(each, minlength=kinds) for each in batches])
    binomial = batch / kinds * (1 - 1 / kinds)
    assert 0.8 < np.mean((counts - batch / kinds) ** 2) / binomial < 1.2


def test_the_copies_of_a_rare_class_are_spread_over_the_windows():
    rare = np.arange(200_000, 200_500)
    places = np.r_[np.arange(0, 200_000, 2), np.tile(rare, 200)]
    order = shuffled(places)
    np.testing.assert_array_equal(np.sort(order), np.sort(places))
    for part in np.array_split(order, 20):
        assert 0.47 < np.mean(part >= rare[0]) < 0.53
        assert len(np.intersect1d(part, rare)) > 480


def test_a_run_keeps_the_order_that_it_began_with(tmp_path, monkeypatch):
    data = tmp_path / "frames.npz"
    np.savez(data, X=np.random.default_rng(0).normal(size=(200, 64, 2)), Y=np.arange(200) % 2)
    settings = resolve({})

    def facts_of(stored=None):
        return load_run_data(data, None, settings, Layout(tmp_path), stored, lambda: None)[2]

    def recipe_of(facts):
        return facts.recipes(settings, "float32").search

    before = facts_of()
    monkeypatch.setattr("bonsma_hpc.trials.windows.LARGE_BYTES", 1000)
    assert recipe_of(facts_of()).window_frames > 0
    assert "window_frames" not in recipe_of(facts_of(before)).model_dump(exclude_defaults=True)
