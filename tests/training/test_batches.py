import mmap

import numpy as np
import pytest

from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.training.augmentation import augmented
from bonsma_hpc.training.batches import Batches, Part, draw_transforms
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Recipe


def part_of(frames):
    return Part(np.zeros((frames, 1, 2)), np.zeros(frames, int), np.arange(frames))


def epoch(seed, number):
    batches = Batches(part_of(100), Recipe(seed=seed, steps=1, batch_size=32, learning_rate=1))
    return np.concatenate([batches.places(4 * number + step) for step in range(4)]).tolist()


def test_each_epoch_and_seed_has_its_own_order_of_all_frames():
    assert sorted(epoch(0, 0)[:100]) == list(range(100))
    assert epoch(0, 1) == epoch(0, 1)
    assert epoch(0, 0) != epoch(0, 1) != epoch(1, 1)


def images(symmetries):
    moved = np.array([1, 2]) @ draw_transforms(200, symmetries, np.random.default_rng(0))
    return set(moved[:, 0] + 1j * moved[:, 1])


def test_augmentation_uses_the_given_symmetries_and_no_others():
    assert images(()) == {1 + 2j}
    assert images(("negation",)) == {1 + 2j, -1 - 2j}
    assert images(("negation", "conjugation")) == {1 + 2j, -1 - 2j, 1 - 2j, -1 + 2j}
    rotations = draw_transforms(200, ("negation", "rotation"), np.random.default_rng(0))
    np.testing.assert_allclose(np.linalg.det(rotations), 1, atol=1e-6)
    np.testing.assert_allclose(np.abs(list(images(("rotation",)))), 5**0.5, atol=1e-6)


def recipes(choices, frames, length=128):
    return Recipes(resolve(choices), length, frames, ("negation",), "float32")


def test_the_paper_counts_epochs_and_fast_counts_steps():
    paper = recipes({"preset": "paper"}, 114_400)
    assert (paper.search.steps, paper.search.validate_every) == (4470, 447)
    assert (paper.final.steps, paper.search.augmentations) == (80 * 447, ())
    assert recipes({}, 2000).search == recipes({}, 2_000_000).search
    assert recipes({}, 2000, length=1024).search.batch_size == 32
    assert recipes({}, 20).search.batch_size == 20
    assert recipes({"final": {"epochs": 0}}, 2000).final is None


def offsets(choices, length=128):
    recipe = recipes(choices, 2000, length).final
    return recipe.augmentations, recipe.time_shift, recipe.frequency_offset


def test_fast_trains_under_every_offset_unless_the_receiver_locks():
    assert offsets({}) == (("negation", "rotation"), 8, 0.001)
    assert offsets({}, length=2) == (("negation", "rotation"), 0.25, 0.001)
    assert offsets({"training": {"locked": True}}) == (("negation",), 0, 0)
    assert offsets({"training": {"augment": False}}) == offsets({"preset": "paper"}) == ((), 0, 0)


def test_offsets_fill_their_ranges_and_depend_on_the_seed_and_step_alone():
    recipe = recipes({}, 2000).final
    draws = Batches(part_of(2000), recipe).draws(7)
    for name, most in (("delays", 8), ("frequencies", 0.001)):
        assert [draws[name].min(), draws[name].max()] == pytest.approx([-most, most], rel=0.1)
        assert len(set(draws[name])) == recipe.batch_size
    np.testing.assert_equal(Batches(part_of(2000), recipe).draws(7), draws)
    assert (Batches(part_of(2000), recipe).draws(8)["delays"] != draws["delays"]).all()


def test_a_rare_class_fills_as_much_of_the_batches_and_of_a_sample():
    labels = np.repeat([0, 1, 2], [900, 90, 10])
    part = Part(np.zeros((1000, 1, 2)), labels, np.arange(1000), is_balanced=True)
    batches = Batches(part, Recipe(seed=0, steps=1, batch_size=50, learning_rate=1))
    places = np.concatenate([batches.places(step) for step in range(400)])
    np.testing.assert_allclose(np.bincount(labels[places]) / len(places), 1 / 3, atol=0.005)
    assert len(set(places)) == 1000
    assert np.bincount(part.at_most(110).labels()).tolist() == [50, 50, 10]


def test_added_noise_follows_each_frame_s_own_power():
    recipe = Recipe(seed=0, steps=1, batch_size=400, learning_rate=1, added_noise=0.5)
    frames = (
        np.ones((400, 512, 2), np.float32) * np.geomspace(1e-3, 1e3, 400, dtype="f4")[:, None, None]
    )
    draws = Batches(Part(frames, np.zeros(400, int), np.arange(400)), recipe).draws(0)
    powers = np.square(np.asarray(augmented(frames, draws)) / frames - 1).mean(axis=(1, 2))
    np.testing.assert_allclose([powers.min(), powers.max()], [0.5 / 200, 0.5], rtol=0.15)


class RecordingMap(mmap.mmap):
    def madvise(self, option, start, length):
        super().madvise(option, start, length)
        self.advised[start : start + length] += 1


def test_large_data_is_read_ahead_a_window_at_a_time():
    frames, offset, window = 80_000, 100, 8192
    mapped = RecordingMap(-1, offset + frames * 1024)
    mapped.advised = np.zeros(len(mapped), np.uint8)
    stored = np.ndarray((frames, 128, 2), np.float32, mapped, offset)
    stored[:, 0, 0] = np.arange(frames)
    rows = np.flatnonzero(np.arange(frames) % 5)
    recipe = Recipe(seed=0, steps=1, batch_size=64, learning_rate=1, window_frames=window)
    batches = Batches(Part(stored, np.zeros(frames, int), rows), recipe)
    places = np.stack([batches.places(step) for step in range(100)])
    np.testing.assert_array_equal(batches.frames(places)[..., 0, 0], rows[places])
    advised = mapped.advised[offset:].reshape(frames, 1024)
    assert advised[rows[places]].all()
    assert advised.any(axis=1).sum() < 2.5 * window
    before = advised.sum()
    batches.frames(places)
    assert advised.sum() == before
    resumed = Batches(Part(stored, np.zeros(frames, int), rows), recipe)
    np.testing.assert_array_equal(resumed.places(99), places[99])
