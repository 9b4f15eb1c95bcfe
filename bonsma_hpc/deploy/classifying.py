"""One pass over a source's frames, which gives each its class and each burst its answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.levels import are_zeros, dc_warning, relative_means
from bonsma_hpc.data.sources.source import Burst, Progress
from bonsma_hpc.deploy.prediction import BurstAnswer
from bonsma_hpc.deploy.runtimes import Classifier, Floats
from bonsma_hpc.errors import BadInput
from bonsma_hpc.receiver.rule import TOO_SHORT, Doubles, Rule

# Few enough to stay in a core's cache.
_SAMPLES_PER_BATCH = 16_384
# Bounds what is kept for each frame on the way: a reader's indices, and the means that show DC.
_FRAMES_AT_ONCE = 65_536
# Of a frame's peak, in powers of two.
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -20, 40


@dataclass
class Classified:
    likeliest: NDArray[np.unsignedinteger]
    """Each frame's class."""
    zeros: NDArray[np.bool_]
    warnings: list[str] = field(default_factory=list)
    bursts: list[BurstAnswer] | None = None
    answers: list[str] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    """These two are for each frame, where the source has no bursts."""


def classify(classifier: Classifier, rule: Rule, source: DataSet, progress: Progress) -> Classified:
    count = source.frames
    result = Classified(
        np.empty(count, np.min_scalar_type(len(rule.classes))), np.empty(count, bool)
    )
    pools = None if source.bursts is None else _Pools(source.bursts, rule)
    stride, means = 1 + count // _FRAMES_AT_ONCE, [np.empty(0, np.complex64)]
    for start, frames in _batches(source, progress):
        frames = _within_range(frames) if classifier.about.scales_input else frames
        probabilities = _checked(classifier.probabilities(frames), source, start)
        evidence = rule.evidence(frames, probabilities)
        rows = slice(start, start + len(frames))
        result.likeliest[rows], result.zeros[rows] = probabilities.argmax(axis=1), are_zeros(frames)
        means.append(relative_means(frames[-start % stride :: stride]))
        if pools:
            pools.add(start, evidence)
        else:
            answers = rule.answers(evidence)
            result.answers += [answer.label for answer in answers]
            result.probabilities += [round(answer.probability, 4) for answer in answers]
    result.warnings = dc_warning(np.concatenate(means), source.labels[::stride], source.classes)
    result.bursts = pools.answers() if pools else None
    return result


def _batches(source: DataSet, progress: Progress) -> Iterator[tuple[int, Floats]]:
    """Each with the number of its first frame."""
    size, done = max(1, _SAMPLES_PER_BATCH // source.frame_length), 0
    while done < source.frames:
        for block in source.select(np.arange(done, min(done + _FRAMES_AT_ONCE, source.frames))):
            for start in range(0, len(block), size):
                yield done + start, block[start : start + size]
            done += len(block)
            progress(done, source.frames)


def _within_range(frames: Floats) -> Floats:
    """A model scales a frame by its squares, which float32 cannot hold for every amplitude."""
    _, exponents = np.frexp(np.abs(frames).max(axis=(1, 2), keepdims=True))
    exponents[(exponents >= _LOWEST_EXPONENT) & (exponents <= _HIGHEST_EXPONENT)] = 0
    return np.ldexp(frames, -exponents) if exponents.any() else frames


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
