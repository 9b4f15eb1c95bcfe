"""Classifies the bursts of a stream as it arrives."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .bursts import BurstFinder
from .features import Floats
from .rule import TOO_SHORT, Answer, Rule

LONGEST = 1 << 18
_SAMPLES_PER_BATCH = 32_768


class Report(NamedTuple):
    start: int
    length: int
    answer: Answer


class LiveClassifier:
    """A burst of more than `longest` samples is reported in parts, so that the delay is bounded."""

    def __init__(
        self,
        model: Callable[[Floats], Floats],
        rule: Rule,
        frame_length: int,
        longest: int = LONGEST,
    ) -> None:
        self._model, self._rule, self._frame_length = model, rule, frame_length
        self._part = max(1, longest // frame_length) * frame_length
        self._finder = BurstFinder()
        self._held: list[NDArray[np.complex64]] = []
        self._held_from = self._reported = 0

    def push(self, samples: NDArray[Any]) -> tuple[list[Report], NDArray[np.complex64]]:
        """Returns new reports, and the next samples in which no later report will start."""
        self._held.append(np.array(samples, np.complex64))
        before = self._finder.settled
        bursts = self._finder.push(samples)
        return self._release(bursts) if self._finder.settled > before else ([], self._held[-1][:0])

    def finish(self) -> tuple[list[Report], NDArray[np.complex64]]:
        """The stream has ended. Returns all that remains."""
        return self._release(self._finder.finish())

    def _release(self, bursts: list[range]) -> tuple[list[Report], NDArray[np.complex64]]:
        held = np.concatenate([np.empty(0, np.complex64), *self._held])
        parts = [part for burst in bursts for part in self._parts(burst, is_over=True)]
        stop = self._finder.settled
        if (since := self._finder.on_air_since) is not None:
            parts += self._parts(range(since, stop), is_over=False)
            stop = max(since, self._reported)
        reports = [
            Report(
                part.start,
                len(part),
                self._answer(held[part.start - self._held_from :][: len(part)]),
            )
            for part in parts
        ]
        released, rest = np.split(held, [stop - self._held_from])
        self._held, self._held_from = [rest], stop
        return reports, released

    def _parts(self, burst: range, is_over: bool) -> Iterator[range]:
        """Of what is not yet reported. The last part takes in what would fill no frame."""
        start = max(burst.start, self._reported)
        while burst.stop - start >= self._part + self._frame_length:
            yield range(start, start + self._part)
            self._reported = start = start + self._part
        if is_over:
            yield range(start, burst.stop)

    def _answer(self, samples: NDArray[np.complex64]) -> Answer:
        length = self._frame_length
        if len(samples) < length:
            return TOO_SHORT
        cut = samples[: len(samples) // length * length]
        values = (cut - np.complex64(self._finder.dc)).view(np.float32)
        frames = np.nan_to_num(values, posinf=0, neginf=0).reshape(-1, length, 2)
        total, size = self._rule.no_evidence(), max(1, _SAMPLES_PER_BATCH // length)
        for start in range(0, len(frames), size):
            batch = frames[start : start + size]
            total += self._rule.evidence(batch, self._model(batch)).sum(axis=0)
        return self._rule.answer(total)
