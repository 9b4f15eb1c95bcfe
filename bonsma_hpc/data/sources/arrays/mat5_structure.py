"""Checks the tags of a MAT v5 file, because SciPy trusts them and crashes on wrong ones."""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO

from bonsma_hpc.data.layout import refuse_past_limits

_HEADER_BYTES, _TAG_BYTES = 128, 8
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {*range(1, 8), 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_NUMERIC = range(6, 16)
_COMPLEX_FLAG = 0x800
# For each class of array, the elements that come before any matrices within it.
_LEADING = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _CHAR: 4, _SPARSE: 6, _FUNCTION: 3, _OPAQUE: 4}
_LEADING |= dict.fromkeys(_NUMERIC, 4)


def check_structure(file: IO[bytes]) -> None:
    """Raises ValueError if the file is damaged, and otherwise leaves it at its start."""
    order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
    try:
        while tag := file.read(_TAG_BYTES):
            kind, size = struct.unpack(f"{order}II", tag)
            if len(content := file.read(size)) < size:
                raise ValueError("truncated")
            if kind == _COMPRESSED:
                unpacked = memoryview(zlib.decompressobj().decompress(content))
                kind, variable = next(_elements(unpacked, order))
            else:
                variable = memoryview(content)
            if kind != _MATRIX:
                raise ValueError("a variable is not an array")
            _check_matrix(variable, order, 0)
    except (struct.error, StopIteration) as error:
        raise ValueError("a tag is cut short") from error
    file.seek(0)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # Up to four bytes of data share their tag.
            yield kind & 0xFFFF, content[at + 4 : at + 4 + (kind >> 16)]
            size = 0
        elif at + _TAG_BYTES + size > len(content) and kind != _MATRIX:
            raise ValueError("an element is longer than its array")
        else:
            yield kind, content[at + _TAG_BYTES : at + _TAG_BYTES + size]
        at += _TAG_BYTES + size + -size % 8


def _check_matrix(content: memoryview, order: str, depth: int) -> None:
    refuse_past_limits(nesting=depth)
    if not content:
        return
    elements = _elements(content, order)
    first = next(elements)
    flags, _ = struct.unpack(f"{order}II", first[1])
    if (kind := flags & 0xFF) not in _LEADING:
        raise ValueError(f"an array has the unknown class {kind}")
    has_imaginary = kind in (*_NUMERIC, _SPARSE) and bool(flags & _COMPLEX_FLAG)
    leading = [first, *(next(elements) for _ in range(_LEADING[kind] + has_imaginary - 1))]
    if not {data_type for data_type, _ in leading} <= _DATA_TYPES:
        raise ValueError("an element has an unknown type")
    inner = 0
    for data_type, element in elements:
        if data_type != _MATRIX or kind in (*_NUMERIC, _CHAR, _SPARSE):
            raise ValueError("an array has more elements than its class")
        _check_matrix(element, order, depth + 1)
        inner += 1
    if kind in (_FUNCTION, _OPAQUE):
        return
    shape = [size for (size,) in struct.iter_unpack(f"{order}i", leading[1][1])]
    if len(shape) < 2 or min(shape) < 0:
        raise ValueError(f"an array has the shape {tuple(shape)}")
    if kind != _SPARSE and math.prod(shape) > len(content):
        refuse_past_limits(frames=max(shape))
        raise ValueError(f"an array of shape {tuple(shape)} has only {len(content):,} bytes")
    if kind == _CELL and inner != math.prod(shape):
        raise ValueError(f"a cell array of shape {tuple(shape)} has {inner:,} items")
