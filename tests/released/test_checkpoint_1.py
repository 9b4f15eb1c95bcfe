"""Version 0.4.0 wrote the checkpoint at step 10, with its best state from step 5. The logits are
its own for those two states, and for that at step 13."""

from functools import partial
from pathlib import Path

import numpy as np

from bonsma_hpc.networks.layers import Conv, GlobalPool, Merge, Norm
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Products
from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.training.checkpoint import load_checkpoint
from bonsma_hpc.training.checkpoint_1 import reordered
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import Learner
from bonsma_hpc.trials.trial import Recipe

HERE = Path(__file__).parent
RECIPE = Recipe(
    seed=0,
    steps=20,
    batch_size=8,
    learning_rate=0.02,
    scale_input=True,
    augmentations=("conjugation", "rotation"),
    time_shift=2.0,
    frequency_offset=0.001,
)
FRAMES = np.random.default_rng(0).normal(size=(32, 16, 2)).astype(np.float32)
TRAIN = Part(FRAMES, np.arange(32, dtype=np.int32) % 3, np.arange(32))


def network():
    """Its shortcut came after the branches in that version's order."""
    builder = NetworkBuilder(16)
    filtered = builder.add(FilterBank(2, 5))
    builder.add(Products(("amplitude", "lag")))
    source = builder.add(Norm(affine=False))
    shortcut = builder.add(Conv(4, 1, "tanh"))
    builder.add(Conv(2, 3, "tanh", branches=2), source)
    builder.add(Merge("multiply"), builder.add(Conv(2, 3, "tanh", 2, grouped=True)), shortcut)
    builder.add(Norm())
    pooled = builder.add(GlobalPool("moments"))
    builder.add(
        Merge("concat_channels"), pooled, builder.add(Lines(("square", "fourth")), filtered)
    )
    builder.add(Norm(affine=False))
    return builder.finish(3)


def test_a_training_goes_on_from_it_as_that_version_did():
    model = FusedModel(network(), RECIPE)
    migrate = partial(reordered, model=model, network=network(), recipe=RECIPE)
    saved = load_checkpoint(HERE / "checkpoint_1.npz", migrate)
    learner = Learner(model, RECIPE, Batches(TRAIN, RECIPE))
    states = saved.best_state, saved.state, learner.advance(saved.state, saved.step, 3)
    logits = [learner.logits(state, FRAMES[:4]) for state in states]
    np.testing.assert_allclose(logits, np.load(HERE / "checkpoint_1_logits.npy"), atol=1e-3)
