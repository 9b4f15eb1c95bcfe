"""Finds SigMF recordings, loose or in archives and collections, and the samples of each."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from bonsma_hpc.data.names import quoted
from bonsma_hpc.data.sources.recordings.sample_file import SampleFile
from bonsma_hpc.data.sources.recordings.sigmf_account import Account
from bonsma_hpc.data.sources.recordings.sigmf_metadata import (
    PREDICT_GENERATOR,
    Capture,
    Metadata,
    checked,
    component_type,
    load,
    stray_keys,
)
from bonsma_hpc.data.sources.recordings.sigmf_paths import (
    COLLECTION,
    DATA,
    META,
    is_file,
    leading_files,
    samples_beside,
    streams_of,
)
from bonsma_hpc.data.sources.recordings.stored_files import Stored, members
from bonsma_hpc.data.sources.source import LayoutError, Reading, blaming

_Find = Callable[[Path], Stored | None]


@dataclass(frozen=True)
class Recording:
    metadata: Metadata
    samples: SampleFile
    captures: list[Capture]
    """In order, and at least one."""
    starts: list[int]
    """Of the captures, from the file's first sample. They may lie outside the file."""
    text_keys: list[str]
    """Where its annotations hold text, in case they have no label."""
    has_predictions: bool

    @property
    def name(self) -> Path:
        return self.samples.name


def open_recordings(
    paths: list[Path], reading: Reading, account: Account
) -> tuple[list[Recording], list[int]]:
    """The recordings in order of name, and a number for each, equal for those of one signal."""
    files: set[Path] = set()
    for path in paths:
        leading = leading_files(path)
        if path.suffix == DATA and not os.path.lexists(leading[0]):
            path.stat()
            cause = (
                f"{quoted(leading[0].name)} is missing. Put it beside the samples, or write it "
                'with their type and rate: {"global": {"core:datatype": "cf32_le", '
                '"core:sample_rate": 1e6}}'
            )
            account.leave_out("file", f"without a {META} file", path, cause=cause)
        else:
            files.update(leading)
    finder = _Finder(reading, account)
    for file in sorted(file for file in files if file.name.endswith(COLLECTION)):
        files.remove(file)
        with blaming(file):
            files.update(finder.collect(file, _on_disk))
    # Loose recordings come first, so that they are preferred to their copies in an archive.
    for done, file in enumerate(
        sorted(files, key=lambda file: (not file.name.endswith(META), file))
    ):
        with blaming(file):
            if file.name.endswith(META):
                finder.add(file, _on_disk)
            else:
                finder.add_archive(file)
        reading.progress(done + 1, len(files))
    recordings = sorted(finder.recordings, key=lambda recording: recording.name)
    return recordings, finder.groups(recordings)


def _on_disk(file: Path) -> Stored | None:
    return Stored.whole(file) if is_file(file) else None


