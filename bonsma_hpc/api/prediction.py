"""`predict`, which does what the command does."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from bonsma_hpc.api.arrays import as_path, named_arrays
from bonsma_hpc.api.results import FoundNetwork
from bonsma_hpc.data.names import suggestion
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.deploy.predict import Options, predict_file
from bonsma_hpc.deploy.prediction import Prediction
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.errors import BadInput
from bonsma_hpc.logs import Log
from bonsma_hpc.master.options import Data, File

_NOT_FLAGS = "frame_length needs_labels from_flags as_before_format_4 verify_checksums progress"

log = Log(__name__)


def predict(
    model: File | FoundNetwork,
    data: Data | NDArray[Any],
    *,
    annotate: File | None = None,
    force: bool = False,
    cut: bool = False,
    any_rate: bool = False,
    **reading: Any,
) -> Prediction:
    """Name the bursts of a capture, or classify frames and score them if they have labels.

    `data` is a path, a vector of complex samples, an array of frames, or (frames, labels).
    Each flag of `bonsma predict` is a keyword, and each key of its `--json` an attribute of the
    result. Raises BadInput with the command's message.
    """
    out = None if annotate is None else as_path(annotate, "annotate")
    options = Options(_reading(reading), cut, any_rate, out, force)
    file = model._model() if isinstance(model, FoundNetwork) else as_path(model, "model")
    classifier = open_model(file, may_set_environment=False)
    if isinstance(data, str | os.PathLike):
        prediction = predict_file(classifier, as_path(data, "data"), options)
    elif out:
        raise BadInput("annotate points at a file of samples. Save them, and give that as data.")
    else:
        with _in_a_file(data) as path:
            prediction = predict_file(classifier, path, options)
        for burst in prediction.bursts or []:
            burst.file = ""
    for warning in prediction.warnings:
        log.warning("%s", warning)
    return prediction


def _reading(given: dict[str, Any]) -> Reading:
    known = [field.name for field in fields(Reading) if field.name not in _NOT_FLAGS.split()]
    for name in given.keys() - known:
        raise BadInput(f"predict has no keyword {name!r}. {suggestion(name, known)}")
    try:
        return TypeAdapter(Reading).validate_python(given | {"from_flags": True})
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{problem['loc'][0]}: {problem['msg'].lower()}.") from error


@contextmanager
def _in_a_file(data: object) -> Iterator[Path]:
    """So that arrays are read by the same rules as files."""
    is_array = isinstance(data, np.ndarray)
    arrays = named_arrays({"X": data} if is_array else data, "data")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.npy" if is_array else "data.npz")
        if is_array:
            np.save(path, arrays["X"])
        else:
            np.savez(path, **arrays)
        try:
            yield path
        except BadInput as error:
            raise BadInput(str(error).replace(str(path), "`data`")) from error
