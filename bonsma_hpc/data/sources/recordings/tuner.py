"""Takes one signal out of a wider recording."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.sources.recordings.sample_file import ReadSamples

# Together they give about 60 dB, reached within 1/256 of the sample rate.
_REACH, _KAISER_BETA = 466, 5.7
_TRANSITION = 1 / 256


class Band(NamedTuple):
    """In cycles a sample, from the centre of the recording."""

    lower: float = -0.5
    upper: float = 0.5

    @property
    def centre(self) -> float:
        return (self.lower + self.upper) / 2

    @property
    def is_recorded(self) -> bool:
        """Whether its middle is, give or take rounding."""
        return abs(self.centre) <= 0.5 + 1e-9


def stop_bands(own: Band, others: NDArray[np.float64]) -> bytes:
    """The edges of what to filter out: the recorded part of each band that is clear of `own`.

    They are bytes so that they are small, and can be a key to the filter.
    """
    lower, upper = others[np.argsort(others[:, 0])].T
    is_clear = np.maximum(own.lower - upper, lower - own.upper) >= _TRANSITION
    # The spectrum is a circle, so a filter at one edge also reaches the other.
    lower = np.maximum(lower, max(-0.5, min(own.upper, 0.5) - 1 + _TRANSITION))
    upper = np.minimum(upper, min(0.5, max(own.lower, -0.5) + 1 - _TRANSITION))
    if not (wanted := is_clear & (lower <= upper)).any():
        return b""
    lower = lower[wanted] - _TRANSITION / 2
    upper = np.maximum.accumulate(upper[wanted]) + _TRANSITION / 2
    apart = lower[1:] > upper[:-1]
    edges = np.stack([lower[np.append(True, apart)], upper[np.append(apart, True)]], axis=1)
    edges[-1, 1] = min(edges[-1, 1], edges[0, 0] + 1)
    return edges.tobytes()


def tune(
    read: ReadSamples, count: int, origin: int, span: range, centre: float, neighbours: bytes
) -> NDArray[Any]:
    """The samples of `span`, less `neighbours`, shifted by an oscillator that starts at `origin`.

    Once shifted, a neighbour lies at a frequency that gives away the recording, which a network
    would learn in place of the modulation. A filter around the signal itself would do worse: it
    would write the annotation's width, and so the class, into the noise.
    """
    reach = _REACH if neighbours else 0
    first, last = max(0, span.start - reach), min(count, span.stop + reach)
    samples: NDArray[Any] = read(first, last)
    with np.errstate(invalid="ignore"):
        if neighbours:
            from scipy.signal import oaconvolve  # Slow, and every trainer imports this package.

            margins = first - (span.start - reach), span.stop + reach - last
            padded = np.pad(samples.astype(complex), margins)
            samples = oaconvolve(padded, _band_stop(neighbours), "valid")
        if centre:
            times = np.arange(span.start, span.stop) - origin
            samples = samples * np.exp(-2j * np.pi * centre * times)
    return samples


@lru_cache(maxsize=256)
def _band_stop(edges: bytes) -> NDArray[np.complex128]:
    times = np.arange(-_REACH, _REACH + 1)
    taps = (times == 0).astype(complex)
    for band in map(Band._make, np.frombuffer(edges).reshape(-1, 2).tolist()):
        width = band.upper - band.lower
        taps -= width * np.sinc(width * times) * np.exp(2j * np.pi * band.centre * times)
    return np.asarray(taps * np.kaiser(len(times), _KAISER_BETA))
