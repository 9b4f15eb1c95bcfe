"""The surrogate: it predicts scores from those of like networks, and chooses what to train."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.algorithms.pareto import dominator_counts
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.traits import Traits, as_rows, traits_of
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import SearchSettings

Values = NDArray[np.float64]

_REMEMBERED = 512
_LENGTH_SCALE, _NOISE, _JITTER = 4.3, 0.02, 1e-6
_OUTCOMES = 96
_STEP_DOWN = 0.85
# Above 1, since a cheap network also gets more steps in its final training.
_COST_EXPONENT = 2
# So that a linear algebra library's last digits decide no tie, and a run replays anywhere.
_DECIMALS = 9


class Surrogate:
    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self._known: list[tuple[Scored, Traits]] = []

    def learn(self, scores: Sequence[Scored]) -> None:
        """When its memory is full, the oldest that are not on the Pareto front give way."""
        known = self._known + [(scored, traits_of(scored.network)) for scored in scores]
        if len(known) > _REMEMBERED:
            dominators = dominator_counts([s for s, _ in known], self._settings.objective)
            kept = sorted(range(len(known)), key=lambda at: not dominators[at])[-_REMEMBERED:]
            known = [known[at] for at in sorted(kept)]
        self._known = known

    def foresee(self, networks: Sequence[Network], rng: Generator) -> tuple[Values, Values]:
        """The known networks' accuracies less their luck, and a row of outcomes for each of these.

        A column of outcomes is one draw from a Gaussian process, so like networks fare alike in it.
        """
        accuracies = np.array([scored.accuracy for scored, _ in self._known])
        # On this scale, how badly the failures fail matters little.
        ceiling = 2 * accuracies.max() - np.median(accuracies) + 0.001
        gaps = np.log(ceiling - accuracies)
        rows = as_rows([*(traits for _, traits in self._known), *map(traits_of, networks)])
        known, new = np.split(rows, [len(gaps)])
        root = cholesky(_likeness(known, known) + _NOISE * np.eye(len(known)), lower=True)
        surprises = solve_triangular(root, gaps - gaps.mean(), lower=True)
        smoothed = gaps - _NOISE * solve_triangular(root.T, surprises)
        explained = solve_triangular(root, _likeness(known, new), lower=True)
        doubt = _likeness(new, new) - explained.T @ explained + _JITTER * np.eye(len(new))
        luck = cholesky(doubt, lower=True) @ rng.standard_normal((len(new), _OUTCOMES))
        expected = gaps.mean() + explained.T @ surprises
        outcomes = expected[:, None] + np.sqrt(np.mean(surprises**2)) * luck
        return ceiling - np.exp(smoothed), ceiling - np.exp(outcomes)

    def choose(
        self, networks: Sequence[Network], count: int, in_hand: Sequence[Network], rng: Generator
    ) -> list[int]:
        """The places of those expected to add most to the best accuracies, for their work.

        Each must add to what is known, to the trials `in_hand`, and to those chosen before it.
        """
        objective, everyone = self._settings.objective, [*networks, *in_hand[-_REMEMBERED:]]
        accuracies, outcomes = self.foresee(everyone, rng)
        known_sizes = np.array([scored.size(objective) for scored, _ in self._known])
        sizes = np.array([Scored(network, 0).size(objective) for network in everyone])
        floor = self._settings.useful_share * accuracies.max()
        # The next round size down may be many mutations away, so a step towards it counts too.
        step_down = _STEP_DOWN * known_sizes[accuracies >= min(floor, accuracies.max())].min()
        limits = np.append(round_sizes(sizes.min(), sizes.max()), step_down)
        known_best = [[accuracies.max(where=known_sizes <= most, initial=floor)] for most in limits]
        # By network, limit on size, and outcome.
        offers = np.where((sizes[:, None] <= limits)[:, :, None], outcomes[:, None], 0)
        offers, awaited = np.split(offers, [len(networks)])
        best = np.maximum(known_best, awaited.max(axis=0, initial=0))
        work = np.array([network.work for network in networks], float)
        costs = (1 + work / np.median(work)) ** _COST_EXPONENT
        tie_breaks = 1e-6 * outcomes[: len(networks)].mean(axis=1)
        chosen = []
        for _ in range(min(count, len(networks))):
            allow_interruption()
            gains = np.maximum(offers - best, 0).sum(axis=(1, 2)) / costs + tie_breaks
            chosen.append(at := int(np.argmax(gains.round(_DECIMALS))))
            best, tie_breaks[at] = np.maximum(best, offers[at]), -np.inf
        return chosen


def round_sizes(smallest: int, largest: int) -> Values:
    """Those of 1, 2, 5, 10, 20... that are the least to hold some size of this range."""
    powers = 10.0 ** np.arange(math.ceil(math.log10(largest)) + 1)
    series = np.outer(powers, (1, 2, 5)).ravel()
    first, last = np.searchsorted(series, [smallest, largest])
    return series[first : last + 1]


def _likeness(ours: Values, theirs: Values) -> Values:
    """Matérn's kernel of order 3/2."""
    distances = cdist(ours, theirs) / _LENGTH_SCALE
    return np.asarray((1 + distances) * np.exp(-distances))
