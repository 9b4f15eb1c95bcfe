"""Classifies the frames of a file and, where they have labels, scores the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.names import find_name, listed
from bonsma_hpc.data.sources.source import UNLABELLED, Reading
from bonsma_hpc.data.to_classify import open_frames, require_rate
from bonsma_hpc.deploy.annotations import Annotator
from bonsma_hpc.deploy.classifying import Classified, classify
from bonsma_hpc.deploy.conditions import in_words
from bonsma_hpc.deploy.generic_screen import generic_screen
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.own_data import recognise
from bonsma_hpc.deploy.prediction import Prediction, Row, Scores
from bonsma_hpc.deploy.runtimes import Classifier
from bonsma_hpc.receiver.rule import Calibration, Rule
from bonsma_hpc.trials import scoring


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    cut: bool = False
    any_rate: bool = False
    annotate: Path | None = None
    force: bool = False


def predict_file(classifier: Classifier, path: Path, options: Options) -> Prediction:
    about, reading = classifier.about, options.reading
    source = open_frames(path, about.frame_length, reading, options.cut)
    if not (options.any_rate or reading.resample):
        require_rate(source, about.sample_rate)
    annotator = Annotator(source, options.annotate, options.force) if options.annotate else None

    rule, warnings = _rule_of(about)
    classified = classify(classifier, rule, source, reading.progress)
    warnings += classified.warnings
    if not about.scales_input and source.bursts:
        warnings.append(
            "This model does not scale its input, so its answers hold only if the capture has the "
            "amplitude of its training data. One of the default preset takes any amplitude."
        )
    known = dict(about.conditions or {}) | {"sample_rate": about.sample_rate}
    conditions = {name: value for name, value in known.items() if value is not None}
    prediction = Prediction(
        labels=[],
        bursts=classified.bursts,
        found=source.found,
        left_out=source.left_out,
        warnings=warnings,
        conditions=conditions | {"in_words": in_words(about.conditions, about.sample_rate)},
    )
    # Assigned, since validating them would copy them.
    prediction.labels = [about.classes[at] for at in classified.likeliest.data]
    if classified.bursts is None:
        prediction.answers, prediction.probabilities = classified.answers, classified.probabilities
    if source.classes:
        prediction = _scored(prediction, classifier, rule, source, classified, reading)
    if annotator:
        annotator.write(classified.bursts or [], about.network)
    return prediction


def _rule_of(about: About) -> tuple[Rule, list[str]]:
    calibration, warnings = about.calibration or Calibration(), []
    if not about.screen:
        warnings.append(
            "This model is from an earlier release: its probabilities are not calibrated, and "
            "only noise and zeros are unknown to it. Export it from its run, with the run's data."
        )
    elif about.screen.noise_like:
        names = listed(about.classes[at] for at in about.screen.noise_like)
        warnings.append(f"Noise may get a class, since the model's {names} looks like noise.")
    screen = about.screen or generic_screen(about.frame_length)
    return Rule(about.classes, calibration, screen), warnings


def _scored(
    prediction: Prediction,
    classifier: Classifier,
    rule: Rule,
    source: DataSet,
    classified: Classified,
    reading: Reading,
) -> Prediction:
    classes = classifier.about.classes
    scores = score(classified.likeliest, classes, source, ~classified.zeros)
    if scores.scored_frames:
        own = recognise(classifier.about, source, reading)
        prediction.relation, prediction.seen_frames = own.relation, own.seen_frames
        prediction.warnings += own.warnings
        if own.test:
            tested = classify(classifier, Rule(rule.classes), own.test, reading.progress)
            scores = score(tested.likeliest, classes, own.test)
        elif own.relation == "own training file":
            scores = Scores()
    if zeros := np.count_nonzero(classified.zeros & (source.labels != UNLABELLED)):
        prediction.left_out.append(f"from the score, {zeros:,} labelled frames of zeros")
    if unknown := scores.unknown_classes:
        prediction.warnings.append(
            f"{sum(unknown.values()):,} frames are not scored: the model has no class "
            f"{listed(unknown)}. It has {listed(classes)}."
        )
    return prediction.model_copy(update=dict(scores))


def score(
    likeliest: NDArray[np.integer],
    classes: Sequence[str],
    source: DataSet,
    counted: NDArray[np.bool_] | bool = True,
) -> Scores:
    """`likeliest` index the model's `classes`, which are matched to those of `source` by name."""
    places = {name: at for at, name in enumerate(classes)}
    matches = [places.get(find_name(name, places) or "", UNLABELLED) for name in source.classes]
    truth = np.array([*matches, UNLABELLED])[source.labels]
    counts = np.bincount(source.labels[source.labels != UNLABELLED], minlength=len(matches))
    unknown = {
        name: count
        for name, match, count in zip(source.classes, matches, counts.tolist(), strict=True)
        if match == UNLABELLED
    }
    scores = Scores(unknown_classes=unknown or None)
    if not (scored := (truth != UNLABELLED) & counted).any():
        return scores
    marks = scoring.Marks(likeliest == truth, truth)[scored]
    overall = scoring.score(marks)
    scores.accuracy, scores.balanced_accuracy = overall.share, overall.accuracy
    scores.scored_frames = overall.frames
    scores.by_class = {
        classes[at]: Row(frames=row.frames, accuracy=row.share)
        for at, row in scoring.score_by(truth[scored], marks).items()
    }
    if source.snrs is not None:
        by_snr, scores.snr_bin = scoring.score_by_snr(source.snrs[scored], marks)
        scores.by_snr = [
            Row(
                frames=row.frames, accuracy=row.share, balanced_accuracy=row.class_mean, snr=row.snr
            )
            for row in by_snr
        ]
    return scores
