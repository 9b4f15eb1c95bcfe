"""Cuts the bursts of recordings into frames, and accounts for those that give none."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data import layout
from bonsma_hpc.data.names import MOST_LEFT_OUT_LISTED, folded, quoted
from bonsma_hpc.data.sources.arrays.labels import number_names
from bonsma_hpc.data.sources.recordings.resampling import resample
from bonsma_hpc.data.sources.recordings.sample_file import ReadSamples, SampleFile
from bonsma_hpc.data.sources.recordings.tuner import Band, stop_bands, tune
from bonsma_hpc.data.sources.source import (
    DEFAULT_FRAME_LENGTH,
    UNLABELLED,
    Burst,
    Frames,
    LayoutError,
    Reading,
    Rows,
    Source,
    as_frames,
    blaming,
    from_zero,
    import_option,
    runs_of,
)

MOST_AT_ONCE = 1000
MOST_PAIRS_OF_CLASSES = 1_000_000


@dataclass(frozen=True, slots=True)
class Signal:
    """What is on the air in a recording, from one sample to another."""

    recording: int
    start: int
    stop: int
    label: str = ""
    """Empty where there is none."""
    band: Band = Band()  # noqa: RUF009
    """Its middle is shifted to 0 Hz."""
    neighbours: bytes = b""
    """What `stop_bands` gives, to be filtered out."""
    ratio: Fraction | int = 1
    """It is resampled by this."""
    dc: complex = 0
    """The receiver's, which is subtracted first."""

    @property
    def length(self) -> int:
        """Once it is resampled."""
        return (self.stop - self.start) * self.ratio.numerator // self.ratio.denominator


def samples_of(signal: Signal, span: range, read: ReadSamples, count: int) -> NDArray[Any]:
    """Filtered, shifted and resampled. `span` counts from the signal's start, at the new rate."""

    def centred(start: int, stop: int) -> NDArray[Any]:
        return read(start, stop) - np.complex64(signal.dc)

    def tuned(part: range) -> NDArray[Any]:
        return tune(
            centred if signal.dc else read,
            count,
            signal.start,
            part,
            signal.band.centre,
            signal.neighbours,
        )

    return resample(tuned, count, signal.start, span, signal.ratio)


