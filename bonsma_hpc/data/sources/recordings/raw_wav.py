"""The header of an I/Q WAV file.

SciPy's reader cannot map 24-bit samples, nor a file whose recorder stopped before it wrote the
length, and `wave` reads no floats.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from bonsma_hpc.data.sources.recordings.sample_file import SampleFile
from bonsma_hpc.data.sources.recordings.stored_files import ReadBytes, Stored
from bonsma_hpc.data.sources.source import LayoutError

SIGNATURE = rb"(RIFF|RF64|BW64)....WAVE"
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_COMPONENTS = {
    (_PCM, 8): "u1",
    (_PCM, 16): "<i2",
    (_PCM, 24): "<i4",
    (_PCM, 32): "<i4",
    (_FLOAT, 32): "<f4",
    (_FLOAT, 64): "<f8",
}
_MOST_CHUNKS = 1000


class _Widened(Stored):
    """Shows values of three bytes as values of four."""

    @contextmanager
    def opened(self) -> Iterator[ReadBytes]:
        def read_wide(start: int, count: int) -> bytes:
            narrow = np.frombuffer(read(start // 4 * 3, count // 4 * 3), np.uint8)
            return np.pad(narrow.reshape(-1, 3), ((0, 0), (1, 0))).tobytes()

        with super().opened() as read:
            yield read_wide


def open_wav(path: Path) -> tuple[SampleFile, int, str, float | None]:
    """The samples, the bytes left over after the last whole one, their type in words, the rate."""
    with path.open("rb") as file:
        chunks = _chunks_before_samples(file)
        first_byte, stated = file.tell(), int.from_bytes(chunks[b"data"], "little")
        size = path.stat().st_size - first_byte
        if b"ds64" in chunks:
            stated = int.from_bytes(chunks[b"ds64"][8:16], "little")
        # A recorder that is stopped leaves a wrong length, and so does a file of over 4 GB.
        if 0 < stated <= size and _ends_at(file, first_byte + stated + stated % 2, size - stated):
            size = stated
    if len(form := chunks.get(b"fmt ", b"")) < 16:
        raise LayoutError("its WAV header does not give the samples' format. Record it again.")
    coding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", form)
    if coding == _EXTENSIBLE:
        coding = int.from_bytes(form[24:26], "little")
    if channels != 2:
        raise LayoutError(
            f"it has {channels} channel{'s' * (channels != 1)}, and I/Q takes two. Record the "
            "baseband, not the demodulated audio."
        )
    if (component := _COMPONENTS.get((coding, bits))) is None:
        raise LayoutError("its samples are compressed. Save it as PCM or floating-point WAV.")
    stored = (_Widened if bits == 24 else Stored)(path, size, first_byte)
    count, over = divmod(size, bits // 4)
    words = f"{bits}-bit {'floating-point ' * (coding == _FLOAT)}WAV"
    return SampleFile(path, stored, component, count), over, words, rate or None


def _chunks_before_samples(file: IO[bytes]) -> dict[bytes, bytes]:
    """The start of each. That of `data` is its length, and the file is left at its samples."""
    chunks: dict[bytes, bytes] = {}
    file.seek(12)
    for _ in range(_MOST_CHUNKS):
        if len(head := file.read(8)) < 8:
            break
        if head[:4] == b"data":
            return chunks | {b"data": head[4:]}
        size, start = int.from_bytes(head[4:], "little"), file.tell()
        chunks[head[:4]] = file.read(min(size, 64))
        file.seek(start + size + size % 2)
    raise LayoutError("its WAV header leads to no samples. Copy or record it again.")


def _ends_at(file: IO[bytes], byte: int, remaining: int) -> bool:
    """Whether what follows is nothing, or another chunk, rather than more samples."""
    file.seek(byte)
    head = file.read(8)
    is_chunk = head[:4].rstrip().replace(b"_", b"").isalnum()
    return len(head) < 8 or (is_chunk and int.from_bytes(head[4:], "little") <= remaining)
