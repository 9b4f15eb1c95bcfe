"""The measure of a search, the arms that are compared by it, and the table of their leads."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from benchmarks.common import print_table
from benchmarks.quality.optuna_search import nsga2, tpe
from benchmarks.quality.search_rivals import SIZES, halved, random_search

OURS = "ours"
SHARES = {"ours, a quarter of the work": 0.25, "ours, half the work": 0.5}
WORK = 7e12
"""About that of the default search."""

_HALVING = {"training": {"steps": 1600}}
ARMS = {
    OURS: {},
    "ours, no surrogate": {"search": {"screening": 1}},
    "ours, no lag": {"search": {"lag": 0}},
    "ours, halving": {"search": {"racing": True}} | _HALVING,
    "random": {"algorithm": random_search},
    "random, halving": {"algorithm": halved(random_search)},
    "nsga2": {"algorithm": nsga2},
    "nsga2, halving": {"algorithm": halved(nsga2)},
    "tpe": {"algorithm": tpe},
}


def print_leads(found: Mapping[str, Sequence[Sequence[float]]]) -> None:
    """For each arm, seed and size: an accuracy. An arm may lack the last seeds."""
    points = {arm: 100 * np.array(accuracies) for arm, accuracies in found.items()}
    measures = {arm: accuracies.mean(axis=1) for arm, accuracies in points.items()}
    ours = [arm for arm in (OURS, *SHARES) if arm in found]

    def lead(one: str, other: str) -> str:
        leads = [a - b for a, b in zip(measures[one], measures[other], strict=False)]
        if other in (one, *SHARES) or len(leads) < 2:
            return ""
        low, high = stats.ttest_1samp(leads, 0).confidence_interval()
        return f"{np.mean(leads):+.2f} ({low:+.2f} to {high:+.2f})"

    header = ["Search", "Seeds", *(f"Within {size:,}" for size in SIZES), "Mean"]
    rows = [
        [arm, len(each), *(f"{a:.2f}" for a in (*each.mean(axis=0), each.mean()))]
        + [lead(one, arm) for one in ours]
        for arm, each in points.items()
    ]
    print_table(header + [f"Lead of {arm}" for arm in ours], rows)
    print("In points. A lead is paired by seed, with Student's interval at 95%.")
