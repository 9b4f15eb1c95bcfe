import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace

import h5py
import keras
import numpy as np
import pytest

from bonsma_hpc.cluster.pool import SplitData
from bonsma_hpc.cluster.staging import StagedFrames, choose_site
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.networks.layers import Conv, GlobalPool, Norm, View
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.training import learner as learner_module
from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import Learner
from bonsma_hpc.training.loop import Interrupted, Splits, Surroundings, TrainingLoop
from bonsma_hpc.training.trainer import Trainer, _map
from bonsma_hpc.trials.messages import Launch, Train
from bonsma_hpc.trials.trial import Recipe, Trial

builder = NetworkBuilder(32)
for layer in (View("lag"), Conv(6, 9, "selu", stride=2), Norm(), GlobalPool("average")):
    builder.add(layer)
NETWORK = builder.finish(3)
RECIPE = Recipe(
    seed=0,
    steps=120,
    batch_size=32,
    learning_rate=0.02,
    schedule="cosine",
    clip_norm=0.5,
    weight_decay=0.1,
    scale_input=True,
    augmentations=("rotation",),
    time_shift=2.0,
    frequency_offset=0.001,
    validate_every=40,
    final=True,
)


@pytest.fixture(scope="module")
def splits(tones):
    with h5py.File(tones) as file:
        frames, labels = file["X"][:], file["Y"][:].astype(np.int32)
    rows = np.split(np.random.default_rng(0).permutation(600), [400, 500])
    snrs = np.zeros(600)
    snrs[rows[2][50:]] = 1
    return Splits(*(Part(frames, labels, part) for part in rows), snrs)


def train(folder, splits, recipe=RECIPE, **around):
    layout = Layout(folder)
    layout.checkpoints.mkdir(exist_ok=True)
    result = TrainingLoop(Trial(NETWORK, recipe), splits, Surroundings(layout, **around)).run()
    model = keras.saving.load_model(folder / result.model.file)
    return result, np.concatenate([weight.ravel() for weight in model.get_weights()])


@pytest.fixture(scope="module")
def straight(tmp_path_factory, splits):
    folder = tmp_path_factory.mktemp("straight")
    return folder, *train(folder, splits)


