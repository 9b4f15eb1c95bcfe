"""Pareto dominance over error and size."""

import math
from collections.abc import Iterable, Sequence

import moocore
import numpy as np

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.settings.schema import FinalSettings, Objective, SearchSettings

# The hypervolume's reference point is an error of 1 at this log10 of size.
_REFERENCE_LOG_SIZE = {"parameters": 6, "macs": 9}


def dominator_counts(group: Sequence[Scored], objective: Objective) -> list[int]:
    """How many of the group dominate each member. A diverged network loses to all others."""
    points = np.array(
        [(np.inf,) * 2 if s.diverged else (s.error, s.size(objective)) for s in group]
    )
    no_worse = (points[:, None] <= points[None, :]).all(axis=2)
    return [int(count) for count in (no_worse & ~no_worse.T).sum(axis=0)]


def pareto_front(group: Iterable[Scored], objective: Objective) -> list[Scored]:
    """The non-dominated among those trained at full budget, smallest first; of ties, the first."""
    trained = [scored for scored in group if not (scored.diverged or scored.short)]
    if not trained:
        return []
    kept = moocore.is_nondominated([(scored.error, scored.size(objective)) for scored in trained])
    front = (scored for scored, keep in zip(trained, kept, strict=True) if keep)
    return sorted(front, key=lambda scored: scored.size(objective))


def hypervolume(front: Sequence[Scored], objective: Objective) -> float:
    points = [(scored.error, math.log10(scored.size(objective))) for scored in front]
    reference = 1, _REFERENCE_LOG_SIZE[objective]
    return float(moocore.hypervolume(points, ref=reference)) if points else 0.0


def finalists(
    front: Sequence[Scored], final: FinalSettings, search: SearchSettings
) -> list[Scored]:
    """The most accurate, the best within each wanted size, then useful ones far apart in size."""
    objective = search.objective

    def gap(scored: Scored) -> float:
        return min(abs(math.log(scored.size(objective) / c.size(objective))) for c in chosen)

    limits = [math.inf, *np.atleast_1d(final.wanted_parameters)]
    fitting = ([at for at, s in enumerate(front) if s.parameters <= limit] for limit in limits)
    wanted = dict.fromkeys(places[-1] for places in fitting if places)
    chosen = [front[at] for at in wanted][: final.networks]
    floor = search.useful_share * max((scored.accuracy for scored in front), default=0)
    left = [scored for scored in front if scored not in chosen and scored.accuracy >= floor]
    while left and len(chosen) < final.networks:
        chosen.append(max(left, key=gap))
        left.remove(chosen[-1])
    return chosen