class _Finder:
    def __init__(self, reading: Reading, account: Account) -> None:
        self.recordings: list[Recording] = []
        self._reading, self._account = reading, account
        self._collection_of: dict[Path, Path] = {}
        self._sha512 = cache(Stored.sha512)
        self._unhashed: dict[tuple[str, int], list[Stored]] = defaultdict(list)
        self._hashed: set[tuple[str, str]] = set()

    def collect(self, collection: Path, find: _Find) -> list[Path]:
        streams = streams_of(collection, find(collection) or Stored.whole(collection))
        for stream in streams:
            if not find(stream):
                raise LayoutError(
                    f"its stream {quoted(stream.name)} is missing. Put it beside the collection, "
                    "or take it out of `core:streams`."
                )
            self._collection_of[stream] = collection
        return streams

    def add_archive(self, archive: Path) -> None:
        inside = {Path(f"{archive}/{name}"): stored for name, stored in members(archive).items()}
        # macOS adds a hidden file of its own for each.
        visible = sorted(file for file in inside if not file.name.startswith("."))
        used = {file for file in visible if file.name.endswith((META, COLLECTION))}
        if not any(file.name.endswith(META) for file in used):
            cause = (
                f"the archive {quoted(archive.name)} holds no {META} file. Copy it again if it is "
                "truncated, or unpack it and give what it holds."
            )
            self._account.leave_out("archive", "without a recording", archive, cause=cause)
            return
        for file in sorted(used):
            with blaming(file):
                if file.name.endswith(COLLECTION):
                    self.collect(file, inside.get)
                else:
                    used.add(self.add(file, inside.get))
        for file in sorted(inside.keys() - used):
            self._account.leave_out("file", "in an archive but part of no recording", file)

    def add(self, meta: Path, find: _Find) -> Path:
        """Returns the name of its samples."""
        content = load(find(meta) or Stored.whole(meta))
        metadata = checked(Metadata, content)
        whole, account = metadata.whole, self._account
        data = samples_beside(meta, whole.dataset, lambda file: bool(find(file)))
        if not (stored := find(data)):
            cause = (
                f"{account.name_of(data)[-200:]} is missing. Put it beside {meta.name}, or name "
            )
            cause += "the file of samples in `core:dataset`."
            if not whole.metadata_only:
                raise LayoutError(cause)
            account.leave_out("recording", "marked `core:metadata_only`", meta, cause=cause)
            return data
        if self._is_copy(meta, stored, is_archived=stored.path != data):
            account.leave_out("recording", "in an archive and also read from elsewhere", meta)
            return data
        if self._reading.verify_checksums and whole.sha512:
            self._verify(stored, whole.sha512)
        if data.name != meta.name.removesuffix(META) + DATA:
            account.note(f"with samples in a file that is not {DATA}", data)
        for key in stray_keys(content):
            account.leave_out("key", "that SigMF does not have there", meta, f"has {key}")
        captures = sorted(metadata.captures, key=lambda capture: capture.sample_start)
        captures = captures or [Capture()]
        samples, starts = _samples(meta, metadata, captures, stored, account)
        notes = content.get("annotations") or []
        texts = {k for note in notes for k, v in note.items() if isinstance(v, str) and v.strip()}
        has_predictions = self._drop_predictions(meta, metadata)
        self.recordings.append(
            Recording(metadata, samples, captures, starts, sorted(texts), has_predictions)
        )
        return data

    def _drop_predictions(self, meta: Path, metadata: Metadata) -> bool:
        """Taken for labels, they would score a model against itself. Returns whether it had any."""
        notes = metadata.annotations
        for note in notes:
            if note.generator == PREDICT_GENERATOR:
                why = "written by `bonsma predict` (remove `core:generator` to use one)"
                self._account.leave_out("annotation", why, meta, f"at {note.sample_start}")
        metadata.annotations = [note for note in notes if note.generator != PREDICT_GENERATOR]
        return len(metadata.annotations) < len(notes)

    def _verify(self, stored: Stored, stated: str) -> None:
        with blaming(stored.path):
            matches = self._sha512(stored) == stated.lower()
        if not matches:
            raise LayoutError(
                "its samples' hash does not match `core:sha512`. Copy the recording again, or "
                "remove that key if you have changed the samples."
            )

    def _is_copy(self, meta: Path, stored: Stored, is_archived: bool) -> bool:
        """An archive is often kept beside what was unpacked from it."""
        alike = meta.name, stored.size
        # A packed one is hashed now, since its archive would have to be unpacked again later.
        if not is_archived or not (stored.is_packed or alike in self._unhashed):
            self._unhashed[alike].append(stored)
            return False
        own = meta.name, self._sha512(stored)
        while self._unhashed[alike]:
            self._hashed.add((meta.name, self._sha512(self._unhashed[alike].pop())))
        is_copy = own in self._hashed
        self._hashed.add(own)
        return is_copy

    def groups(self, recordings: list[Recording]) -> list[int]:
        """Streams of a collection that begin together are one signal, as from several antennas."""
        first_with: dict[Hashable, int] = {}
        groups = []
        for number, recording in enumerate(recordings):
            keys = list(self._origins(recording))
            group = next((first_with[key] for key in keys if key in first_with), number)
            first_with |= dict.fromkeys(keys, group)
            groups.append(group)
            if group != number:
                how = "of the same samples or time as another, and kept in one split with it"
                self._account.note(how, recording.name)
        return groups

    def _origins(self, recording: Recording) -> Iterator[Hashable]:
        stored, began = recording.samples.stored, recording.captures[0].datetime
        yield stored.path.resolve(), stored.first_byte, recording.samples.segments[0]
        if began and recording.name in self._collection_of:
            yield self._collection_of[recording.name], str(began)


def _samples(
    meta: Path, metadata: Metadata, captures: list[Capture], stored: Stored, account: Account
) -> tuple[SampleFile, list[int]]:
    """The sigmf library's `read_samples` takes every header but the first for samples."""
    whole, component = metadata.whole, component_type(metadata.whole)
    width = 2 * np.dtype(component).itemsize * whole.num_channels
    headers = list(accumulate(capture.header_bytes for capture in captures))
    skipped = headers[-1] + whole.trailing_bytes
    count, rest = divmod(stored.size - skipped, width)
    if count < 0:
        raise LayoutError(
            f"its `core:header_bytes` and `core:trailing_bytes` come to {skipped:,}, and its data "
            f"has {stored.size:,} bytes. Correct them, or copy the data again if it is truncated."
        )
    if rest and headers[-1] and not whole.dataset and stored.size % width == 0:
        raise LayoutError(
            "its data is a whole number of samples only if it has no header. Remove "
            "`core:header_bytes`, or if the header is there, name the file in `core:dataset`."
        )
    starts = [capture.sample_start for capture in captures]
    # Many writers count captures from the file's first sample, whatever the offset.
    if starts[-1] > count or (starts[0] > 0 and starts[-1] >= whole.offset):
        starts = [start - whole.offset for start in starts]
    elif whole.offset and len(starts) > 1:
        account.note("with captures that count from 0, not `core:offset`", meta)
    firsts = [0, *(max(0, start) for start in starts[1:])]
    segments = [(0, headers[0])] + [
        (first, first * width + header)
        for first, (before, header) in zip(firsts[1:], pairwise(headers), strict=True)
        if header > before
    ]

    if skipped:
        account.note("with header or trailing bytes, which are skipped", meta)
    if np.dtype(component).kind == "u":
        account.note("unsigned, with the middle of the range taken for 0", meta)
    if "_" not in whole.datatype and np.dtype(component).itemsize > 1:
        account.note("without a byte order, taken as little-endian", meta)
    if rest:
        account.leave_out("sample", "cut short by the end of the file", meta)
    if whole.num_channels > 1:
        account.leave_out("recording", "every channel but the first", meta)
    return SampleFile(meta, stored, component, count, tuple(segments), whole.num_channels), starts
