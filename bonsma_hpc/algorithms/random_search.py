"""The control: every generation is a batch of fresh draws."""

from collections.abc import Sequence

from numpy.random import Generator

from bonsma_hpc.algorithms.evolution import Evolution, Member
from bonsma_hpc.algorithms.protocol import Asking, Scored
from bonsma_hpc.algorithms.sharing import survivors
from bonsma_hpc.spaces.space import Genome


class RandomSearch(Evolution[Genome]):
    def _offspring(
        self, population: Sequence[Member[Genome]], generation: int
    ) -> Asking[list[Member[Genome]]]:
        return self._train(self._newcomers(self._brood, generation))

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        """They guide nothing. They are picked as BO-NSMA's are, so that the curves compare."""
        return survivors(everyone, self._settings)
