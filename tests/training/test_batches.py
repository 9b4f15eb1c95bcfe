import mmap

import numpy as np

from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.training.batches import Batches, Part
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


def test_a_batch_depends_on_the_seed_and_step_alone():
    recipe = recipes({}, 2000).final
    same = Part(np.ones((2000, 128, 2), np.float32), np.zeros(2000, int), np.arange(2000))
    batches = Batches(same, recipe)
    eighth, seventh = batches.batch(8), batches.batch(7)
    np.testing.assert_equal(Batches(same, recipe).batch(7), seventh)
    assert (eighth[0] != seventh[0]).any(axis=(1, 2)).all()


def test_only_the_first_batches_are_kept(monkeypatch):
    monkeypatch.setattr("bonsma_hpc.training.batches._KEPT_BYTES", 3 * 32 * 2 * 8)
    batches = Batches(part_of(100), Recipe(seed=0, steps=1, batch_size=32, learning_rate=1))
    assert [batches.batch(n) is batches.batch(n) for n in range(5)] == [True] * 3 + [False] * 2


def test_a_rare_class_fills_as_much_of_the_batches_and_of_a_sample():
    labels = np.repeat([0, 1, 2], [900, 90, 10])
    part = Part(np.zeros((1000, 1, 2)), labels, np.arange(1000), is_balanced=True)
    batches = Batches(part, Recipe(seed=0, steps=1, batch_size=50, learning_rate=1))
    places = np.concatenate([batches.places(step) for step in range(400)])
    np.testing.assert_allclose(np.bincount(labels[places]) / len(places), 1 / 3, atol=0.005)
    assert len(set(places)) == 1000
    assert np.bincount(part.at_most(110).labels()).tolist() == [50, 50, 10]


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
