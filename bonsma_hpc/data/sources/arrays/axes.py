"""Which axis of an array counts the frames, which the samples, and which I and Q."""

import itertools
import re
from collections.abc import Collection
from typing import Any

from bonsma_hpc.data.sources.arrays.array_like import Stack, Unreadable, is_complex
from bonsma_hpc.data.sources.source import LayoutError

Axes = tuple[str, ...]
"""A role for each axis. Without FRAMES the array is one recording; without IQ it is complex."""

FRAMES, SAMPLES, IQ, UNUSED = "frames", "samples", "iq", "1"
OUR_AXES = (FRAMES, SAMPLES, IQ)


def readings(array: Any) -> list[Axes]:
    """Every way in which the array could be I/Q samples. The first has frames before samples."""
    if not (is_complex(array) or array.dtype.kind in "iuf"):
        return []
    long = [axis for axis, size in enumerate(array.shape) if size != 1]
    roles = [SAMPLES] if is_complex(array) else [SAMPLES, IQ]
    if len(long) == len(roles) + 1:
        roles.insert(0, FRAMES)
    elif len(long) != len(roles):
        return []
    possible = []
    for order in itertools.permutations(roles):
        role_of = dict(zip(long, order, strict=True))
        axes = tuple(role_of.get(axis, UNUSED) for axis in range(len(array.shape)))
        if IQ not in axes or size_of(IQ, axes, array) == 2:
            possible.append(axes)
    if isinstance(array, Stack):  # A list holds frames, and not one sample of each.
        possible = [axes for axes in possible if axes[0] != SAMPLES or FRAMES not in axes]
    return sorted(possible, key=lambda axes: axes.index(SAMPLES) < _place(FRAMES, axes))


def _place(role: str, axes: Axes) -> int:
    return axes.index(role) if role in axes else -1


def size_of(role: str, axes: Axes, array: Any) -> int:
    return int(array.shape[axes.index(role)]) if role in axes else 1


def choose_axes(
    name: str,
    array: Any,
    given: str | None,
    *,
    counts: Collection[int] = (),
    frame_length: int | None = None,
    is_matlab: bool = False,
) -> Axes:
    """`counts` are the numbers of frames that the labels allow.

    Without labels, frames come before samples. The `frame_length` that is wanted never chooses
    another order: it only shows that the user must say.
    """
    if isinstance(array, Unreadable):
        raise array.refusal
    described = f"{name} has shape {array.shape}"
    if 0 in array.shape:
        raise LayoutError(f"{name} is empty, with shape {array.shape}. Give a file with frames.")
    if not (possible := readings(array)):
        raise LayoutError(
            f"{described} and holds {array.dtype}, which is not I/Q frames. Store them as real "
            "(frames, length, 2) or (frames, 2, length), or as complex (frames, length)."
        )
    if given:
        typed = ",".join(re.findall(r"\w+", given.lower()))
        if not (matching := [axes for axes in possible if _as_option(axes) == typed]):
            choices = " or ".join(map(_as_option, possible))
            raise LayoutError(f"{described}, so --axes must be {choices}, not {given}.")
        possible = matching
    if counts:
        fitting = [axes for axes in possible if size_of(FRAMES, axes, array) in counts]
        # With too few or too many labels, the caller can say so more clearly than we could.
        possible = fitting or possible[:1]
    lengths = [size_of(SAMPLES, axes, array) for axes in possible]
    if len(possible) == 1 or (possible[0] == OUR_AXES and lengths[0] > 2 and not is_matlab):
        return possible[0]
    # In MATLAB a frame is as often a column as a row.
    is_in_doubt = frame_length in lengths[1:] or (is_matlab and frame_length != lengths[0])
    if counts or is_in_doubt or lengths[0] <= 2:
        ways = (
            f"--axes {_as_option(axes)} for {size_of(FRAMES, axes, array):,} frames of {length:,} "
            "samples"
            for axes, length in zip(possible, lengths, strict=True)
        )
        raise LayoutError(
            f"{described}, which can be read in more than one way. Give {', or '.join(ways)}."
        )
    return possible[0]


def describe(name: str, array: Any, axes: Axes) -> str:
    kind = array.dtype if array.dtype.names is None else "complex"
    return f"Frames from {name}: {kind} {array.shape}, read as ({', '.join(axes)})"


def _as_option(axes: Axes) -> str:
    return ",".join(role for role in axes if role != UNUSED)
