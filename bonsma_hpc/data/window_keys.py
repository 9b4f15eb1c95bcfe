"""A *key* is a hash of a few successive samples, which normalising a frame leaves alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.sources.source import Frames

Keys = NDArray[np.uint64]
Samples = NDArray[np.complex64]

MIXER = np.uint64(0x9E3779B97F4A7C15)
SAMPLES_IN_CACHE = 1 << 15
# Fine enough to see noise, and so coarse that rounding seldom changes a key. Neither is a round
# number, because ratios of integer samples are.
_STEPS_PER_UNIT, _FIRST_STEP, _LAST_STEP = 90.51, 0.3719, 2**20


def _bits(run: Samples) -> Keys:
    return (run + np.complex64(0)).view(np.uint64)  # The sum turns -0 into 0.


def _ratios(run: Samples) -> Keys:
    """Of successive steps from sample to sample, which ignore gain, phase and DC."""
    # Complex arithmetic would round by processor and by position.
    i, q = np.diff(run.real), np.diff(run.imag)
    levels = np.empty((len(i) - 1, 2), np.int32)
    with np.errstate(all="ignore"):
        scale = _STEPS_PER_UNIT / (i * i + q * q)[:-1]
        parts = i[1:] * i[:-1] + q[1:] * q[:-1], q[1:] * i[:-1] - i[1:] * q[:-1]
        for at, part in enumerate(parts):
            # fmin also replaces NaN, whose conversion to an integer differs between processors.
            levels[:, at] = np.fmin(np.abs(part * scale + _FIRST_STEP), _LAST_STEP)
    return levels.view(np.uint64)[:, 0]


def _rises(run: Samples) -> Keys:
    """Whether I and Q go up, which ignores a gain for each, and most rounding."""
    values = run.view(np.float32)
    return (values[2:] > values[:-2]).view(np.uint16).astype(np.uint64)


class Kind(NamedTuple):
    window: int
    """The samples in a key."""
    symbols: Callable[[Samples], Keys]
    sure_overlap: float
    """In a shorter overlap, the keys of its two ends may both agree by chance."""

    def keys(self, samples: Samples) -> Keys:
        """(n, positions): a key for each window of each row."""
        # All rows as one run, which is faster. Keys that span two rows are dropped at the end.
        keys = self.symbols(np.concatenate([samples.ravel(), np.zeros(self.window - 1, "c8")]))
        covered = 1
        while reach := min(covered, len(keys) - samples.size):
            keys = keys[:-reach] * np.uint64(pow(int(MIXER), 2 * covered, 2**64)) + keys[reach:]
            covered += reach
        return (keys * MIXER).reshape(samples.shape)[:, : samples.shape[1] - self.window + 1]


SHORT = Kind(8, _ratios, 12)
SINGLE = Kind(1, _bits, 2)
"""For overlaps that are too short for SHORT."""
LONG = Kind(32, _ratios, 48)
"""For signals that repeat short windows by chance, as noiseless ones do."""
COARSE = Kind(24, _rises, np.inf)
KINDS = SINGLE, SHORT, LONG, COARSE


def as_complex(block: Frames) -> Samples:
    return block.view(np.complex64)[..., 0]


def end_keys(block: Frames) -> Keys:
    """(n, kinds, 2): the keys of each frame's first and last samples. 0 where it is too short."""
    samples, keys = as_complex(block), np.zeros((len(block), len(KINDS), 2), np.uint64)
    for place, kind in enumerate(KINDS):
        if kind.window < samples.shape[1]:
            at_once = SAMPLES_IN_CACHE // kind.window
            for rows in (slice(at, at + at_once) for at in range(0, len(block), at_once)):
                keys[rows, place, 0] = kind.keys(samples[rows, : kind.window])[:, 0]
                keys[rows, place, 1] = kind.keys(samples[rows, -kind.window :])[:, 0]
    return keys
