"""Tells whether a receiver's converter was driven past its range."""

import numpy as np

from bonsma_hpc.data.sources.recordings.sample_file import Samples

_LEAST_SHARE = 0.001
# Converters of 12 and 14 bits are stored in 16 as they are.
_FULL_SCALES = {2: (1, 1 / 4, 1 / 16)}


class ClippingMeter:
    """Clipped values pile up at the largest one, which is at full scale."""

    def __init__(self, component: str) -> None:
        kind = np.dtype(component)
        self._full_scales = _FULL_SCALES.get(kind.itemsize, (1,))
        # Integers reach one step further below zero than above it.
        self._step = 0 if kind.kind == "f" else 2.0 ** (1 - 8 * kind.itemsize)
        self.is_clipped = False

    def add(self, samples: Samples) -> None:
        values = samples.view(np.float32)
        if self.is_clipped or not len(values):
            return
        peak = float(max(values.max(), -values.min()))
        if any(0.99 * scale <= peak <= 1.01 * scale for scale in self._full_scales):
            sizes = abs(values)
            piled = int(np.count_nonzero(sizes >= peak - self._step))
            # Noiseless symbols of ±1 have no values just below the peak.
            is_approached = np.count_nonzero(sizes >= 0.9 * peak) > piled
            self.is_clipped = bool(piled > max(_LEAST_SHARE * len(values), 4) and is_approached)
