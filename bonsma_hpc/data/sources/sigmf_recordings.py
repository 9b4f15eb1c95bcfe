"""SigMF recordings. Each annotated burst is brought to baseband and cut into frames."""

import json
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bonsma_hpc.data import layout
from bonsma_hpc.data.names import folded
from bonsma_hpc.data.sources.labels import number_names
from bonsma_hpc.data.sources.sigmf_paths import DATA, META, files_of, is_sigmf
from bonsma_hpc.data.sources.source import (
    DEFAULT_FRAME_LENGTH,
    UNLABELLED,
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
from bonsma_hpc.data.sources.tuner import Band, tune
from bonsma_hpc.errors import BadInput

__all__ = ["DATA", "META", "files_of", "is_sigmf", "read_recordings"]
_Index = Annotated[int, Field(ge=0)]


class _Core(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: f"core:{name}",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )


class _Global(_Core):
    datatype: Annotated[str, Field(pattern=r"^[cr](f32|f64|[iu](8|16|32))(_le|_be)?$")]
    num_channels: int = 1
    offset: _Index = 0
    sample_rate: Annotated[float, Field(gt=0)] | None = None


class _Capture(_Core):
    sample_start: _Index = 0
    frequency: float | None = None
    header_bytes: _Index = 0


class _Annotation(_Core):
    sample_start: _Index
    sample_count: _Index | None = None
    label: str | None = None
    freq_lower_edge: float | None = None
    freq_upper_edge: float | None = None


class _Metadata(BaseModel):
    whole: _Global = Field(alias="global")
    captures: list[_Capture] = []
    annotations: list[_Annotation] = []


@dataclass(frozen=True, slots=True)
class _Burst:
    recording: int
    start: int
    stop: int
    label: str
    """Empty where there is none."""
    band: Band
    neighbours: frozenset[Band] = frozenset()


@dataclass(frozen=True)
class BurstFrames:
    path: Path
    files: list[Path]
    bursts: list[_Burst]
    frame_length: int

    def counts(self) -> Rows:
        return np.array([(burst.stop - burst.start) // self.frame_length for burst in self.bursts])

    def read(self, rows: Rows) -> Iterator[Frames]:
        length, firsts = self.frame_length, np.cumsum([0, *self.counts()])
        owners = np.searchsorted(firsts, rows, side="right") - 1
        places = rows - firsts[owners]
        opened, recording = None, None
        for run in runs_of(owners * firsts[-1] + places // layout.rows_per_block(16 * length)):
            burst, wanted = self.bursts[owners[run.start]], places[run]
            with blaming(self.files[burst.recording]):
                if recording is None or opened != burst.recording:
                    opened, (_, recording) = burst.recording, _open(self.files[burst.recording])
                start, stop = (burst.start + int(at) * length for at in (wanted[0], wanted[-1] + 1))
                samples = tune(
                    recording, burst.start, range(start, stop), burst.band.centre, burst.neighbours
                )
            yield as_frames(samples.reshape(-1, length)[wanted - wanted[0]])


def read_recordings(path: Path, paths: list[Path], reading: Reading) -> Source:
    """`paths` is any mix of those that `is_sigmf` accepts."""
    files = sorted({file for given in paths for file in files_of(given) if file.suffix == META})
    if not files:
        raise LayoutError(f"it has no {META} file beside it.")
    length = reading.frame_length or DEFAULT_FRAME_LENGTH
    bursts: list[_Burst] = []
    rates: dict[float | None, Path] = {}
    for number, file in enumerate(files):
        with blaming(file):
            metadata, recording = _open(file, reading.verify_checksums)
            own = _without_repeats(_bursts(number, metadata, recording.sample_count))
            bursts += _with_neighbours(list(own))
        rates.setdefault(metadata.whole.sample_rate, file)
        reading.progress(number + 1, len(files))
    if len(rates) > 1:
        stated = [
            f"{file.name} has {f'{rate:,.10g} Hz' if rate else 'none'}"
            for rate, file in rates.items()
        ]
        raise LayoutError(
            f"its recordings differ in sample rate: {', '.join(stated[:3])}. Resample them to one "
            "rate, or put each rate in a folder of its own."
        )
    wanted = [burst for burst in bursts if burst.label or not reading.needs_labels]
    if not wanted:
        raise LayoutError("no annotation has a `core:label`. Give each burst its class there.")
    kept = [burst for burst in wanted if burst.stop - burst.start >= length]
    if not kept:
        longest = max(burst.stop - burst.start for burst in wanted)
        remedy = f" Give a shorter {import_option('--frame-length')}." * reading.needs_labels
        raise LayoutError(
            f"its longest burst has {longest} samples, and a frame takes {length}.{remedy}"
        )

    store = BurstFrames(path, files, kept, length)
    classes, known = number_names([burst.label for burst in kept if burst.label])
    labels = np.full(len(kept), UNLABELLED)
    labels[[bool(burst.label) for burst in kept]] = known
    shifted = sum(burst.band.centre != 0 for burst in kept)
    found = [
        f"SigMF: recordings {len(files):,}, bursts {len(kept):,}, shifted to baseband {shifted:,}",
        f"Cut into frames of {length:,} samples"
        + " (--frame-length sets this)" * (not reading.frame_length),
    ]
    if crowded := sum(bool(burst.neighbours) for burst in kept):
        found.append(f"Other annotated signals are filtered out of {crowded:,} bursts")
    if unlabelled := len(bursts) - len(wanted):
        found.append(f"Left out, without a label: {unlabelled:,} annotations or recordings")
    if short := Counter(burst.label for burst in wanted if burst.stop - burst.start < length):
        tally = ", ".join(f"{count:,} of {label!r}" for label, count in short.items())
        found.append(f"Left out, shorter than a frame: {tally}")
    return Source(
        store=store,
        frame_length=length,
        classes=classes,
        labels=np.repeat(labels, store.counts()),
        found=found,
        groups=np.repeat(from_zero(np.array([burst.recording for burst in kept])), store.counts()),
        sample_rate=next(iter(rates)),
        simultaneous={(classes[a], classes[b]) for a, b in _simultaneous(kept, labels.tolist())},
    )


def _open(file: Path, verify_checksum: bool = False) -> tuple[_Metadata, Any]:
    # Imported here, since it is slow to load and every trainer imports this package.
    from sigmf import error as failures
    from sigmf import sigmffile

    try:
        content = json.loads(file.read_bytes())
        metadata = _Metadata.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(map(str, problem["loc"])) or "its content"
        raise LayoutError(f"it is not valid SigMF: {place}: {problem['msg'].lower()}.") from error
    except ValueError as error:
        raise LayoutError(f"it is not valid JSON: {error}.") from error
    whole = metadata.whole
    if not whole.datatype.startswith("c") or whole.num_channels != 1:
        kind = "complex" if whole.datatype.startswith("c") else "real"
        raise LayoutError(
            f"it holds {kind} samples ({whole.datatype}) in {whole.num_channels} channel(s), not "
            "one channel of I/Q. Give a recording of a complex type, such as cf32_le."
        )
    if any(capture.header_bytes for capture in metadata.captures[1:]):
        raise LayoutError("it has headers among its samples. Save the samples alone.")
    try:
        with warnings.catch_warnings(action="ignore"):  # What it warns of is refused later.
            data = sigmffile.get_dataset_filename_from_metadata(file, content)
            if data is None:
                raise BadInput(f"{file.with_suffix(DATA)} is missing. Put it beside {file.name}.")
            parts = {"global": content["global"], "captures": content.get("captures", [])}
            recording = sigmffile.SigMFFile(
                parts | {"annotations": []}, data, skip_checksum=not verify_checksum
            )
    except failures.SigMFError as error:
        raise LayoutError(
            f"its samples cannot be read: {str(error).rstrip('.')}. Correct the metadata, or copy "
            "the recording again."
        ) from error
    return metadata, recording


def _bursts(number: int, metadata: _Metadata, samples: int) -> Iterator[_Burst]:
    """A recording without annotations is one burst. None crosses from one capture to the next."""
    captures = sorted(metadata.captures, key=lambda capture: capture.sample_start)
    captures = captures or [_Capture()]
    starts = _in_file([capture.sample_start for capture in captures], metadata.whole.offset)
    edges = [0, *starts[1:], samples]
    annotations = metadata.annotations or [_Annotation.model_validate({"core:sample_start": 0})]
    firsts = _in_file([note.sample_start for note in annotations], metadata.whole.offset)
    for first, note in zip(firsts, annotations, strict=True):
        index = min(bisect_right(edges, first), len(captures)) - 1
        stop = edges[index + 1] if note.sample_count is None else first + note.sample_count
        if max(first, stop) > samples:
            raise LayoutError(
                f"an annotation reaches sample {max(first, stop):,}, and the recording has "
                f"{samples:,}. Copy it again if it is truncated, or correct the annotation."
            )
        while index < len(captures) and edges[index] < stop:
            band = _band(note, captures[index], metadata.whole.sample_rate)
            start, end = max(first, edges[index]), min(stop, edges[index + 1])
            yield _Burst(number, start, end, note.label or "", band)
            index += 1


def _in_file(indices: list[int], offset: int) -> list[int]:
    """SigMF counts from `core:offset`. Indices below it can only have been counted from 0."""
    return indices if min(indices) < offset else [index - offset for index in indices]


def _band(note: _Annotation, capture: _Capture, rate: float | None) -> Band:
    lower, upper = note.freq_lower_edge, note.freq_upper_edge
    where = f"the annotation at sample {note.sample_start:,}"
    if lower is None and upper is None:
        return Band()
    if lower is None or upper is None:
        raise LayoutError(f"{where} has one frequency edge. Give both or neither.")
    centre, tuned = (lower + upper) / 2, capture.frequency or 0.0
    if centre == tuned and rate is None:
        return Band()
    if rate is None:
        raise LayoutError(f"{where} cannot be shifted to baseband. Add `core:sample_rate`.")
    # Edges should be at RF, but some tools give them from the centre of the recording.
    for offset in (centre - tuned, centre):
        if abs(offset) <= rate / 2:
            half = abs(upper - lower) / 2
            return Band((offset - half) / rate, (offset + half) / rate)
    raise LayoutError(
        f"{where} is centred on {centre:,.10g} Hz, outside the recorded {tuned:,.10g} ± "
        f"{rate / 2:,.10g} Hz. Correct its edges, or the capture's `core:frequency`."
    )


def _without_repeats(bursts: Iterator[_Burst]) -> Iterator[_Burst]:
    """In time order. Samples that are annotated twice as the same signal are taken once."""
    reached: dict[tuple[str, float], int] = {}
    for burst in sorted(bursts, key=lambda burst: burst.start):
        signal = folded(burst.label), round(burst.band.centre, 9)
        if burst.stop > (start := max(burst.start, reached.get(signal, 0))):
            reached[signal] = burst.stop
            yield replace(burst, start=start)


def _with_neighbours(bursts: list[_Burst]) -> Iterator[_Burst]:
    """Of one recording, in time order. Neighbours are on the air together, at other frequencies."""
    near: list[set[Band]] = [set() for _ in bursts]
    on_air: list[int] = []
    for at, burst in enumerate(bursts):
        on_air = [other for other in on_air if bursts[other].stop > burst.start]
        for other in on_air:
            if burst.band.is_clear_of(bursts[other].band):
                near[at].add(bursts[other].band)
                near[other].add(burst.band)
        on_air.append(at)
    return (replace(b, neighbours=frozenset(n)) for b, n in zip(bursts, near, strict=True))


def _simultaneous(bursts: list[_Burst], labels: list[int]) -> set[tuple[int, int]]:
    pairs = set()
    reached: dict[int, tuple[int, int]] = {}
    timeline = sorted(
        zip(bursts, labels, strict=True), key=lambda pair: (pair[0].recording, pair[0].start)
    )
    for burst, label in timeline:
        if label != UNLABELLED:
            going_on = [
                other for other, end in reached.items() if end > (burst.recording, burst.start)
            ]
            pairs |= {(min(label, other), max(label, other)) for other in going_on}
            reached[label] = max(reached.get(label, (0, 0)), (burst.recording, burst.stop))
    return pairs
