"""Trains ULCNN or PET-CGDNN with its authors' recipe, on the split that `bonsma train` makes.

Keras's `fit` in float32 on one CPU thread. Each epoch is logged to a CSV file and saved, so the
same command resumes a training, and a larger --epochs extends it.
"""

import argparse
import math
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bonsma_hpc.cluster.trainer_handle import trainer_environment

# Some of a trainer's environment takes effect only when a process starts.
if __name__ == "__main__" and "BONSMA_BENCHMARK" not in os.environ:
    environment = trainer_environment(None) | {"BONSMA_BENCHMARK": "1"}
    os.execve(sys.executable, sys.orig_argv, environment)

import keras
import numpy as np

from bonsma_hpc.data.split import TEST, TRAIN, VALIDATION
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import replacing, write_text
from bonsma_hpc.keys import generator_for
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.training import backend
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.trials.trial import Recipe

FIRST_RATE, LEAST_RATE = 1e-3, 1e-7
# Both leave these to Keras's ReduceLROnPlateau. PET-CGDNN's code asks for a patience of 5, but
# misspells the keyword.
PATIENCE, LEAST_GAIN = 10, 1e-4
TURNS = np.array([np.linalg.matrix_power([[0, 1], [-1, 0]], n) for n in range(4)], np.float32)

Labelled = tuple[np.ndarray, np.ndarray]


class Row(NamedTuple):
    epoch: float
    rate: float
    loss: float
    validation_loss: float
    validation_accuracy: float
    cpu_seconds: float


@dataclass(frozen=True)
class AuthorsRecipe:
    batch_size: int
    quarter_turns: int
    """An epoch has each frame at this many multiples of 90 degrees."""
    plateau_factor: float
    stop_after: float = math.inf
    """Epochs without a new best validation loss."""
    xla: bool = False
    """On a CPU it speeds a GRU up by half, and slows depthwise convolutions several times."""

    def rate(self, losses: Sequence[float]) -> float:
        """ReduceLROnPlateau as a function of the validation losses so far, so that it resumes."""
        rate, best, flat = FIRST_RATE, math.inf, 0
        for loss in losses:
            best, flat = (loss, 0) if loss < best - LEAST_GAIN else (best, flat + 1)
            if flat == PATIENCE:
                rate, flat = max(rate * self.plateau_factor, LEAST_RATE), 0
        return rate

    def stops(self, losses: Sequence[float]) -> bool:
        return bool(losses) and len(losses) - 1 - int(np.argmin(losses)) >= self.stop_after


RECIPES = {
    "ulcnn": AuthorsRecipe(128, quarter_turns=4, plateau_factor=0.8),
    "pet-cgdnn": AuthorsRecipe(400, quarter_turns=1, plateau_factor=0.5, stop_after=50, xla=True),
}


class Epoch(keras.utils.PyDataset):
    def __init__(self, train: Labelled, recipe: AuthorsRecipe, number: int) -> None:
        super().__init__()
        self._frames, self._labels = train
        count, size = len(self._labels) * recipe.quarter_turns, recipe.batch_size
        order = generator_for("rivals", number).permutation(count)
        self._batches = np.split(order, range(size, count, size))

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, batch: int) -> Labelled:
        turns, rows = np.divmod(self._batches[batch], len(self._labels))
        return self._frames[rows] @ TURNS[turns], self._labels[rows]


def build(name: str, frame_length: int, classes: int) -> keras.Model:
    recipe = Recipe(seed=0, steps=0, batch_size=1, learning_rate=FIRST_RATE, scale_input=True)
    model = FusedModel(BASELINES[name](frame_length, classes), recipe)
    # The authors keep Keras's defaults where we do not.
    for seed, layer in enumerate(model.layers):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.99
        elif isinstance(layer, keras.layers.DepthwiseConv1D):
            layer.kernel.assign(keras.initializers.GlorotUniform(seed)(layer.kernel.shape))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    xla = RECIPES[name].xla or backend.NAME == "jax"
    model.compile(keras.optimizers.Adam(FIRST_RATE), loss, metrics=["accuracy"], jit_compile=xla)
    model.optimizer.build(model.trainable_variables)
    return model


