"""Compares an exported model with the trained one, and times it."""

import statistics
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.deploy.runtimes import Classifier, Floats
from bonsma_hpc.errors import BadInput, CommandError
from bonsma_hpc.trials.scoring import Marks, score

# Rounding gives about 1e-6, and a wrong layer far more.
FLOAT_TOLERANCE = 1e-3
MOST_INT8_LOSS = 0.05
_TIMED_CALLS = 300
_TIMED_SECONDS = 1.0


@dataclass(frozen=True)
class Agreement:
    frames: int
    same_labels: float
    largest_difference: float
    """In any probability."""
    accuracies: tuple[float, float] | None
    """Of the trained model and of the exported one, if the frames have labels.

    Each class counts equally.
    """


def compare(
    trained: Classifier, exported: Classifier, frames: Floats, labels: NDArray[np.int64] | None
) -> Agreement:
    """Raises if the export gives anything but numbers, on these frames or on silence."""
    expected = trained.probabilities(frames + np.float32(0))  # Exports read -0.0 as 0.0.
    found = exported.probabilities(frames)
    on_silence = exported.probabilities(np.zeros_like(frames[:1]))
    if not (np.isfinite(found).all() and np.isfinite(on_silence).all()):
        raise CommandError("The export gives NaN, so it was not written. Try another format.")
    before, after = expected.argmax(axis=1), found.argmax(axis=1)
    return Agreement(
        frames=len(frames),
        same_labels=float(np.mean(before == after)),
        largest_difference=float(np.abs(found - expected).max()),
        accuracies=None
        if labels is None
        else (_accuracy(before, labels), _accuracy(after, labels)),
    )


def _accuracy(predicted: NDArray[np.int64], labels: NDArray[np.int64]) -> float:
    return score(Marks(predicted == labels, labels)).accuracy


def require_faithful(agreement: Agreement, int8: bool) -> None:
    if int8:
        assert agreement.accuracies, "int8 is never made without the run's data"
        before, after = agreement.accuracies
        if before - after > MOST_INT8_LOSS:
            raise BadInput(
                f"int8 takes this network from {before:.1%} to {after:.1%} on validation, so it "
                "was not written. Leave out --int8, or choose another network with --network."
            )
    elif not agreement.largest_difference <= FLOAT_TOLERANCE:
        raise CommandError(
            "The export's probabilities differ from the trained model's by up to "
            f"{agreement.largest_difference:.2g}, so it was not written. Try another format."
        )


def latency(classifier: Classifier, frame: Floats) -> float:
    """The median seconds of a call from Python with one frame."""
    classifier.call(frame[None])
    seconds: list[float] = []
    while len(seconds) < _TIMED_CALLS and sum(seconds) < _TIMED_SECONDS:
        start = time.perf_counter()
        classifier.call(frame[None])
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
