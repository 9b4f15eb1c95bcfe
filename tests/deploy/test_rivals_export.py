"""ULCNN and PET-CGDNN, from the training model through each converter and runtime."""

import subprocess
import sys

import keras
import numpy as np
import pytest

from bonsma_hpc.deploy.calibration import Samples
from bonsma_hpc.deploy.export import export_model
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Recipe

pytestmark = pytest.mark.slow

# ULCNN's units then have lengths that are odd, even and 1.
LENGTH = 22
CLASSES = ("a", "b", "c")
RECIPE = Recipe(seed=0, steps=1, batch_size=1, learning_rate=1, scale_input=True)


class Rival:
    """A saved model whose weights are random, and whose statistics are those of the frames."""

    def __init__(self, name, folder):
        network, rng = BASELINES[name](LENGTH, len(CLASSES)), np.random.default_rng(0)
        frames = rng.standard_normal((240, LENGTH, 2), np.float32)
        fused, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
        for variable in fused.trainable_variables:
            variable.assign(variable.numpy() + rng.normal(0, 0.05, variable.shape))
        for _ in range(30 if fused.non_trainable_weights else 0):
            fused(frames, training=True)
        copy_weights(fused, plain)
        self.saved = folder / "trained.keras"
        plain.save(self.saved)
        self.about = About(
            network=network.id,
            classes=CLASSES,
            frame_length=LENGTH,
            sample_rate=2e5,
            scales_input=True,
        )
        self.frames = frames[:40]
        self.expected = np.array(keras.ops.softmax(fused(self.frames)))
        # Labels that it never gives: its near ties are not to count as a loss of accuracy.
        self.samples = Samples(frames[40:], self.frames, self.expected.argmin(axis=1))

    def export(self, name, int8=False):
        out = self.saved.with_name(name)
        export_model(self.saved, self.about, out, self.samples, int8)
        return open_model(out)


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    return {name: Rival(name, tmp_path_factory.mktemp(name)) for name in ("ulcnn", "pet-cgdnn")}


@pytest.mark.parametrize("suffix", [".keras", ".onnx", ".tflite"])
@pytest.mark.parametrize("name", ["ulcnn", "pet-cgdnn"])
def test_a_float_export_is_the_model_that_was_trained(rivals, name, suffix):
    rival = rivals[name]
    exported = rival.export(f"float{suffix}")
    assert rival.expected.std(axis=0).min() > 0.01
    np.testing.assert_allclose(exported.probabilities(rival.frames), rival.expected, atol=2e-5)
    assert exported.probabilities(0 * rival.frames[:1]).sum() == pytest.approx(1)


def test_the_saved_models_load_without_this_package(rivals):
    script = (
        "import sys; sys.modules['bonsma_hpc'] = None; import keras\n"
        "for file in sys.argv[1:]: print(keras.saving.load_model(file).output_shape)"
    )
    command = [sys.executable, "-c", script, *(rival.saved for rival in rivals.values())]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["(None, 3)"] * 2


def test_ulcnn_exports_in_int8(rivals):
    rival = rivals["ulcnn"]
    error = rival.export("int8.tflite", int8=True).probabilities(rival.frames) - rival.expected
    assert 0 < np.abs(error).mean() < 0.3 * rival.expected.std(axis=0).mean()


def test_int8_refuses_a_gru(rivals):
    with pytest.raises(BadInput, match=r"has a GRU.*Leave out --int8"):
        rivals["pet-cgdnn"].export("refused.tflite", int8=True)
