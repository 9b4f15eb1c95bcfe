"""NSGA-Net: NSGA-II on error and size."""

from collections.abc import Sequence

import moocore
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bonsma_hpc.algorithms.evolution import GeneticAlgorithm, Judge, lowest
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.sharing import scaled_size
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.nsga_net import BITS
from bonsma_hpc.spaces.space import Genome


class NsgaNet(GeneticAlgorithm[Genome]):
    # The share of children that change if every bit flips with probability 1 / BITS.
    mutation_probability = 1 - (1 - 1 / BITS) ** BITS

    def _judge(self, group: Sequence[Scored]) -> Judge:
        return lowest(standings(group, self._settings))

    def _survivors(self, everyone: Sequence[Scored], rng: Generator) -> list[int]:
        standing = standings(everyone, self._settings)
        ranked = sorted(range(len(everyone)), key=lambda at: standing[at])
        return ranked[: self._settings.population]


def standings(group: Sequence[Scored], settings: SearchSettings) -> list[tuple[int, float]]:
    """A sort key for each, best first: the front that it is on, then how crowded it is there."""
    points = np.array([(scored.error, scaled_size(scored, settings)) for scored in group])
    points[[scored.diverged for scored in group]] = points.max(axis=0) + 1
    fronts = moocore.pareto_rank(points)
    room = np.zeros(len(group))
    for front in np.unique(fronts):
        room[fronts == front] = crowding_distances(points[fronts == front])
    return list(zip(fronts.tolist(), (-room).tolist(), strict=True))


def crowding_distances(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The gaps between each point's neighbours, as shares of the front's extent, summed."""
    distances = np.zeros(len(points))
    for values in points.T:
        order = np.argsort(values, kind="stable")
        distances[order[1:-1]] += (values[order[2:]] - values[order[:-2]]) / (np.ptp(values) or 1)
        distances[order[[0, -1]]] = np.inf
    return distances
