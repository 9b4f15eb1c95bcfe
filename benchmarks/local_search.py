"""Whether local search stops paying: how often its mutants, and children, reach a run's front."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from lab import RecordedRun, print_table

from bonsma_hpc.algorithms.dominance import pareto_front
from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.rehearsal import rehearse
from bonsma_hpc.algorithms.successive_halving import HalvingBonsma

GENERATIONS_A_ROW = 4


class CountingChildren(HalvingBonsma[Any]):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.children: dict[int, int] = {}

    def conceive(self, population: Any, dominators: Any, wanted: int, generation: int) -> Any:
        self.children[generation] = wanted
        return super().conceive(population, dominators, wanted, generation)

    def _screened(self, pool: Any) -> Any:
        """Children are the last of the pool, and the screen keeps its order."""
        field = super()._screened(pool)
        if self.children:
            born = pool[-self.children[generation := max(self.children)] :]
            self.children[generation] = sum(candidate in born for candidate in field)
        return field


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("run", type=Path, help="a finished search of the preset fast")
    run = RecordedRun(options.parse_args().run)
    settings = run.settings
    space = space_for(settings, run.facts.frame_length, len(run.facts.classes))
    search = CountingChildren(space, settings.search, settings.seed)
    # Two batches of newcomers come before the first generation's.
    batches = rehearse(search.run(), run.score).batches
    tried: Counter[tuple[int, str]] = Counter()
    reached: Counter[tuple[int, str]] = Counter()
    for generation, children in search.children.items():
        field = [scored.network for scored in batches[generation + 1] if scored.short]
        so_far = (scored for batch in batches[: generation + 3] for scored in batch)
        front = [scored.network for scored in pareto_front(so_far, settings.search.objective)]
        first = generation - (generation - 1) % GENERATIONS_A_ROW
        for place, network in enumerate(field):
            cell = first, "mutants" if place < len(field) - children else "children"
            tried[cell] += 1
            reached[cell] += network in front
    rows = [
        [
            f"{first} to {min(first + GENERATIONS_A_ROW - 1, max(search.children))}",
            *(f"{reached[first, k]} of {tried[first, k]}" for k in ("mutants", "children")),
        ]
        for first in sorted({first for first, _ in tried})
    ]
    print_table(["Generations", "Mutants", "Children"], rows)


if __name__ == "__main__":
    main()
