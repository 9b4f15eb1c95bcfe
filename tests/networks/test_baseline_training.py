"""The baselines, and the layers that only they have, through the real training loop."""

import keras
import numpy as np
import pytest

from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.layers import (
    AmplitudePhase,
    Conv,
    Dense,
    Dropout,
    GlobalPool,
    Lstm,
    Norm,
    Resample,
)
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.learner import Learner
from bonsma_hpc.training.loop import Splits, Surroundings, TrainingLoop
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Recipe, Trial

RECIPE = Recipe(seed=0, steps=50, batch_size=16, learning_rate=0.002, scale_input=True, final=True)


@pytest.fixture(scope="module")
def splits():
    """Three tones of 16 samples, in little noise."""
    rng = np.random.default_rng(0)
    labels = np.arange(300, dtype=np.int32) % 3
    phases = (labels[:, None] - 1) * np.arange(16) + rng.uniform(0, 1, (300, 1))
    frames = np.stack([np.cos(phases), np.sin(phases)], axis=-1) + rng.normal(0, 0.1, (300, 16, 2))
    rows = np.split(np.arange(300), [200, 250])
    return Splits(*(Part(frames.astype(np.float32), labels, part) for part in rows))


@pytest.mark.slow
@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_and_its_saved_model_is_stock_keras(name, splits, tmp_path):
    layout = Layout(tmp_path)
    layout.checkpoints.mkdir()
    training = Trial(BASELINES[name](16, 3), RECIPE)
    result = TrainingLoop(training, splits, Surroundings(layout)).run()
    assert min(result.validation_accuracy, result.test_accuracy) > 0.6
    kept = keras.saving.load_model(tmp_path / result.model.file)
    assert {type(step).__module__.split(".")[0] for step in kept.operations} == {"keras"}
    assert not any(isinstance(layer, keras.layers.Lambda) for layer in kept.layers)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ulcnn", "pet-cgdnn"])
def test_a_rival_trained_in_bfloat16_is_kept_as_it_was_trained(name, splits):
    network, recipe = BASELINES[name](16, 3), RECIPE.model_copy(update={"precision": "bfloat16"})
    learner = Learner(FusedModel(network, recipe), recipe, Batches(splits.train, recipe))
    state = learner.advance(learner.advance(learner.initial_state(), 0, 25), 25, 25)
    learner.load_into_model(state)
    plain, rows = plain_model(network, recipe), np.arange(len(splits.test))
    copy_weights(learner.model, plain)
    frames = splits.test.frames(rows)
    kept = plain.predict_on_batch(frames)
    assert np.mean(kept.argmax(axis=1) == splits.test.labels(rows)) > 0.6
    np.testing.assert_allclose(kept, keras.ops.softmax(learner.logits(state, frames)), atol=0.05)


def test_dropout_depends_on_the_step_and_not_on_what_the_learner_did_before(splits):
    builder = NetworkBuilder(16)
    for layer in (Conv(4, 3, "tanh"), Dropout(0.5), Norm(), GlobalPool("flatten")):
        builder.add(layer)
    network = builder.finish(3)
    # Every batch is the same frame, so only the mask can tell two steps' gradients apart.
    recipe, frame = RECIPE.model_copy(update={"batch_size": 1}), splits.train.at_most(1)
    first, resumed = (
        Learner(FusedModel(network, recipe), recipe, Batches(frame, recipe)) for _ in range(2)
    )
    start = first.initial_state()
    assert not np.allclose(first.advance(start, 0, 1).momentum, first.advance(start, 1, 1).momentum)
    in_two = resumed.advance(first.advance(start, 0, 3), 3, 4)
    for ours, theirs in zip(first.advance(start, 0, 7), in_two, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_baselines_own_layers_all_train_and_repeat_exactly(splits, precision):
    builder = NetworkBuilder(16)
    for layer in (Conv(3, 3, "tanh", padding="valid"), GlobalPool("flatten")):
        builder.add(layer)
    builder.add(Resample(), 0, builder.add(Dense(6, "linear")))
    for layer in (AmplitudePhase(), Lstm(4), Dropout(0.2), Lstm(4, last_step_only=True), Norm()):
        builder.add(layer)
    network, recipe = builder.finish(3), RECIPE.model_copy(update={"precision": precision})
    learners = [
        Learner(FusedModel(network, recipe), recipe, Batches(splits.train, recipe))
        for _ in range(2)
    ]
    one, other = (learner.advance(learner.initial_state(), 0, 3) for learner in learners)
    np.testing.assert_array_equal(one.weights, other.weights)
    assert np.isfinite(one.weights).all()
    assert np.mean(np.array(one.momentum) != 0) > 0.95
