"""SigMF recordings. Each annotated burst is brought to baseband and cut into frames."""

import json
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bonsma_hpc.data.sources.burst_frames import (
    Signal,
    cut_into_frames,
    with_neighbours,
    without_repeats,
)
from bonsma_hpc.data.sources.sample_file import SampleFile
from bonsma_hpc.data.sources.sigmf_paths import DATA, META, files_of, is_sigmf
from bonsma_hpc.data.sources.source import (
    LayoutError,
    Reading,
    Source,
    blaming,
)
from bonsma_hpc.data.sources.stored_files import Stored
from bonsma_hpc.data.sources.tuner import Band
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


def read_recordings(path: Path, paths: list[Path], reading: Reading) -> Source:
    """`paths` is any mix of those that `is_sigmf` accepts."""
    files = sorted({file for given in paths for file in files_of(given) if file.suffix == META})
    if not files:
        raise LayoutError(f"it has no {META} file beside it.")
    recordings = []
    bursts: list[Signal] = []
    rates: dict[float | None, Path] = {}
    for number, file in enumerate(files):
        with blaming(file):
            metadata, recording = _open(file, reading.verify_checksums)
            own = without_repeats(list(_bursts(number, metadata, recording.sample_count)))
            bursts += with_neighbours(own)
            component = np.dtype(_component(metadata.whole.datatype)).str
            stored, segments = Stored.whole(recording.data_file), ((0, recording.data_offset),)
            recordings.append(SampleFile(file, stored, component, recording.sample_count, segments))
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
    source = cut_into_frames(path, recordings, wanted, reading)
    source.sample_rate = next(iter(rates))
    shifted = sum(burst.band.centre != 0 for burst in wanted)
    source.found.insert(
        0,
        f"SigMF: recordings {len(files):,}, bursts {len(wanted):,}, "
        f"shifted to baseband {shifted:,}",
    )
    if unlabelled := len(bursts) - len(wanted):
        source.left_out.append(f"Without a label: {unlabelled:,} annotations or recordings")
    return source


def _component(datatype: str) -> Any:
    from sigmf.sigmffile import dtype_info

    return dtype_info(datatype)["component_dtype"]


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


def _bursts(number: int, metadata: _Metadata, samples: int) -> Iterator[Signal]:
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
            yield Signal(number, start, end, note.label or "", band)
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
