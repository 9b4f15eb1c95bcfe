"""The types of raw samples: their suffixes, and whether some bytes can be of one."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.sources.source import LayoutError


class SampleType(NamedTuple):
    name: str
    component: str
    words: str
    spellings: str
    """Other names, which are also the suffixes that stand for it."""
    zero: float | None = None


CF32 = SampleType("cf32", "<f4", "complex64", "cfile fc32 complex complex64 c64 raw cf32_le")
CF64 = SampleType("cf64", "<f8", "complex128", "fc64 complex128 cf64_le")
CS16 = SampleType("cs16", "<i2", "int16", "sc16 ci16 int16 complex32s ci16_le")
CS8 = SampleType("cs8", "i1", "int8", "sc8 ci8 int8 complex16s")
CU8 = SampleType("cu8", "u1", "uint8", "uint8 complex16u", zero=127.5)
_TYPES = (CF32, CF64, CS16, CS8, CU8)
BY_NAME = {name: kind for kind in _TYPES for name in (kind.name, *kind.spellings.split())}
CHOICES = "--sample-type cf32 (GNU Radio), cs16, cs8 (HackRF), cu8 (RTL-SDR) or cf64"

_FEWEST_BYTES = 512
_MOST_SIMPLE_WORDS, _MOST_SIMPLE_FLOATS = 12, 64
_Bytes = NDArray[np.uint8]


def is_text(content: bytes) -> bool:
    return b"\n" in content and not re.search(rb"[^\t\n\r -~]", content)


def require_type(kind: SampleType, content: bytes, told_by: str) -> None:
    """Refuses only what is plain. `content` is some of the file's samples."""
    if len(content) >= 32 and is_text(content):
        raise LayoutError("it is text. Save the samples in binary, or as a complex .npy vector.")
    rows = np.frombuffer(content, np.uint8, len(content) // 16 * 16).reshape(-1, 16)
    # Silence says nothing of the type, and a float's zero may have a sign.
    values = rows[(rows.view("<u4") << 1).any(axis=1)].ravel()
    if len(values) < _FEWEST_BYTES or (likely := _likely_type(values, kind)) == kind:
        return
    cause = f"its samples are not {kind.words}, as {told_by} says"
    if likely is None:
        raise LayoutError(
            f"{cause}: as such, their sizes are wild. Give {CHOICES}; the file must be "
            "little-endian I and Q, with no header."
        )
    raise LayoutError(f"{cause}, but look like {likely.words}. Give --sample-type {likely.name}.")


def _likely_type(values: _Bytes, stated: SampleType) -> SampleType | None:
    """`stated`, unless the bytes contradict it."""
    is_float = stated in (CF32, CF64)
    # Noiseless symbols of a few levels can be read in many ways.
    words = len(np.unique(values[:2048].view("<u4")))
    if is_float and words <= _MOST_SIMPLE_FLOATS and _are_floats(values, stated):
        return stated
    if not is_float and words <= _MOST_SIMPLE_WORDS:
        return stated
    if _are_padded_doubles(values):
        return CF64
    if stated == CF32 and _are_floats(values, CF32):
        return stated
    if _are_wide(values, CF32, 2):
        return CF32
    if _are_floats(values, CF64) if stated == CF64 else _are_wide(values, CF64, 4):
        return CF64
    pairs = values.reshape(-1, 2)
    if _are_halves_of_int16(*pairs.T):
        return CS16
    if stated == CS16 and not _are_alike(*pairs[pairs.any(axis=1)].T):
        return stated
    signed, unsigned = values.view(np.int8) + 0.5, values.astype(float) - 127.5
    if _is_plainly_better(signed, unsigned):
        return CS8
    if _is_plainly_better(unsigned, signed):
        return CU8
    return None if is_float else stated


def _are_floats(values: _Bytes, kind: SampleType) -> bool:
    """Other bytes have random exponents. A few NaNs are only damage, which is named later."""
    with np.errstate(invalid="ignore"):
        sizes = abs(values.view(kind.component))
        sizes = sizes[(sizes != 0) & ~np.isnan(sizes)]
    is_sane = (sizes > 1e-20) & (sizes < 1e12)
    return bool(len(sizes) and (sizes > 1e12).mean() < 0.02 and is_sane.mean() > 0.5)


def _are_wide(values: _Bytes, kind: SampleType, shift: int) -> bool:
    """Floats, and not narrower values that would pass for floats from any byte on."""
    return _are_floats(values, kind) and not _are_floats(np.roll(values, shift), kind)


def _are_padded_doubles(values: _Bytes) -> bool:
    """As float32, doubles that were made from short integers are 0 in I and near 2 in Q."""
    if values.view("<u4")[::2].any():
        return False
    sizes = abs(values.view("<f4")[1::2])
    return bool(((sizes == 0) | ((sizes > 0.5) & (sizes < 8))).all())


def _shares(values: _Bytes) -> NDArray[np.float64]:
    return np.bincount(values >> 5, minlength=8) / len(values)


def _is_even(values: _Bytes) -> bool:
    return bool(abs(8 * _shares(values) - 1).max() < 0.35)


def _are_halves_of_int16(low: _Bytes, high: _Bytes) -> bool:
    """The low bytes are spread evenly or unused, or the high ones hold little but the sign."""
    if (_is_even(low) and not _is_even(high)) or not low.any():
        return True
    if len(np.unique(high)) <= 8 and len(np.unique(low)) > 128:
        return True
    is_sign = (high == 0) | (high == 255)
    return bool(
        is_sign.mean() > 0.99 and ((high == 255) == (low > 127)).mean() > 0.85 > (high == 0).mean()
    )


def _are_alike(low: _Bytes, high: _Bytes) -> bool:
    """As I and Q of one byte each are."""
    nearer = min(abs(_shares(low + turn) - _shares(high + turn)).sum() for turn in (0, 16))
    return nearer < 0.5 and not _is_even(low) and len(np.unique(low)) > 1


def _is_plainly_better(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """With the wrong sign, small values become large ones that jump from end to end."""
    size, other_size = np.sqrt(np.mean(one**2)), np.sqrt(np.mean(other**2))
    # So do clipped values, the other way: they pile up around zero.
    if size > 4 and (abs(one) < 1).mean() > 0.01 + 2 * (abs(abs(one) - 1.5) < 0.5).mean():
        return False
    if size < 16:
        return True
    steps, other_steps = (abs(values[2:] - values[:-2]).mean() for values in (one, other))
    crosses_zero = (abs(one) < size / 4).mean() > 0.03
    return bool(crosses_zero and other_size > 1.2 * size and other_steps > 1.2 * steps)
