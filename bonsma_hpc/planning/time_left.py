"""Estimates the time that a search has left, from what its generations have taken."""

from bonsma_hpc.settings.schema import Settings

# A generation costs about this many initial populations. Halving's first has two batches.
_LOCAL_SEARCH_GUESS, _HALVING_GUESS = 2.5, 0.5


def search_seconds_left(
    settings: Settings, generation_seconds: list[float], in_hand: float, work: int
) -> float | None:
    """If it runs to its last generation, or to the end of its work."""
    search = settings.search
    *complete, current = generation_seconds  # The last is still under way.
    if not complete:
        return None
    is_papers = settings.algorithm == "bonsma" and not search.is_screened
    has_local_search = is_papers and search.local_search_mutants
    guess = _HALVING_GUESS if search.racing else _LOCAL_SEARCH_GUESS if has_local_search else 1.0
    later = complete[1:][-3:] or [guess * complete[0]]
    typical = sum(later) / len(later)
    generations_after_this = max(0, search.generations - len(complete))
    left = max(in_hand, typical - current) + typical * generations_after_this
    if search.max_work and work:
        return min(left, sum(generation_seconds) * (search.max_work / work - 1))
    return left
