"""Classifies the frames of a file and, where they have labels, scores the answers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from bonsma_hpc.data.frames_to_classify import FramesToClassify, open_frames
from bonsma_hpc.data.names import find_name
from bonsma_hpc.deploy.conditions import in_words
from bonsma_hpc.deploy.runtimes import Classifier
from bonsma_hpc.errors import BadInput

# A radio's clock is off by less than this, and a rate may have been stored rounded.
_SAMPLE_RATE_TOLERANCE = 1e-4
_MOST_SNR_ROWS = 40
_UNSCORED = -1


class Score(BaseModel):
    frames: int
    accuracy: float


class SnrScore(Score):
    snr: float


class Prediction(BaseModel):
    labels: list[str]
    accuracy: float | None = None
    scored_frames: int | None = None
    by_class: dict[str, Score] | None = None
    by_snr: list[SnrScore] | None = None
    unknown_classes: dict[str, int] | None = None
    """Frames for each label that the model does not have. They are not scored."""
    conditions: dict[str, Any] | None = None
    """What the model was trained for: the figures that are known, and `in_words`."""


def predict_file(
    classifier: Classifier, path: Path, progress: Callable[[int, int], None]
) -> Prediction:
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


def score(
    answers: NDArray[np.int64], classes: Sequence[str], source: FramesToClassify
) -> Prediction:
    prediction = Prediction(labels=[classes[answer] for answer in answers.tolist()])
    if source.label_names is None:
        return prediction
    counts = Counter(name for name in source.label_names if name is not None)
    places: dict[str | None, int] = {name: _place_of(name, classes) for name in counts}
    unknown = {name: count for name, count in counts.items() if places[name] == _UNSCORED}
    prediction.unknown_classes = unknown or None
    truth = np.array([places.get(name, _UNSCORED) for name in source.label_names])
    scored = truth != _UNSCORED
    if not scored.any():
        return prediction
    right = (answers == truth)[scored]
    prediction.accuracy, prediction.scored_frames = float(right.mean()), len(right)
    by_place = _tally(truth[scored], right)
    prediction.by_class = {classes[int(place)]: found for place, found in by_place.items()}
    if source.snrs is not None:
        by_snr = _tally(_binned(source.snrs[scored]), right)
        prediction.by_snr = [SnrScore(snr=snr, **dict(found)) for snr, found in by_snr.items()]
    return prediction


def _require_same_rate(path: Path, found: float | None, trained: float | None) -> None:
    if found and trained and not math.isclose(found, trained, rel_tol=_SAMPLE_RATE_TOLERANCE):
        raise BadInput(
            f"{path} has {found:,.10g} samples a second, and the model was trained at "
            f"{trained:,.10g}. Resample it, or use a model that was trained at its rate."
        )


def _place_of(name: str, classes: Sequence[str]) -> int:
    known = find_name(name, classes)
    return _UNSCORED if known is None else classes.index(known)


def _binned(snrs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Measured SNRs would each get a row of their own, so they go to the nearest even number."""
    return snrs if len(np.unique(snrs)) <= _MOST_SNR_ROWS else 2 * np.round(snrs / 2) + 0.0


def _tally(groups: NDArray[np.number], right: NDArray[np.bool_]) -> dict[float, Score]:
    values, group, frames = np.unique(groups, return_inverse=True, return_counts=True)
    accuracies = np.bincount(group, weights=right) / frames
    return {
        value: Score(frames=count, accuracy=accuracy)
        for value, count, accuracy in zip(values.tolist(), frames.tolist(), accuracies, strict=True)
    }
