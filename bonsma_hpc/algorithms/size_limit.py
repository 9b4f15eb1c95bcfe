"""Keeps every network that is trained under the size caps, and to the parts that are allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from numpy.random import Generator

from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Genome, Space


@dataclass(frozen=True)
class SizeLimit(Generic[Genome]):
    space: Space[Genome]
    settings: SearchSettings

    def admits(self, genome: Genome) -> bool:
        allow_interruption()
        network, banned = self.space.network(genome), self.space.banned
        return self.settings.admits(network) and not (banned and banned & network.parts)

    def draw(self, rng: Generator) -> Genome:
        """Algorithm 1's loop. The paper admits an oversized network in the end; we shrink it."""
        for _ in range(self.settings.trials + 1):
            if self.admits(genome := self.space.draw(rng)):
                return genome
        while (smaller := self.space.shrink(genome)) is not None:
            if self.admits(genome := smaller):
                return genome
        network = self.space.network(genome)
        if used := ", ".join(sorted(self.space.banned & network.parts)):
            raise BadInput(
                f"No network fits: the last of {self.settings.trials} draws from the space used "
                f"{used}. Allow that in space.activations, space.views or space.layers, or raise "
                "search.trials."
            )
        if not network.is_within_limits:
            raise BadInput(
                "No network fits: even the smallest that a search can start from on this data is "
                "past the limits in docs/networks.md. Use shorter frames, or another space."
            )
        if objection := self.settings.target_objection(network):
            raise BadInput(
                "No network fits: the smallest that a search can start from on this data "
                f"{objection}. Raise the budget, or use shorter frames or another space."
            )
        raise BadInput(
            "No network fits: the smallest that a search can start from on this data has "
            f"{network.parameters} parameters, {network.macs} MACs and "
            f"{-(-network.activations // network.frame_length)} activations a sample. "
            "Raise --max-parameters, --max-macs or search.max_activations."
        )

    def mutate(self, genome: Genome, rng: Generator) -> Genome:
        """A mutant that fits, or `genome` itself if the trials find none."""
        mutants = (self.space.mutate(genome, rng) for _ in range(self.settings.trials))
        return next(filter(self.admits, mutants), genome)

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