def test_steps_equal_those_of_keras_own_optimiser(splits):
    recipe = RECIPE.model_copy(update={"steps": 10})
    learner = Learner(FusedModel(NETWORK, recipe), recipe, Batches(splits.train, recipe))
    state = learner.initial_state()
    reference, batches = FusedModel(NETWORK, recipe), Batches(splits.train, recipe)
    optimiser = keras.optimizers.AdamW(global_clipnorm=0.5, weight_decay=0.1)
    reference.compile(optimiser, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    for step in range(10):
        state = learner.advance(state, step, 1)
        optimiser.learning_rate = learner_module.learning_rate(recipe, step)
        reference.train_on_batch(*batches.batch(step))
    learner.load_into_model(state)
    for ours, theirs in zip(learner.model.get_weights(), reference.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_the_schedule_warms_up_and_decays():
    rates = [learner_module.learning_rate(RECIPE, step) for step in (0, 11, 66, 119)]
    assert rates == pytest.approx([0.02 / 12, 0.02, 0.01, 0], abs=1e-5)


@pytest.mark.parametrize(("allowed", "share"), [(0, 1), (2, 1), (0.5, 0.5)])
def test_only_a_network_over_the_size_gets_a_lower_rate(allowed, share):
    limit = int(allowed * NETWORK.parameters)
    recipe = RECIPE.model_copy(update={"full_rate_parameters": limit})
    rate = recipe.for_size(NETWORK.parameters).learning_rate
    assert rate == pytest.approx(share * RECIPE.learning_rate, rel=0.01)


def test_the_loop_trains_at_the_rate_for_the_size(splits):
    def accuracy(**changes):
        training = Trial(NETWORK, RECIPE.model_copy(update=changes))
        return TrainingLoop(training, splits, Surroundings()).run().validation_accuracy

    lowered = accuracy(learning_rate=1e-3, full_rate_parameters=1)
    assert lowered == accuracy(learning_rate=1e-3 * (1 / NETWORK.parameters))
    assert lowered < accuracy(learning_rate=1e-3)


def test_the_saved_model_scores_as_reported_without_this_package(straight, splits):
    folder, result, _ = straight
    everything = np.arange(100)
    np.savez(
        folder / "test.npz", x=splits.test.frames(everything), y=splits.test.labels(everything)
    )
    code = (
        "import sys; sys.modules['bonsma_hpc'] = None; import keras, numpy\n"
        "test = numpy.load('test.npz'); model = keras.saving.load_model(sys.argv[1])\n"
        "print((model.predict(test['x'], verbose=0).argmax(1) == test['y']).mean())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, result.model.file], cwd=folder)
    assert float(printed) == result.test_accuracy > 0.7


def test_a_tone_is_known_at_any_phase_but_not_at_another_frequency(straight):
    result = straight[1]
    found = result.assessment
    assert sum(score.correct for score in found.by_snr) == round(100 * result.test_accuracy)
    assert found.by_phase[0].accuracy == found.by_frequency[0].accuracy == result.test_accuracy
    assert min(score.accuracy for score in found.by_phase) > 0.6
    assert found.by_frequency[-1].accuracy < 0.5


@pytest.mark.parametrize("snrs", [None, np.arange(600) / 7])
def test_a_trainer_finds_the_staged_snrs_of_its_test_frames(tones, tmp_path, snrs):
    dataset, split = replace(open_dataset(tones), snrs=snrs), np.arange(600, dtype=np.uint8) % 3
    staged = StagedFrames(SplitData(dataset, split), choose_site(dataset, tmp_path))
    with closing(staged):
        staged.fill(lambda: None)
        splits = _map(staged.source)
    found = splits.snrs(splits.test)
    np.testing.assert_equal(found, None if snrs is None else snrs[split == 2])


@pytest.mark.parametrize("damage", [None, "cut", "flip"])
def test_a_paused_training_ends_with_the_same_bits(tmp_path, splits, straight, damage):
    steps = []
    with pytest.raises(Interrupted):
        train(
            tmp_path,
            splits,
            on_step=lambda step, saved: steps.append(step),
            should_pause=lambda: 40 in steps,
        )
    (path,) = Layout(tmp_path).checkpoints.iterdir()
    whole = path.read_bytes()
    if damage:
        path.write_bytes(whole[:300] + (b"" if damage == "cut" else b"oops" + whole[304:]))
    steps.clear()
    result, weights = train(tmp_path, splits, on_step=lambda step, saved: steps.append(step))
    assert (steps[0] == 1) if damage else (steps[0] == 41)
    assert np.array_equal(weights, straight[2])
    assert result.validation_accuracy == straight[1].validation_accuracy
    assert result.assessment == straight[1].assessment


def test_batches_that_are_kept_from_other_trials_change_nothing(tmp_path, splits, straight):
    def accuracy(splits, **changes):
        trial = Trial(NETWORK, RECIPE.model_copy(update={"final": False, "steps": 20} | changes))
        return TrainingLoop(trial, splits, Surroundings()).run().validation_accuracy

    for changes in ({"seed": 5}, {"batch_size": 7}, {"added_noise": 9.0}, {}):
        assert accuracy(splits, **changes) == accuracy(splits.without_kept_batches(), **changes)
    assert np.array_equal(train(tmp_path, splits)[1], straight[2])


def test_the_steps_in_a_call_change_nothing(tmp_path, splits, straight):
    saves = []
    _, weights = train(
        tmp_path,
        splits,
        checkpoint_steps=33,
        on_step=lambda step, saved: saves.append((step, saved)),
    )
    assert [step for step, saved in saves if saved] == [33, 66, 99]
    assert np.array_equal(weights, straight[2])


def test_a_network_trained_in_bfloat16_learns_and_is_saved_in_float32(tmp_path, splits):
    result, weights = train(tmp_path, splits, RECIPE.model_copy(update={"precision": "bfloat16"}))
    assert result.test_accuracy > 0.7 and weights.dtype == np.float32


def test_hardware_without_bfloat16_goes_on_in_float32(tmp_path, splits, straight):
    narrow = RECIPE.model_copy(update={"precision": "bfloat16"})
    result, weights = train(tmp_path, splits, narrow, has_bfloat16=False)
    assert np.array_equal(weights, straight[2])
    assert result.lacked_bfloat16 and not straight[1].lacked_bfloat16


def test_waiting_after_fewer_batches_changes_no_score(tmp_path, splits, straight, monkeypatch):
    monkeypatch.setattr("bonsma_hpc.training.loop._CALLS_PER_WAIT", 1)
    result, _ = train(tmp_path, splits)
    assert result.validation == straight[1].validation
    assert result.assessment == straight[1].assessment


def test_the_final_test_is_not_left_to_keras_choice_of_xla(tmp_path, splits, straight, monkeypatch):
    def refuse(model):
        raise AssertionError("where a GPU is visible, this turns XLA on")

    monkeypatch.setattr(keras.Model, "make_predict_function", refuse)
    assert train(tmp_path, splits)[0].test_accuracy == straight[1].test_accuracy


def test_only_a_final_training_touches_the_test_split(splits, straight):
    search = Trial(NETWORK, RECIPE.model_copy(update={"final": False}))
    result = TrainingLoop(search, replace(splits, test=None), Surroundings()).run()
    assert result.validation_accuracy == straight[1].validation_accuracy
    assert result.test_accuracy is None and result.assessment is None


def test_divergence_counts_against_a_network_only_on_a_sound_device(splits, monkeypatch, tmp_path):
    Layout(tmp_path).checkpoints.mkdir()
    launch = Launch(
        parent=0,
        gpu=None,
        memory_share=1,
        threads=1,
        source=None,
        run_folder=tmp_path,
        checkpoint_steps=7,
    )
    trainer = Trainer(launch, lambda report: None, threading.Event())
    trainer._splits = splits
    reckless = Trial(NETWORK, RECIPE.model_copy(update={"learning_rate": 1e30}))
    assert "not finite" in trainer.train(Train(trial=reckless)).result.diverged
    monkeypatch.setattr(learner_module, "learning_rate", lambda recipe, step: float("nan"))
    with pytest.raises(RuntimeError, match="the device computes wrongly"):
        trainer.train(Train(trial=Trial(NETWORK, RECIPE)))
    assert not any(Layout(tmp_path).checkpoints.iterdir())
