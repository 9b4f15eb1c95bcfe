"""Classifies the frames of a file and, where they have labels, scores the answers."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.names import find_name
from bonsma_hpc.data.sources.source import UNLABELLED, Progress
from bonsma_hpc.data.to_classify import open_frames
from bonsma_hpc.deploy.conditions import in_words
from bonsma_hpc.deploy.runtimes import Classifier
from bonsma_hpc.errors import BadInput
from bonsma_hpc.trials import scoring

# A radio's clock is off by less than this, and a rate may have been stored rounded.
_SAMPLE_RATE_TOLERANCE = 1e-4


class Row(BaseModel):
    """A score as `--json` gives it."""

    model_config = ConfigDict(from_attributes=True)

    frames: int
    accuracy: float
    snr: float | None = None


class Prediction(BaseModel):
    labels: list[str]
    accuracy: float | None = None
    scored_frames: int | None = None
    by_class: dict[str, Row] | None = None
    by_snr: list[Row] | None = None
    snr_bin: float | None = None
    """Where SNRs are continuous, the width in dB of the bins whose centres `by_snr` gives."""
    unknown_classes: dict[str, int] | None = None
    """Frames for each label that the model does not have. They are not scored."""
    conditions: dict[str, Any] | None = None
    """What the model was trained for: the figures that are known, and `in_words`."""


def predict_file(classifier: Classifier, path: Path, progress: Progress) -> Prediction:
    about = classifier.about
    source = open_frames(path, about.frame_length)
    _require_same_rate(path, source.sample_rate, about.sample_rate)
    answers = np.empty(source.frames, np.int64)
    for start, block in source.blocks():
        probabilities = classifier.probabilities(block)
        sound = np.isfinite(block).all(axis=(1, 2)) & np.isfinite(probabilities).all(axis=1)
        if not sound.all():
            raise BadInput(
                f"{path}: frame {start + sound.argmin()} holds NaN, or values too large for the "
                "model. Remove or repair every such frame."
            )
        answers[start : start + len(block)] = probabilities.argmax(axis=1)
        progress(start + len(block), source.frames)
    prediction = score(answers, about.classes, source)
    known = dict(about.conditions or {}) | {"sample_rate": about.sample_rate}
    prediction.conditions = {name: value for name, value in known.items() if value is not None}
    prediction.conditions["in_words"] = in_words(about.conditions, about.sample_rate)
    return prediction


def score(answers: NDArray[np.int64], classes: Sequence[str], source: DataSet) -> Prediction:
    """`answers` index the model's `classes`, which are matched to those of `source` by name."""
    prediction = Prediction(labels=[classes[answer] for answer in answers.tolist()])
    truth, unknown = np.full(source.frames, UNLABELLED), {}
    for label, frames in Counter(source.labels[source.labels != UNLABELLED].tolist()).items():
        if (known := find_name(source.classes[label], classes)) is None:
            unknown[source.classes[label]] = frames
        else:
            truth[source.labels == label] = classes.index(known)
    prediction.unknown_classes = unknown or None
    if not (scored := truth != UNLABELLED).any():
        return prediction
    hits = scoring.Marks(answers == truth)[scored]
    prediction.accuracy, prediction.scored_frames = scoring.score(hits).share, int(scored.sum())
    by_class = scoring.score_by(truth[scored], hits)
    prediction.by_class = {classes[at]: Row.model_validate(row) for at, row in by_class.items()}
    if source.snrs is not None:
        by_snr, prediction.snr_bin = scoring.score_by_snr(source.snrs[scored], hits)
        prediction.by_snr = [Row.model_validate(row) for row in by_snr]
    return prediction


def _require_same_rate(path: Path, found: float | None, trained: float | None) -> None:
    if found and trained and not math.isclose(found, trained, rel_tol=_SAMPLE_RATE_TOLERANCE):
        raise BadInput(
            f"{path} has {found:,.10g} samples a second, and the model was trained at "
            f"{trained:,.10g}. Resample it, or use a model that was trained at its rate."
        )
