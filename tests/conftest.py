import os

import h5py
import hypothesis
import numpy as np
import pytest

from bonsma_hpc.cluster.trainer_handle import trainer_environment

# Tests that import Keras get what a trainer would.
for name in ("KERAS_BACKEND", "TF_ENABLE_ONEDNN_OPTS"):
    os.environ[name] = trainer_environment(None)[name]

# It would add seconds to every job. tests/deploy/test_target.py turns it on.
os.environ["BONSMA_MEASURE"] = "0"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """Three noisy tones of 32 samples: learnable in a few steps, but not perfectly."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(3), 200)
    phases = 0.3 * (labels[:, None] + 1) * np.arange(32) + rng.uniform(0, 2 * np.pi, (600, 1))
    frames = np.stack([np.cos(phases), np.sin(phases)], axis=-1) + rng.normal(0, 1.2, (600, 32, 2))
    path = tmp_path_factory.mktemp("data") / "tones.h5"
    with h5py.File(path, "w") as file:
        file["X"], file["Y"] = frames.astype(np.float32), labels
    return path
