"""From a model's outputs to an answer: a class with a calibrated probability, or "unknown".

Each frame gives a row of *evidence*, and a burst's evidence is the sum of its frames' rows:

    rule = Rule.of(metadata)
    total = rule.no_evidence()
    for frames in batches:
        total += rule.evidence(frames, model(frames)).sum(axis=0)
    answer = rule.answer(total)
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .features import Floats, Signal, as_signal, features

Doubles = NDArray[np.float64]

UNKNOWN = "unknown"
SILENCE, NOISE, UNFAMILIAR = "silence", "noise", "unfamiliar"
# These two bound what one odd frame can do to a burst.
LEAST_PROBABILITY = 1e-6
MOST_SCORE = 8.0


@dataclass(frozen=True)
class Calibration:
    """The mean log-probabilities of n frames are multiplied by a gain, and normalised."""

    gain: float = 1.0
    """For one frame: the inverse of a temperature."""
    correlation: float = 1.0
    """Between the errors of a burst's frames. At 1, more frames add no confidence."""

    def probabilities(self, mean_logs: Doubles, frames: Doubles) -> Doubles:
        """From (bursts, classes), and (bursts, 1) counts."""
        logits = mean_logs * self.gain * frames / (1 + (frames - 1) * self.correlation)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Screen:
    """A small network on a frame's features, with two scores that a burst must both reach.

    They are the log-odds of the model's classes against noise, and against other signals.
    """

    hidden: list[list[float]]
    output: list[list[float]]
    """In both, the last row is the bias."""
    least_for_one: tuple[float, float]
    least_for_many: tuple[float, float]
    """The least mean scores of one frame, and of a burst without end."""
    noise_like: list[int]
    """Classes that look like noise. For their sake the screen lets such noise pass."""

    def scores(self, signal: Signal) -> Floats:
        hidden, output = np.array(self.hidden, np.float32), np.array(self.output, np.float32)
        units = np.maximum(features(signal) @ hidden[:-1] + hidden[-1], 0)
        return np.asarray((units @ output[:-1] + output[-1]).clip(-MOST_SCORE, MOST_SCORE))

    def least(self, frames: Doubles) -> Doubles:
        """(bursts, 2), from (bursts, 1) counts."""
        one, many = np.array(self.least_for_one), np.array(self.least_for_many)
        return np.asarray(many + (one - many) / frames)


class Answer(NamedTuple):
    label: str
    """A class, or UNKNOWN."""
    probability: float
    """Of that class. 0 for UNKNOWN."""
    reason: str | None = None
    """Why there is no class: SILENCE, NOISE, UNFAMILIAR, or that of TOO_SHORT."""


TOO_SHORT = Answer(UNKNOWN, 0.0, "short")
"""For a burst that holds no whole frame."""


@dataclass(frozen=True)
class Rule:
    classes: tuple[str, ...]
    calibration: Calibration = Calibration()
    screen: Screen | None = None
    """Without one, only zeros are unknown."""

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> Rule:
        """From the JSON object that travels with a model, of any version."""
        screen = metadata.get("screen")
        return cls(
            tuple(metadata["classes"]),
            Calibration(**metadata.get("calibration") or {}),
            Screen(**screen) if screen else None,
        )

    def no_evidence(self) -> Doubles:
        return np.zeros(len(self.classes) + 3)

    def evidence(self, frames: Floats, probabilities: Floats) -> Doubles:
        """A row for each of the (n, length, 2) frames: log-probabilities, scores, and a count of 1.

        A frame of zeros gives zeros, and so has no say.
        """
        rows = np.ones((len(frames), len(self.classes) + 3))
        rows[:, :-3] = np.log(probabilities + LEAST_PROBABILITY)
        if self.screen:
            rows[:, -3:-1] = self.screen.scores(as_signal(frames))
        rows[~frames.any(axis=(1, 2))] = 0
        return rows

    def answer(self, total: Doubles) -> Answer:
        """`total` is the sum of a burst's evidence."""
        return self.answers(total[None])[0]

    def answers(self, totals: Doubles) -> list[Answer]:
        """One for each row, whether that is a burst's or a single frame's."""
        counts = np.maximum(totals[:, -1:], 1)
        means = totals / counts
        probabilities = self.calibration.probabilities(means[:, :-3], counts)
        failed = np.zeros((len(totals), 3), bool)
        failed[:, 0] = totals[:, -1] == 0
        if self.screen:
            failed[:, 1:] = means[:, -3:-1] < self.screen.least(counts)
        unknown = [Answer(UNKNOWN, 0.0, reason) for reason in (SILENCE, NOISE, UNFAMILIAR)]
        reasons = np.where(failed.any(axis=1), failed.argmax(axis=1), -1).tolist()
        best, chances = probabilities.argmax(axis=1).tolist(), probabilities.max(axis=1).tolist()
        return [
            Answer(self.classes[label], chance) if reason < 0 else unknown[reason]
            for label, chance, reason in zip(best, chances, reasons, strict=True)
        ]
