"""MathWorks' example: a MAT file for each frame, called frame<CLASS><number>.mat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data import layout
from bonsma_hpc.data.names import folded, listed, tally
from bonsma_hpc.data.sources.arrays.array_like import is_complex
from bonsma_hpc.data.sources.arrays.containers import identify
from bonsma_hpc.data.sources.arrays.labels import merged_spellings, number_names
from bonsma_hpc.data.sources.source import (
    Frames,
    LayoutError,
    Reading,
    Rows,
    Source,
    as_frames,
    blaming,
)

FILE_NAME = re.compile(r"frame(?!\d+\.mat)(.+\d{3})\.mat", re.IGNORECASE)
_THEIR_CLASSES = "BPSK QPSK 8PSK 16QAM 64QAM PAM4 GFSK CPFSK B-FM DSB-AM SSB-AM"
_FILES_PER_BLOCK = 256


@dataclass(frozen=True)
class FrameFiles:
    path: Path
    files: list[str]
    frame_length: int

    def read(self, rows: Rows) -> Iterator[Frames]:
        step = min(_FILES_PER_BLOCK, layout.rows_per_block(16 * self.frame_length))
        for start in range(0, len(rows), step):
            files = [self.files[row] for row in rows[start : start + step]]
            yield as_frames(np.stack([_load(Path(file), self.frame_length)[0] for file in files]))


def read_frame_files(path: Path, files: list[Path], reading: Reading) -> Source:
    stems = [file.stem[len("frame") :] for file in files]
    classes = {folded(name) for name in reading.class_names} or _evident_classes(stems)
    names, numbers = zip(*(_class_and_number(stem, classes) for stem in stems), strict=True)
    distinct, labels = number_names(names)
    order = np.lexsort((numbers, labels))
    first, others = _load(files[0], None)
    length = len(first)
    return Source(
        store=FrameFiles(path, [str(files[index]) for index in order], length),
        frame_length=length,
        classes=distinct,
        labels=labels[order],
        found=[
            "MAT files from MathWorks' example, each with one complex frame",
            f"Labels from the file names: {files[0].name} is {names[0]}",
            *merged_spellings(names, distinct),
        ],
        left_out=tally(others, "variable", f"beside `frame` in files such as {files[0].name}"),
    )


def _load(file: Path, length: int | None) -> tuple[NDArray[Any], list[str]]:
    """The frame, and the names of the file's other variables."""
    with blaming(file), identify(file).open(file, lambda *_: None) as arrays:
        stored = arrays.pop("frame", np.empty(0))
        if not is_complex(stored) or sum(size != 1 for size in stored.shape) != 1:
            raise LayoutError("it has no complex vector called `frame`. Move it out of the folder.")
        layout.refuse_past_limits(frame_length=max(stored.shape))
        frame = np.ravel(stored[()])
        if frame.dtype.names:
            real, imaginary = frame.dtype.names
            frame = frame[real] + 1j * frame[imaginary]
        if length not in (None, len(frame)):
            raise LayoutError(
                f"its frame has {len(frame)} samples, and others have {length}. "
                "Give frames of one length."
            )
        return frame, list(map(str, arrays))


def _partings(stem: str) -> list[tuple[str, int]]:
    """Each way to part class from number. A number is padded to three digits, and no further."""
    digits = len(stem) - len(stem.rstrip("0123456789"))
    return [
        (stem[:-width], int(stem[-width:]))
        for width in range(3, digits + 1)
        if width == 3 or stem[-width] != "0"
    ]


def _evident_classes(stems: list[str]) -> set[str]:
    """MathWorks' own, and any whose frames start at 001: QAM16001, unless QAM16000 is there."""
    theirs, present = set(folded(_THEIR_CLASSES).split()), set(map(folded, stems))
    classes = set(theirs)
    for stem in sorted((stem for stem in present if stem.endswith("001")), key=len):
        others = {name for name, _ in _partings(stem)[1:]}
        if not (others & theirs or (others & classes and f"{stem[:-1]}0" in present)):
            classes.add(stem[:-3])
    return classes


def _class_and_number(stem: str, classes: set[str]) -> tuple[str, int]:
    partings = _partings(stem)
    partings = [parting for parting in partings if folded(parting[0]) in classes] or partings
    if len(partings) > 1:
        raise LayoutError(
            f"the class of frame{stem}.mat could be any of {listed(name for name, _ in partings)}. "
            "List the classes with --class-names."
        )
    return partings[0]
