"""When two sample rates count as one."""

import math

# Recorders state what their clocks made of the rate that was asked for.
TOLERANCE = 1e-4


def same_rate(a: float | None, b: float | None) -> bool:
    """A rate that is not known equals only another that is not known."""
    if a is None or b is None:
        return a is b
    return math.isclose(a, b, rel_tol=TOLERANCE)
