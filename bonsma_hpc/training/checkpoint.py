"""A training's state part of the way through."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from keras import ops

from bonsma_hpc.files import replacing
from bonsma_hpc.training.learner import State

_VERSION = 2


class Checkpoint(NamedTuple):
    step: int
    state: State
    best_accuracy: float
    best_state: State


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    vectors = map(ops.convert_to_numpy, (*checkpoint.state, *checkpoint.best_state))
    with replacing(path) as partial:
        step, best_accuracy = checkpoint.step, checkpoint.best_accuracy
        np.savez(partial, *vectors, version=_VERSION, step=step, best_accuracy=best_accuracy)


def load_checkpoint(path: Path, from_version_1: Callable[[State], State]) -> Checkpoint | None:
    """None if it is missing or fails its checksums: starting over gives the same result."""
    size = len(State._fields)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            vectors = [ops.convert_to_tensor(archive[f"arr_{at}"]) for at in range(2 * size)]
            step, best_accuracy = int(archive["step"]), float(archive["best_accuracy"])
            # Counted, since a damaged name has no checksum.
            is_current = len(archive) > 2 * size + 2 and archive["version"] == _VERSION
    except Exception:  # Damage surfaces as almost anything that zipfile or NumPy can raise.
        return None
    states = State(*vectors[:size]), State(*vectors[size:])
    state, best_state = states if is_current else map(from_version_1, states)
    return Checkpoint(step, state, best_accuracy, best_state)
