"""How far an accuracy measured on some frames may lie from the true one."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def accuracy_interval(accuracy: float, frames: float) -> tuple[float, float]:
    """Wilson's 95% interval. `frames` are independent ones, so their number need not be whole."""
    centre = accuracy + _Z**2 / (2 * frames)
    reach = _Z * math.sqrt(accuracy * (1 - accuracy) / frames + (_Z / (2 * frames)) ** 2)
    scale = 1 + _Z**2 / frames
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)
