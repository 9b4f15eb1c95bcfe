"""The three stopping rules of Algorithm 3."""

from collections.abc import Sequence

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.sharing import distances
from bonsma_hpc.settings.schema import SearchSettings

LAST_GENERATION = "the last generation was reached"


def hausdorff_distance(
    ours: Sequence[Scored], theirs: Sequence[Scored], settings: SearchSettings
) -> float:
    """Equation 9 with p = 1, on the scaled axes of Equation 8."""
    between = distances(ours, theirs, settings)
    return float(max(between.min(axis=1).mean(), between.min(axis=0).mean()))


def stop_reason(
    population: Sequence[Scored], moves: Sequence[float], settings: SearchSettings
) -> str | None:
    """`moves` has the Hausdorff distance that each generation so far has moved the population."""
    on_target = any(
        scored.accuracy >= settings.target_accuracy
        and scored.parameters <= settings.target_parameters
        for scored in population
    )
    if moves and settings.stop_at_target and on_target:
        return "a network reached the target accuracy and size"
    recent = moves[-settings.convergence_generations :]
    if len(recent) == settings.convergence_generations and (
        max(recent) <= settings.convergence_threshold
    ):
        return f"the population has not moved for {len(recent)} generations"
    if len(moves) >= settings.generations:
        return LAST_GENERATION
    return None
