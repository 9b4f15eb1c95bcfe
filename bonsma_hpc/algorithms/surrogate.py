"""The surrogate: it predicts a candidate's short score from those of networks like it."""

import math
import sys
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.networks.layers import Conv
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import SearchSettings

Traits = dict[str, float]

_REMEMBERED = 512
_LENGTH_SCALE, _NOISE = 10.0, 0.05
# Widths and a norm's weights count through the sizes, and initial weights never repeat.
_UNCOUNTED = ("filters", "units", "affine", "initial_weights")
# Each choice raises the bar by this much accuracy, within about this much of log size.
_CROWDING, _CROWDING_REACH = 0.03, 0.3
# So that a linear algebra library's last digits decide no tie, and a run replays anywhere.
_DECIMALS = 6


def traits_of(network: Network) -> Traits:
    """A place for a network of any space, near those with like layers and sizes."""
    allow_interruption()
    counts: Counter[str] = Counter()
    widths: list[int] = []
    for node, footprint in zip(network.nodes[:-1], network.footprints[1:], strict=False):
        role: str = node.layer.kind
        if isinstance(node.layer, Conv):
            role = role if widths else "stem"
            widths.append(footprint.shape.channels)
        for name, value in vars(node.layer).items():
            if name not in _UNCOUNTED:
                members = value if isinstance(value, tuple) else (value,)
                counts.update(f"{role} {name} {member}" for member in members)
    sizes = {
        "parameters": network.parameters,
        "macs": network.macs,
        "activations": network.activations,
        "narrowest": min(widths, default=1),
        "last": network.footprints[-2].shape.channels,
    }
    # Interned, since a study remembers the traits of a million networks.
    traits = {sys.intern(gene): math.sqrt(count) / 2 for gene, count in counts.items()}
    return traits | {name: math.log(size) for name, size in sizes.items()}


class Surrogate:
    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self._known: deque[tuple[Traits, float]] = deque(maxlen=_REMEMBERED)
        self._best_by_size: dict[int, float] = {}

    def learn(self, scores: Sequence[Scored]) -> None:
        self._known.extend((traits_of(s.network), s.accuracy) for s in scores[-_REMEMBERED:])
        for scored in scores:
            size = scored.size(self._settings.objective)
            self._best_by_size[size] = max(scored.accuracy, self._best_by_size.get(size, 0))

    def expect(self, networks: Sequence[Network]) -> NDArray[np.float64]:
        """Their accuracies, as the mean of a Gaussian process."""
        known, accuracies = zip(*self._known, strict=True)
        everyone = [*known, *map(traits_of, networks)]
        names = dict.fromkeys(name for traits in everyone for name in traits)
        places = np.array([[traits.get(name, 0) for name in names] for traits in everyone])
        likeness = np.exp(-cdist(places, places[: len(known)]) / _LENGTH_SCALE)
        among_known, to_known = np.split(likeness, [len(known)])
        mean = np.mean(accuracies)
        weights = np.linalg.solve(among_known + _NOISE * np.eye(len(known)), accuracies - mean)
        return np.asarray(mean + to_known @ weights)

    def choose(self, networks: Sequence[Network], count: int) -> list[int]:
        """The places of those expected to beat the Pareto front by most, spread over the sizes."""
        expected = self.expect(networks)
        sizes = np.array([Scored(n, 0).size(self._settings.objective) for n in networks])
        leads = expected - self._bars(sizes)
        chosen = []
        for _ in range(count):
            chosen.append(best := int(np.argmax(leads.round(_DECIMALS))))
            leads -= _CROWDING * np.exp(-((np.log(sizes / sizes[best]) / _CROWDING_REACH) ** 2))
            leads[best] = -np.inf
        return sorted(chosen)

    def _bars(self, sizes: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each size, the best score of a network that is no larger, or else the floor."""
        known_sizes, accuracies = zip(*sorted(self._best_by_size.items()), strict=True)
        bars = np.maximum.accumulate([self._settings.race_floor * max(accuracies), *accuracies])
        return bars[np.searchsorted(known_sizes, sizes, side="right")]
