"""Places the annotations of a SigMF recording in its file, in time and in frequency."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from bonsma_hpc.data.rates import same_rate
from bonsma_hpc.data.sources.recordings.burst_frames import Signal
from bonsma_hpc.data.sources.recordings.sigmf_account import Account
from bonsma_hpc.data.sources.recordings.sigmf_files import Recording
from bonsma_hpc.data.sources.recordings.sigmf_metadata import Annotation
from bonsma_hpc.data.sources.recordings.tuner import Band
from bonsma_hpc.data.sources.source import LayoutError

MOST_BURSTS = 2_000_000


class _Part(NamedTuple):
    """What an annotation covers of one capture."""

    note: Annotation
    start: int
    stop: int
    tuned: float
    rate: float | None

    @property
    def where(self) -> str:
        return f"the annotation at sample {self.note.sample_start:,}"


def description_of(note: Annotation) -> str:
    text = note.description.strip() if isinstance(note.description, str) else ""
    return text.encode(errors="replace").decode()


class Timeline:
    def __init__(self, recording: Recording, account: Account) -> None:
        self._recording, self._account = recording, account
        count = recording.samples.count
        self._edges = [0, *(min(max(0, start), count) for start in recording.starts[1:]), count]
        self._rates = list(map(self._rate_of, range(len(recording.captures))))
        for at, capture in enumerate(recording.captures):
            if self._edges[at] == self._edges[at + 1]:
                self._leave_out("capture", "without samples in the file", capture.sample_start)

    def rate_at(self, sample: int) -> float | None:
        return self._rates[bisect_right(self._edges, sample) - 1]

    def captures(self) -> list[range]:
        """The samples of each capture that has any."""
        return list(filter(None, map(range, self._edges, self._edges[1:])))

    def signals(self, number: int, by_description: bool) -> list[Signal]:
        """One for each annotation, or more where it crosses from one capture to the next."""
        parts = list(self._parts())
        self._name_unannotated(parts)
        signals = []
        for part, band in zip(parts, self._bands(parts), strict=True):
            label = description_of(part.note) if by_description else part.note.label
            signals.append(Signal(number, part.start, part.stop, label, band))
        return signals

    def _leave_out(self, noun: str, why: str, sample: int, cause: str = "") -> None:
        self._account.leave_out(noun, why, self._recording.name, f"at {sample}", cause)

    def _rate_of(self, capture: int) -> float | None:
        whole = self._recording.metadata.whole.sample_rate
        if not (own := self._recording.captures[capture].rates):
            return whole
        if not same_rate(min(own.values()), max(own.values())):
            stated = " and ".join(
                f"`{key[:60]}`" for key in sorted(own, key=own.__getitem__)[:: len(own) - 1]
            )
            raise LayoutError(f"a capture has two sample rates, in {stated}. Remove the wrong one.")
        if same_rate(rate := min(own.values()), whole):
            return whole
        self._account.note("with a sample rate that a capture states", self._recording.name)
        return rate

    def _origin(self) -> int:
        """The index by which annotations know the file's first sample.

        SigMF says `core:offset`, but some writers count from 0. No single annotation decides it.
        """
        recording = self._recording
        offset, count = recording.metadata.whole.offset, recording.samples.count
        spans = [
            (note.sample_start, note.sample_start + (note.sample_count or 1))
            for note in recording.metadata.annotations
        ]
        before = sum(start < offset for start, _ in spans)
        past = sum(stop > count for _, stop in spans)
        captures_use_offset = recording.starts[0] != recording.captures[0].sample_start
        if before <= past or (captures_use_offset and recording.captures[0].sample_start):
            return offset
        if before < len(spans):
            raise LayoutError(
                f"an annotation begins at sample {min(spans)[0]:,}, before its `core:offset` of "
                f"{offset:,}, so they could all count from 0. If they do, remove `core:offset`. If "
                "not, make each capture's `core:sample_start` count from the offset too."
            )
        self._account.note("with annotations that count from 0, not `core:offset`", recording.name)
        return 0

    def _parts(self) -> Iterator[_Part]:
        recording, edges, origin = self._recording, self._edges, self._origin()
        count, placed, bursts = recording.samples.count, [], 0
        for note in recording.metadata.annotations:
            first = note.sample_start - origin
            if note.sample_count is not None:
                stop = first + note.sample_count
            else:
                following = bisect_right(recording.starts, first, lo=1)
                stop = min([count, *recording.starts[following : following + 1]])
            # Only a part of a longer recording has reason to end before its annotations do.
            if max(first, stop) > count and not origin:
                raise LayoutError(
                    f"an annotation reaches sample {max(first, stop):,}, and the recording has "
                    f"{count:,}. Copy it again if it is truncated, or correct the annotation or "
                    "`core:datatype`."
                )
            start, end = max(0, first), min(count, stop)
            if start >= end:
                cause = (
                    f"the annotation at sample {note.sample_start:,} covers none of the file's "
                    f"samples, which count from {origin:,} to {origin + count:,}. Correct its "
                    "`core:sample_start` and `core:sample_count`, or `core:offset`."
                )
                self._leave_out(
                    "annotation", "without samples in the file", note.sample_start, cause
                )
                continue
            if (start, end) != (first, stop):
                self._leave_out("annotation", "the part outside the file", note.sample_start)
            captures = range(bisect_right(edges, start) - 1, bisect_left(edges, end))
            placed.append((note, start, end, captures))
            bursts += len(captures)
        if bursts > MOST_BURSTS:
            raise LayoutError(
                f"its annotations make {bursts:,} bursts, one in each capture that they cross, and "
                f"the limit is {MOST_BURSTS:,}. Check their lengths, or divide the recording."
            )
        for note, start, end, captures in placed:
            for at in captures:
                if edges[at] < edges[at + 1]:
                    span = max(start, edges[at]), min(end, edges[at + 1])
                    yield _Part(note, *span, recording.captures[at].frequency, self._rates[at])

    def _name_unannotated(self, parts: list[_Part]) -> None:
        count, reached = self._recording.samples.count, 0
        for start, stop in [*sorted((part.start, part.stop) for part in parts), (count, count)]:
            if start > reached:
                place = f"from {reached} to {start}"
                self._account.leave_out(
                    "span", "without an annotation", self._recording.name, place
                )
            reached = max(reached, stop)

    def _bands(self, parts: list[_Part]) -> Iterator[Band]:
        centres = list(map(_centre, parts))
        banded = [
            (p, centre) for p, centre in zip(parts, centres, strict=True) if centre is not None
        ]
        all_relative = _count_from_the_centre(banded)
        for part, centre in zip(parts, centres, strict=True):
            if centre is None:
                yield Band()
                continue
            rate, offset = part.rate or 0, centre - part.tuned
            # Far above its rate, a recording's edges cannot be mistaken, even if they are mixed.
            if all_relative or (part.tuned > 10 * rate and abs(centre) < abs(offset)):
                offset = centre
                if part.tuned:
                    how = "with frequency edges that count from the centre"
                    self._account.note(how, self._recording.name)
            half = abs((part.note.freq_upper_edge or 0) - (part.note.freq_lower_edge or 0)) / 2
            band = Band((offset - half) / rate, (offset + half) / rate)
            if not band.is_recorded:
                cause = (
                    f"{part.where} is centred on {centre:,.10g} Hz, outside the recorded "
                    f"{part.tuned:,.10g} ± {rate / 2:,.10g} Hz. Correct its edges, or the "
                    "capture's `core:frequency`."
                )
                why = "centred outside the recorded band"
                self._leave_out("annotation", why, part.note.sample_start, cause)
            elif abs(offset) + half > rate / 2 * (1 + 1e-6):
                self._account.note(
                    "with a band that is recorded only in part", self._recording.name
                )
            yield band


def _centre(part: _Part) -> float | None:
    """The middle of its edges as they are written, unless there is no band to tune to."""
    lower, upper = part.note.freq_lower_edge, part.note.freq_upper_edge
    if lower is None and upper is None:
        return None
    if lower is None or upper is None:
        raise LayoutError(f"{part.where} has one frequency edge. Give both or neither.")
    if part.rate:
        return (lower + upper) / 2
    if (lower + upper) / 2 not in (0, part.tuned):
        raise LayoutError(f"{part.where} cannot be shifted to baseband. Add `core:sample_rate`.")
    return None


def _count_from_the_centre(banded: list[tuple[_Part, float]]) -> bool:
    """Whether the file's edges do. SigMF has them at RF, which holds unless they show otherwise."""
    relative: list[_Part] = []
    either: list[_Part] = []
    is_negative = False
    for part, centre in banded:
        if part.tuned and part.rate:
            fits_rf = abs(centre - part.tuned) <= part.rate / 2
            if abs(centre) <= part.rate / 2:
                (either if fits_rf else relative).append(part)
                is_negative |= centre <= 0 < part.tuned and bool(part.note.freq_lower_edge)
            elif fits_rf:
                return False
    if relative and either and not is_negative:
        raise LayoutError(
            f"the edges of {relative[0].where} fit only if they count from the centre, and those "
            f"of {either[0].where} could as well be at RF. If all count from the centre, remove "
            "`core:frequency`. If not, correct the first or remove it."
        )
    return is_negative or bool(relative)
