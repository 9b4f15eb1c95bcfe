"""An order for data that may not fit in memory, which needs only a window of it at a time.

Its sizes are constants, since a result must not depend on the memory at hand.
"""

import math

import numpy as np
from numpy.typing import NDArray

_BYTES_PER_SAMPLE = 8
# A quarter of the default job's memory, most of which goes to its trainers.
LARGE_BYTES = 1 << 32
_WINDOW_BYTES = 1 << 28
# Over three for each class and SNR of RadioML 2018.
_STRETCHES_PER_WINDOW = 2048


def window_frames(frames: int, frame_length: int) -> int:
    """0 for data that is small enough to be shuffled whole."""
    frame_bytes = frame_length * _BYTES_PER_SAMPLE
    if frames * frame_bytes <= LARGE_BYTES:
        return 0
    return max(_WINDOW_BYTES // frame_bytes, _STRETCHES_PER_WINDOW)


def stretch_frames(window: int) -> int:
    """How many neighbouring frames are read together."""
    return math.ceil(window / _STRETCHES_PER_WINDOW)


def shuffled_in_windows(
    places: NDArray[np.intp], window: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Deals out stretches of neighbouring places to windows, and shuffles within each window.

    Each round of dealing gives every window one of the next few stretches. So a window samples
    all parts of the file evenly, and is fair to classes and SNRs even if the file is sorted.
    """
    # A place that is given many times goes into many windows, each copy in a stretch of its own.
    counts = np.bincount(places)
    copies = np.arange(len(places)) - np.repeat(np.cumsum(counts) - counts, counts)
    by_copy = np.argsort(copies, kind="stable")
    places, copies = np.repeat(np.arange(len(counts)), counts)[by_copy], copies[by_copy]
    size = stretch_frames(window)
    stretches = np.r_[0, np.cumsum((np.diff(places // size) != 0) | (np.diff(copies) != 0))]

    count = int(stretches[-1]) + 1
    windows = np.arange(math.ceil(count * size / window))
    rounds = np.tile(windows, (math.ceil(count / len(windows)), 1))
    dealt = rng.permuted(rounds, axis=1).ravel().astype(np.min_scalar_type(len(windows)))
    shuffled = rng.permutation(len(places))
    return places[shuffled[np.argsort(dealt[stretches[shuffled]], kind="stable")]]
