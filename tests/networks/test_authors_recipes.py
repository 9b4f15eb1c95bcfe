"""benchmarks/quality/rivals.py: the rivals' training as their authors did it."""

import subprocess
import sys

import keras
import numpy as np
import pytest

from benchmarks.quality import rivals


@pytest.mark.parametrize("name", rivals.RECIPES)
def test_the_rate_follows_kerass_plateau_schedule(name):
    recipe, model = rivals.RECIPES[name], keras.Sequential([keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(rivals.FIRST_RATE))
    plateau = keras.callbacks.ReduceLROnPlateau(factor=recipe.plateau_factor, min_lr=1e-7)
    plateau.set_model(model)
    losses = 1 / np.arange(1, 201) + np.random.default_rng(0).uniform(0, 0.1, 200)
    for epoch, loss in enumerate(losses, 1):
        plateau.on_epoch_end(epoch, {"val_loss": loss})
        rate = float(model.optimizer.learning_rate.numpy())
        assert recipe.rate(losses[:epoch]) == pytest.approx(rate, rel=1e-5)
    assert rate < rivals.FIRST_RATE / 4


def test_only_pet_cgdnn_stops_early():
    pet, ulcnn = rivals.RECIPES["pet-cgdnn"], rivals.RECIPES["ulcnn"]
    assert [pet.stops([2, 1] + [3] * flat) for flat in (49, 50)] == [False, True]
    assert not ulcnn.stops([2, 1] + [3] * 200)


def test_an_epoch_of_ulcnn_has_each_frame_at_each_quarter_turn():
    labels = np.arange(1, 51)
    frames = labels[:, None, None] * np.float32([[1, 0]])
    epoch = rivals.Epoch((frames, labels), rivals.RECIPES["ulcnn"], 0)
    batches = [epoch[at] for at in range(len(epoch))]
    assert [len(labels) for _, labels in batches] == [128, 72]
    seen = {(y, complex(*x[0])) for batch in batches for x, y in zip(*batch, strict=True)}
    assert seen == {(label, label * turn) for label in labels for turn in (1, 1j, -1, -1j)}


@pytest.mark.slow
@pytest.mark.parametrize("name", rivals.RECIPES)
def test_a_resumed_training_is_an_unbroken_one_and_reports_its_best_epoch(name, tones, tmp_path):
    def train(folder, epochs):
        options = ["--data", tones, "--network", name, "--epochs", str(epochs)]
        command = [sys.executable, rivals.__file__, tmp_path / folder, *options]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        (log,) = (tmp_path / folder).glob("*.csv")
        return printed.splitlines()[-1], np.loadtxt(log, delimiter=",", skiprows=1, ndmin=2)

    _, early = train("resumed", 2)
    (verdict, resumed), (expected, unbroken) = train("resumed", 5), train("unbroken", 5)
    np.testing.assert_array_equal(resumed[:2], early)
    # Keras's fit rounds differently from run to run: two unbroken ones differ by up to 0.1%.
    np.testing.assert_allclose(resumed[:, :-1], unbroken[:, :-1], rtol=1e-2)
    assert resumed[-1, 2] < resumed[0, 2]
    best = rivals.Row(*resumed[resumed[:, 3].argmin()])
    assert verdict == expected
    assert f"epoch {best.epoch:.0f} of 5: validation {best.validation_accuracy:.2%}" in verdict
