"""Frames of a run's own data, to check and calibrate an export with. Never test frames."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.split import TRAIN, VALIDATION
from bonsma_hpc.deploy.runtimes import Floats
from bonsma_hpc.deploy.trained import Trained
from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.run_data import load_run_data

_CALIBRATION_FRAMES = 500
_CHECK_FRAMES = 2000

log = logging.getLogger(__name__)


class DataNotFound(BadInput):
    """The data is not where the run saw it, and the user has named no other place."""


@dataclass(frozen=True, eq=False)
class Samples:
    training: Floats
    validation: Floats
    validation_labels: NDArray[np.int64]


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
    training = _choose(split == TRAIN, _CALIBRATION_FRAMES)
    validation = _choose(split == VALIDATION, _CHECK_FRAMES)
    return Samples(_read(dataset, training), _read(dataset, validation), dataset.labels[validation])


def _find(recorded: str, run: Path, option: str) -> Path:
    """Where it was, or else in or beside the run, with which it may have moved."""
    name = Path(recorded).name
    for path in (Path(recorded), run / name, run.resolve().parent / name):
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises in another user's folder)
            return path
    raise DataNotFound(f"The run's data is no longer at {recorded}. Give its place with {option}.")


def _choose(allowed: NDArray[np.bool_], most: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(allowed))[:most])


def _read(dataset: DataSet, indices: NDArray[np.int64]) -> Floats:
    return np.concatenate(list(dataset.select(indices)))
