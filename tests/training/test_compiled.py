"""XLA compiles the layers of typical networks. Its GPU code is not tried here."""

from pathlib import Path

import numpy as np
import pytest

from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.settings.network_file import read_network
from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import Learner
from bonsma_hpc.trials.trial import Recipe

EXAMPLES = Path(__file__).parents[2] / "examples/networks"
RECIPE = Recipe(
    seed=0,
    steps=2,
    batch_size=8,
    learning_rate=0.01,
    scale_input=True,
    augmentations=("rotation",),
    time_shift=2.0,
    frequency_offset=0.001,
)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["field-1743", "field-12430", "baseline-1835", "ulcnn"])
def test_a_compiled_step_has_the_same_gradient(name):
    if name in BASELINES:
        network = BASELINES[name](128, 11)
    else:
        network = read_network(EXAMPLES / f"{name}.json")
    frames = np.random.default_rng(0).normal(size=(16, 128, 2)).astype(np.float32)
    train = Part(frames, np.arange(16, dtype=np.int32) % 11, np.arange(16))

    def momentum(xla):
        learner = Learner(FusedModel(network, RECIPE), RECIPE, Batches(train, RECIPE), xla)
        return np.asarray(learner.advance(learner.initial_state(), 0, 1).momentum)

    plain, compiled = momentum(False), momentum(True)
    assert 0 < np.linalg.norm(compiled - plain) < 1e-2 * np.linalg.norm(plain)
