"""A search space of your own: plain stacks of strided convolutions.

python examples/plugins/own_space.py RUN DATA
"""

import sys

from numpy.random import Generator

import bonsma_hpc as bonsma
from bonsma_hpc.networks.layers import Conv, GlobalPool

Widths = tuple[int, ...]
"""The genome: how many filters each convolution has."""

FILTERS = (2, 4, 8, 16)
MOST_LAYERS = 4


class ConvStacks(bonsma.Space[Widths]):
    def draw(self, rng: Generator) -> Widths:
        return tuple(rng.choice(FILTERS, rng.integers(1, MOST_LAYERS + 1)).tolist())

    def mutate(self, genome: Widths, rng: Generator) -> Widths:
        """Replace one layer by none, one or two others."""
        while True:
            at, new = rng.integers(len(genome)), rng.choice(FILTERS, rng.integers(3)).tolist()
            mutant = (*genome[:at], *new, *genome[at + 1 :])
            if mutant != genome and 1 <= len(mutant) <= MOST_LAYERS:
                return mutant

    def network(self, genome: Widths) -> bonsma.Network:
        builder = bonsma.NetworkBuilder(self.frame_length)
        for filters in genome:
            builder.add(Conv(filters, kernel=5, activation="relu", stride=2))
        builder.add(GlobalPool("moments"))
        return builder.finish(self.classes)


if __name__ == "__main__":
    brief = {"population": 4, "generations": 1, "steps": 100, "final_steps": 300}
    run = bonsma.search(sys.argv[1], sys.argv[2], space=ConvStacks, **brief)
    print(*run.front, sep="\n")
