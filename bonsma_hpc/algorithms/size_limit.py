"""Keeps every network that is trained under the size caps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from numpy.random import Generator

from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome, Space


@dataclass(frozen=True)
class SizeLimit(Generic[Genome]):
    space: Space[Genome]
    settings: SearchSettings

    def admits(self, genome: Genome) -> bool:
        return self.settings.admits(self.space.network(genome))

    def first_admitted(self, draw: Callable[[], Genome]) -> Genome | None:
        attempts = (draw() for _ in range(self.settings.trials))
        return next(filter(self.admits, attempts), None)

    def draw(self, rng: Generator) -> Genome:
        """Algorithm 1's loop. The paper admits an oversized network in the end; we shrink it."""
        genome = self.first_admitted(lambda: self.space.draw(rng)) or self.space.draw(rng)
        while not self.admits(genome):
            smaller = self.space.shrink(genome)
            if smaller is None:
                network = self.space.network(genome)
                raise BadInput(
                    "No network fits: the smallest that a search can start from on this data has "
                    f"{network.parameters} parameters, {network.macs} MACs and "
                    f"{-(-network.activations // network.frame_length)} activations a sample. "
                    "Raise --max-parameters, --max-macs or search.max_activations."
                )
            genome = smaller
        return genome

    def mutate(self, genome: Genome, rng: Generator) -> Genome:
        """A mutant that fits, or `genome` itself if the trials find none."""
        return self.first_admitted(lambda: self.space.mutate(genome, rng)) or genome

    def mate(
        self,
        parents: tuple[Genome, Genome],
        rng: Generator,
        crossing: bool = True,
        mutating: Sequence[bool] = (False, False),
    ) -> tuple[Genome, Genome]:
        """Two children. One that does not fit is redrawn, and in the end replaced by its parent."""
        children: dict[int, Genome] = {}
        swap = self.settings.swap_probability
        for _ in range(self.settings.trials):
            pair = self.space.cross(*parents, swap, rng) if crossing else parents
            for side, genome in enumerate(pair):
                child = self.space.mutate(genome, rng) if mutating[side] else genome
                if side not in children and self.admits(child):
                    children[side] = child
            if len(children) == len(parents):
                break
        return children.get(0, parents[0]), children.get(1, parents[1])
