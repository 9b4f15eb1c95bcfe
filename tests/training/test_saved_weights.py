from pathlib import Path

import numpy as np
import pytest

from bonsma_hpc.algorithms.registry import fitted
from bonsma_hpc.settings.network_file import read_network
from bonsma_hpc.training.fine_tuning import load_origin
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Origin, Recipe

NETWORKS = Path(__file__).parents[2] / "examples/networks"
RECIPE = Recipe(seed=0, steps=1, batch_size=8, learning_rate=1, scale_input=True)


@pytest.mark.parametrize(
    "name",
    [
        "field-1743.json",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("ulcnn", "pet-cgdnn", "resnext")),
    ],
)
def test_a_fine_tuning_starts_as_the_function_that_was_saved(tmp_path, name):
    given, rng = read_network(NETWORKS / name) if "." in name else name, np.random.default_rng(0)
    network = fitted(given, 128, 4)
    trained, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
    trained.set_weights([x * rng.uniform(0.8, 1.2, x.shape) + 0.01 for x in trained.get_weights()])
    copy_weights(trained, plain)
    plain.save(file := tmp_path / "origin.keras")

    origin = Origin(sha256="", outputs=(2, None, 0))
    recipe, network = RECIPE.model_copy(update={"origin": origin, "seed": 1}), fitted(given, 128, 3)
    load_origin(file, origin, model := FusedModel(network, recipe))
    frames = rng.normal(size=(8, 128, 2)).astype(np.float32)
    before, now = np.asarray(trained(frames)), np.asarray(model(frames))
    expected = np.stack([before[:, 2], before.mean(axis=1), before[:, 0]], axis=1)
    np.testing.assert_allclose(now, expected, rtol=1e-3, atol=1e-3)
    copy_weights(model, plain := plain_model(network, recipe))
    softmax = np.exp(now) / np.exp(now).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(plain(frames), softmax, atol=1e-4)
