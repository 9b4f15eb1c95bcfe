"""Elimination by fitness sharing (Equations 7 and 8)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.settings.schema import SearchSettings


def distances(
    ours: Sequence[Scored], theirs: Sequence[Scored], settings: SearchSettings
) -> NDArray[np.float64]:
    """Equation 8 for every pair, as a (len(ours), len(theirs)) matrix."""
    here, there = (
        np.array([(scored.accuracy, scaled_size(scored, settings)) for scored in group])
        for group in (ours, theirs)
    )
    return np.asarray(np.linalg.norm(here[:, None] - there[None, :], axis=2))


def scaled_size(scored: Scored, settings: SearchSettings) -> float:
    size = scored.size(settings.objective)
    if settings.size_scale == "log":
        return math.log10(size)
    if settings.objective == "macs":
        return size / (settings.max_macs or settings.max_parameters * scored.network.frame_length)
    return size / settings.max_parameters


def sharing(distance: NDArray[np.float64], radius: float, exponent: float) -> NDArray[np.float64]:
    """The term that Equation 7 sums: 1 for a twin, falling to 0 at `radius`."""
    return np.asarray(1 - np.minimum(distance / radius, 1) ** exponent)


def survivors(
    group: Sequence[Scored], settings: SearchSettings, tiers: Sequence[int] | None = None
) -> list[int]:
    """Indices of the next population, picked one at a time by error times crowding.

    As printed, Equation 7 multiplies accuracy by the niche count, which would reward crowding.
    With `tiers`, a member is picked only once all those of lower tiers have been.
    Without sharing, as in the paper's ablation, the most accurate survive whatever their tier.
    """
    if not settings.sharing:
        ranks = [(s.diverged, s.error, s.size(settings.objective)) for s in group]
        return sorted(range(len(group)), key=lambda at: ranks[at])[: settings.population]
    overlap = sharing(
        distances(group, group, settings),
        settings.sharing_radius,
        settings.sharing_exponent,
    )
    crowding = np.ones(len(group))
    errors, diverged = np.array([s.error for s in group]), np.array([s.diverged for s in group])
    sizes = np.array([s.size(settings.objective) for s in group])
    levels, is_picked = np.array(tiers or [0] * len(group)), np.zeros(len(group), bool)
    picked: list[int] = []
    for _ in range(min(len(group), settings.population)):
        # The last key counts most, and of equals the first is taken.
        best = int(np.lexsort((sizes, errors * crowding, levels, diverged, is_picked))[0])
        is_picked[best] = True
        picked.append(best)
        crowding += overlap[best]
    return picked