@dataclass(frozen=True)
class BurstFrames:
    path: Path
    recordings: list[SampleFile]
    bursts: list[Signal]
    frame_length: int
    firsts: Rows
    """Each burst's first frame, and then the count of all."""

    def read(self, rows: Rows) -> Iterator[Frames]:
        length = self.frame_length
        owners = np.searchsorted(self.firsts, rows, side="right") - 1
        places = rows - self.firsts[owners]
        runs = runs_of(owners * self.firsts[-1] + places // layout.rows_per_block(16 * length))
        for number, own in groupby(runs, lambda run: self.bursts[owners[run.start]].recording):
            recording = self.recordings[number]
            with blaming(recording.stored.path), recording.opened() as read:
                for run in own:
                    burst, wanted = self.bursts[owners[run.start]], places[run]
                    span = range(int(wanted[0]) * length, int(wanted[-1] + 1) * length)
                    samples = samples_of(burst, span, read, recording.count)
                    yield as_frames(samples.reshape(-1, length)[wanted - wanted[0]])


def cut_into_frames(
    path: Path, recordings: list[SampleFile], bursts: list[Signal], reading: Reading
) -> Source:
    """`bursts` are in order of recording and then of time.

    Each recording is a group. The caller adds the rate, and its lines to `found` and `left_out`.
    """
    length = reading.frame_length or DEFAULT_FRAME_LENGTH
    counts = np.array([burst.length // length for burst in bursts], np.int64)
    # A click in a long capture is an answer for `predict`, and a short file is a mistake.
    has_room = not reading.needs_labels and any(each.count >= 2 * length for each in recordings)
    if bursts and not counts.any() and not has_room:
        longest = max(burst.length for burst in bursts)
        remedy = f" Give a shorter {import_option('--frame-length')}." * reading.needs_labels
        raise LayoutError(
            f"its longest burst has {longest} samples, and a frame takes {length}.{remedy}"
        )
    layout.refuse_past_limits(frames=sum(counts.tolist()), frame_length=length)
    firsts = np.cumsum([0, *counts])
    kept = [burst for burst, count in zip(bursts, counts, strict=True) if count]
    classes, known = number_names([burst.label for burst in kept if burst.label])
    layout.refuse_past_limits(classes=len(classes))
    labels = np.full(len(kept), UNLABELLED)
    labels[[bool(burst.label) for burst in kept]] = known
    pairs = _simultaneous(kept, labels.tolist())

    over = sum(burst.length % length for burst in kept)
    cut = f"Cut into frames of {length:,} samples"
    cut += " (--frame-length sets this)" * (not reading.frame_length)
    cut += f", with {over:,} left over at the ends of bursts" * bool(over)
    repeats = counts[counts > 0]
    return Source(
        store=BurstFrames(path, recordings, bursts, length, firsts),
        frame_length=length,
        classes=classes,
        labels=np.repeat(labels, repeats),
        found=[cut],
        left_out=_too_short([burst for burst in bursts if burst.length < length]),
        groups=np.repeat(from_zero(np.array([burst.recording for burst in kept])), repeats),
        bursts=[
            Burst(recordings[b.recording].name, b.start, b.stop - b.start, range(first, stop))
            for b, first, stop in zip(bursts, firsts.tolist(), firsts[1:].tolist(), strict=False)
        ],
        simultaneous={(classes[a], classes[b]) for a, b in pairs},
    )


def _too_short(bursts: list[Signal]) -> list[str]:
    if not bursts:
        return []
    counts = Counter(burst.label for burst in bursts)
    parts = [
        f"{count:,} of {quoted(label)}" if label else f"{count:,} without a label"
        for label, count in counts.most_common(MOST_LEFT_OUT_LISTED)
    ]
    more = ", and more" * (len(counts) > len(parts))
    count = f"{len(bursts):,} burst{'s' * (len(bursts) > 1)}"
    return [f"{count}, shorter than a frame: {', '.join(parts)}{more}"]


def without_repeats(signals: list[Signal]) -> list[Signal]:
    """Of one recording, put in time order. Samples given twice as one signal are taken once."""
    reached: dict[tuple[str, float], int] = {}
    once = []
    for signal in sorted(signals, key=lambda signal: signal.start):
        same = folded(signal.label), round(signal.band.centre, 9)
        if signal.stop > (start := max(signal.start, reached.get(same, 0))):
            reached[same] = signal.stop
            once.append(signal if start == signal.start else replace(signal, start=start))
    return once


def with_neighbours(signals: list[Signal]) -> list[Signal]:
    """Of one recording. Neighbours are on the air together, at other frequencies."""
    order = sorted(range(len(signals)), key=lambda at: signals[at].start)
    starts, stops = (
        np.array([(signals[at].start, signals[at].stop) for at in order]).reshape(-1, 2).T
    )
    bands = np.array([signals[at].band for at in order])
    at_once = np.arange(1, len(order) + 1) - np.searchsorted(np.sort(stops), starts, side="right")
    if at_once.max(initial=0) > MOST_AT_ONCE:
        raise LayoutError(
            f"{at_once.max():,} signals are on the air at sample {starts[at_once.argmax()]:,}, and "
            f"the limit is {MOST_AT_ONCE:,}. Check their lengths, or annotate fewer."
        )
    ends = np.asarray(np.searchsorted(starts, stops))
    result = list(signals)
    on_air: Rows = np.empty(0, np.int64)
    for at in np.flatnonzero((at_once > 1) | (ends > np.arange(1, len(order) + 1))).tolist():
        on_air = np.append(on_air[stops[on_air] > starts[at]], at)
        signal = signals[order[at]]
        others = np.concatenate([bands[on_air[:-1]], bands[at + 1 : ends[at]]])
        result[order[at]] = replace(signal, neighbours=stop_bands(signal.band, others))
    return result


def _simultaneous(bursts: list[Signal], labels: list[int]) -> set[tuple[int, int]]:
    pairs = set()
    reached: dict[int, tuple[int, int]] = {}
    timeline = sorted(
        zip(bursts, labels, strict=True), key=lambda pair: (pair[0].recording, pair[0].start)
    )
    for burst, label in timeline:
        if label != UNLABELLED:
            now = burst.recording, burst.start
            reached = {other: end for other, end in reached.items() if end > now}
            pairs |= {(other, label) if other < label else (label, other) for other in reached}
            reached[label] = max(reached.get(label, (0, 0)), (burst.recording, burst.stop))
        if len(pairs) > MOST_PAIRS_OF_CLASSES:
            raise LayoutError(
                "too many pairs of its classes are on the air together: the limit is "
                f"{MOST_PAIRS_OF_CLASSES:,}. Label each burst with its class, not its own name."
            )
    return pairs
