"""The symbol alphabets of the linear modulations, each scaled to unit mean power."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]

# DVB-S2 and DVB-S2X: the points on each ring, and the rings' radii.
APSK_RINGS = {
    16: ((4, 12), (1, 3.15)),
    32: ((4, 12, 16), (1, 2.84, 5.27)),
    64: ((16,) * 4, (1, 1.88, 2.72, 3.95)),
    128: ((16,) * 5 + (48,), (1, 1.715, 2.118, 2.681, 2.75, 3.819)),
    256: ((32,) * 8, (1, 1.791, 2.405, 2.98, 3.569, 4.235, 5.078, 6.536)),
}
# 128APSK's points are unevenly spaced. These are the first quadrant's, ring by ring.
APSK_128_DEGREES = (
    (11.86, 33.11, 56.89, 78.11),
    (8.64, 36.32, 53.68, 81.36),
    (14.79, 30.18, 59.75, 75.21),
    (15.25, 29.79, 60.21, 74.79),
    (4.75, 40.21, 49.75, 85.25),
    (3.96, 11.79, 18.86, 26.14, 33.18, 41.04, 49.0, 56.79, 63.89, 71.18, 78.21, 86.0),
)


def psk(order: int, phase: float = 0.0) -> Points:
    """`order` points on the unit circle, the first at `phase` radians."""
    return np.asarray(np.exp(1j * (phase + 2 * np.pi * np.arange(order) / order)))


def pam(order: int) -> Points:
    """`order` evenly spaced points on the real axis."""
    return _unit_power(_odd_levels(order).astype(np.complex128))


def qam(order: int) -> Points:
    """A square grid (16, 64, 256), or a cross: a larger grid without its corners (32, 128)."""
    is_square = math.isqrt(order) ** 2 == order
    side = math.isqrt(order if is_square else order * 9 // 8)
    levels = _odd_levels(side)
    points = (levels[:, None] + 1j * levels).ravel()
    if not is_square:
        points = points[np.minimum(abs(points.real), abs(points.imag)) < 2 * side / 3]
    return _unit_power(points)


def apsk(order: int) -> Points:
    """Concentric rings, as in DVB-S2 (16, 32) and DVB-S2X (64, 128, 256)."""
    sizes, radii = APSK_RINGS[order]
    if order == 128:
        rings = [_mirrored(degrees) for degrees in APSK_128_DEGREES]
    else:
        rings = [psk(size, phase=np.pi / size) for size in sizes]
    if order == 32:
        rings[-1] = psk(sizes[-1])
    return _unit_power(np.concatenate([r * ring for r, ring in zip(radii, rings, strict=True)]))


def _mirrored(degrees: Sequence[float]) -> Points:
    quadrant = np.exp(1j * np.radians(degrees))
    return np.concatenate([quadrant, -quadrant, quadrant.conj(), -quadrant.conj()])


def _odd_levels(count: int) -> NDArray[np.float64]:
    return np.arange(1 - count, count, 2, dtype=np.float64)


def _unit_power(points: Points) -> Points:
    return points / float(np.sqrt(np.mean(np.abs(points) ** 2)))


ALPHABETS: dict[str, Points] = {
    "BPSK": psk(2),
    "QPSK": psk(4, np.pi / 4),
    "8PSK": psk(8),
    "PAM4": pam(4),
    **{f"{order}QAM": qam(order) for order in (16, 32, 64, 128, 256)},
    **{f"{order}APSK": apsk(order) for order in APSK_RINGS},
}
