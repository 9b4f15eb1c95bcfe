"""Estimates the time that a search has left, from what its generations have taken."""

from bonsma_hpc.settings.schema import Settings

# A generation costs about this many initial populations. Halving's first has two batches.
_LOCAL_SEARCH_GUESS, _HALVING_GUESS = 2.5, 0.5


class TimeLeft:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.search
        has_local_search = settings.algorithm == "bonsma" and settings.search.local_search_mutants
        guess = _LOCAL_SEARCH_GUESS if has_local_search else 1.0
        self._guess = _HALVING_GUESS if settings.search.racing else guess
        self._generation_seconds = [0.0]

    def add_batch(self, seconds: float) -> None:
        self._generation_seconds[-1] += seconds

    def end_generation(self) -> None:
        self._generation_seconds.append(0.0)

    def seconds(self, in_hand: float, work: int) -> float | None:
        """If the search runs to its last generation, or to the end of its work."""
        settings = self._settings
        *complete, current = self._generation_seconds
        if not complete:
            return None
        later = complete[1:][-3:] or [self._guess * complete[0]]
        typical = sum(later) / len(later)
        generations_after_this = max(0, settings.generations - len(complete))
        left = max(in_hand, typical - current) + typical * generations_after_this
        if settings.max_work and work:
            return min(left, sum(self._generation_seconds) * (settings.max_work / work - 1))
        return left