class Fit:
    """A training that is kept in one file, which each epoch replaces whole."""

    def __init__(self, model: keras.Model, recipe: AuthorsRecipe, file: Path) -> None:
        self.model, self._recipe, self._file = model, recipe, file
        self._variables = [*model.weights, *model.optimizer.variables]
        self.rows: list[Row] = []
        self._best = model.get_weights()
        if file.exists():
            with np.load(file) as saved:
                self.rows = [Row(*row) for row in saved["rows"].tolist()]
                self._best = [saved[f"best{at}"] for at in range(len(self._best))]
                for at, variable in enumerate(self._variables):
                    variable.assign(saved[f"last{at}"])

    def run(self, train: Labelled, validation: Labelled, epochs: int) -> None:
        """Leaves the weights of the least validation loss in the model."""
        while len(self.rows) < epochs:
            losses = [row.validation_loss for row in self.rows]
            if self._recipe.stops(losses):
                break
            began, rate = time.process_time(), self._recipe.rate(losses)
            self.model.optimizer.learning_rate = rate
            batches = Epoch(train, self._recipe, len(losses))
            (loss,) = self.model.fit(batches, shuffle=False, verbose=0).history["loss"]
            scores = self.score(validation)
            self.rows.append(Row(len(losses) + 1, rate, loss, *scores, time.process_time() - began))
            if scores[0] < min(losses, default=math.inf):
                self._best = self.model.get_weights()
            self._save()
        self.model.set_weights(self._best)

    def score(self, part: Labelled) -> tuple[float, float]:
        """The loss and the accuracy."""
        loss, accuracy = self.model.evaluate(*part, batch_size=self._recipe.batch_size, verbose=0)
        return loss, accuracy

    def _save(self) -> None:
        lines = [Row._fields, *([f"{value:.6g}" for value in row] for row in self.rows)]
        write_text(self._file.with_suffix(".csv"), "".join(",".join(x) + "\n" for x in lines))
        best = {f"best{at}": weight for at, weight in enumerate(self._best)}
        last = {f"last{at}": variable.numpy() for at, variable in enumerate(self._variables)}
        with replacing(self._file) as unfinished:
            np.savez(unfinished, rows=self.rows, **best, **last)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path, help="for the results; run again to resume")
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--network", choices=RECIPES, required=True)
    options.add_argument("--epochs", type=int, default=200)
    given = options.parse_args()
    if given.epochs < 1:
        options.error("--epochs must be at least 1")
    try:
        request = Request(given.folder / "none", given.data, {"network": given.network})
        job = check_request(request)
    except BadInput as error:
        options.error(str(error))
    dataset, split = job.data.dataset, job.data.split
    train, validation, test = (
        (np.concatenate(list(dataset.select(rows))), dataset.labels[rows].astype(np.int32))
        for rows in (np.flatnonzero(split == part) for part in (TRAIN, VALIDATION, TEST))
    )

    backend.configure(threads=1, memory_share=1.0)
    given.folder.mkdir(parents=True, exist_ok=True)
    # Named for the data, so that a file which has been made anew starts a new training.
    file = given.folder / f"{given.network}-{job.facts.fingerprint[:8]}.npz"
    model = build(given.network, dataset.frame_length, len(dataset.classes))
    fit = Fit(model, RECIPES[given.network], file)
    print(f"Logging to {file.with_suffix('.csv')}", flush=True)
    fit.run(train, validation, given.epochs)
    best = min(fit.rows, key=lambda row: row.validation_loss)
    print(
        f"{given.network}, epoch {best.epoch:.0f} of {len(fit.rows)}: "
        f"validation {fit.score(validation)[1]:.2%}, test {fit.score(test)[1]:.2%}"
    )


if __name__ == "__main__":
    main()
