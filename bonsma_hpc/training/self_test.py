"""A tiny training with a known outcome, which tells a broken device from a bad network."""

import numpy as np

from bonsma_hpc.keys import generator_for
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.settings.schema import Precision
from bonsma_hpc.training.batches import Part
from bonsma_hpc.training.loop import Splits, Surroundings, TrainingLoop
from bonsma_hpc.trials.trial import Recipe, Trial

_FRAMES, _LENGTH = 32, 16


def check_device(precision: Precision) -> None:
    """Raise RuntimeError unless the device learns to tell positive frames from negative ones."""
    labels = np.arange(_FRAMES, dtype=np.int32) % 2
    noise = generator_for("self test").normal(0, 0.1, (_FRAMES, _LENGTH, 2))
    frames = (noise + 2 * labels[:, None, None] - 1).astype(np.float32)
    part = Part(frames, labels, np.arange(_FRAMES))
    builder = NetworkBuilder(_LENGTH)
    builder.add(Conv(8, 3, "tanh"))
    builder.add(GlobalPool("average"))
    recipe = Recipe(seed=0, steps=25, batch_size=_FRAMES, learning_rate=0.05, precision=precision)
    trial = Trial(builder.finish(2), recipe)
    result = TrainingLoop(trial, Splits(part, part, part), Surroundings()).run()
    if result.validation_accuracy < 1:
        outcome = result.diverged or f"accuracy {result.validation_accuracy:.2f} in place of 1"
        raise RuntimeError(f"the device computes wrongly: a test training gave {outcome}")
