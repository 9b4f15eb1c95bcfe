"""Frames of a run's own data, to check and calibrate an export with. Never test frames."""

import logging
import math
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.sketch import SKETCHED_FRAMES
from bonsma_hpc.data.split import TEST, TRAIN, VALIDATION
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.quiet import quietly
from bonsma_hpc.deploy.runtimes import Floats, load_keras_model
from bonsma_hpc.deploy.trained import Trained
from bonsma_hpc.errors import BadInput
from bonsma_hpc.receiver.screening import Examples
from bonsma_hpc.runs.run_data import load_run_data
from bonsma_hpc.trials.fitted import Fitted, fit

_CALIBRATION_FRAMES = 500
_CHECK_FRAMES = 2000
_FITTED_SAMPLES = 16_000_000

log = logging.getLogger(__name__)


class DataNotFound(BadInput):
    """The data is not where the run saw it, and the user has named no other place."""


@dataclass(frozen=True, eq=False)
class Samples:
    training: Floats
    validation: Floats
    validation_labels: NDArray[np.int64]
    fitted: Fitted | None = None
    """Fitted now, if the model is of a release that did not do it in training."""


def draw_samples(trained: Trained, data: Path | None, test_data: Path | None) -> Samples:
    facts, layout = trained.record.data, trained.layout
    path = data or _find(facts.path, layout.root, "--data")
    if facts.test_file and not test_data:
        # It decides which frames the run left out.
        test_data = _find(facts.test_file.path, layout.root, "--test-data")
    log.info("Reading %s", path)
    try:
        dataset, split, _ = load_run_data(
            path, test_data, trained.record.settings, layout, facts, tick=lambda: None
        )
    except BadInput as error:
        cause = str(error).partition("\n")[0]
        failure = BadInput if data else DataNotFound
        raise failure(f"{cause}\nGive the data that the run was made with as --data.") from error
    training = _choose_every_class(split == TRAIN, dataset.labels, _CALIBRATION_FRAMES)
    validation = _choose_every_class(split == VALIDATION, dataset.labels, _CHECK_FRAMES)
    fitted = None if trained.about.screen else _fit(trained.file, dataset, split)
    frames = _read(dataset, training), _read(dataset, validation)
    return Samples(*frames, dataset.labels[validation], fitted)


def with_fitted(about: About, samples: Samples | None) -> About:
    return about.model_copy(update=dict(samples.fitted)) if samples and samples.fitted else about


def _fit(model: Path, dataset: DataSet, split: NDArray[np.uint8]) -> Fitted:
    """On a sample that is read once, since some files must be read whole for every frame."""
    log.info("Calibrating the model, and fitting its rule for unknown signals")
    seen = np.count_nonzero(split != TEST)
    share = min(1, max(_FITTED_SAMPLES // dataset.frame_length, 2 * SKETCHED_FRAMES) / seen)

    def examples(part: int) -> Examples:
        rows = _choose(split == part, math.ceil(share * np.count_nonzero(split == part)))
        snrs = None if dataset.snrs is None else dataset.snrs[rows]
        frames = _read(dataset, rows)
        return Examples(frames.__getitem__, dataset.labels[rows], snrs, dataset.recordings()[rows])

    training, validation = examples(TRAIN), examples(VALIDATION)
    with quietly():
        predict = partial(load_keras_model(model).predict, verbose=0)
        fitted = fit(
            lambda places: predict(validation.read(places)),
            training,
            validation,
            dataset.frame_length,
        )
    fitted.seen[0].frames = int(seen)
    return fitted


def _find(recorded: str, run: Path, option: str) -> Path:
    """Where it was, or else in or beside the run, with which it may have moved."""
    name = Path(recorded).name
    for path in (Path(recorded), run / name, run.resolve().parent / name):
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises in another user's folder)
            return path
    raise DataNotFound(f"The run's data is no longer at {recorded}. Give its place with {option}.")


def _choose(allowed: NDArray[np.bool_], most: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(allowed))[:most])


def _choose_every_class(
    allowed: NDArray[np.bool_], labels: NDArray[np.int64], most: int
) -> NDArray[np.int64]:
    """At random, but a rare class gets half of an equal share, or all that it has."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(allowed))
    classes, is_spare = labels[rows], np.ones(len(rows), bool)
    for label in (present := np.unique(classes)):
        is_spare[np.flatnonzero(classes == label)[: math.ceil(most / len(present) / 2)]] = False
    return np.sort(rows[np.argsort(is_spare, kind="stable")[:most]])


def _read(dataset: DataSet, indices: NDArray[np.int64]) -> Floats:
    return np.concatenate(list(dataset.select(indices)))
