"""One pass over a source's frames, which gives each its class and each burst its answer."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.levels import are_zeros, relative_means
from bonsma_hpc.data.sources.source import Burst, Progress
from bonsma_hpc.deploy.prediction import BurstAnswer
from bonsma_hpc.deploy.runtimes import Classifier, Floats
from bonsma_hpc.errors import BadInput
from bonsma_hpc.receiver.rule import TOO_SHORT, Doubles, Rule

# Few enough to stay in a core's cache.
_SAMPLES_PER_BATCH = 16_384


@dataclass
class Classified:
    likeliest: NDArray[np.int32]
    """Each frame's class."""
    zeros: NDArray[np.bool_]
    means: NDArray[np.complex64]
    bursts: list[BurstAnswer] | None = None
    answers: list[str] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    """These two are for each frame, where the source has no bursts."""


def classify(classifier: Classifier, rule: Rule, source: DataSet, progress: Progress) -> Classified:
    count = source.frames
    result = Classified(
        np.empty(count, np.int32), np.empty(count, bool), np.empty(count, np.complex64)
    )
    pools = None if source.bursts is None else _Pools(source.bursts, rule)
    size = max(1, _SAMPLES_PER_BATCH // source.frame_length)
    for first, block in source.blocks():
        for start in range(first, first + len(block), size):
            frames = block[start - first :][:size]
            probabilities = _checked(classifier.probabilities(frames), source, start)
            evidence = rule.evidence(frames, probabilities)
            rows = slice(start, start + len(frames))
            result.likeliest[rows] = probabilities.argmax(axis=1)
            result.zeros[rows], result.means[rows] = are_zeros(frames), relative_means(frames)
            if pools:
                pools.add(start, evidence)
            else:
                answers = rule.answers(evidence)
                result.answers += [answer.label for answer in answers]
                result.probabilities += [round(answer.probability, 4) for answer in answers]
        progress(first + len(block), source.frames)
    result.bursts = pools.answers() if pools else None
    return result


def _checked(probabilities: Floats, source: DataSet, start: int) -> Floats:
    if not (sound := np.isfinite(probabilities).all(axis=1)).all():
        raise BadInput(
            f"{source.path}: frame {start + sound.argmin()} holds values too large for the model. "
            "Remove or repair every such frame."
        )
    return probabilities


class _Pools:
    """The evidence of each burst so far. Some frames may belong to none."""

    def __init__(self, bursts: list[Burst], rule: Rule) -> None:
        self._bursts, self._rule = bursts, rule
        self._filled = np.flatnonzero([len(burst.frames) for burst in bursts])
        spans = [(bursts[at].frames.start, bursts[at].frames.stop) for at in self._filled]
        self._starts, self._stops = np.array(spans, np.int64).reshape(-1, 2).T
        self._totals = np.zeros((len(bursts), len(rule.no_evidence())))

    def add(self, start: int, evidence: Doubles) -> None:
        reached = slice(
            np.searchsorted(self._stops, start, side="right"),
            np.searchsorted(self._starts, start + len(evidence)),
        )
        running = np.vstack([self._rule.no_evidence(), evidence.cumsum(axis=0)])
        firsts, ends = (
            (edges[reached] - start).clip(0, len(evidence)) for edges in (self._starts, self._stops)
        )
        self._totals[self._filled[reached]] += running[ends] - running[firsts]

    def answers(self) -> list[BurstAnswer]:
        return [
            BurstAnswer(
                file=str(burst.file),
                start=burst.start,
                length=burst.length,
                **(answer if burst.frames else TOO_SHORT)._asdict(),
            )
            for burst, answer in zip(self._bursts, self._rule.answers(self._totals), strict=True)
        ]
