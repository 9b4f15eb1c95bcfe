"""A stand-in for training: trees fitted to recorded trainings, which say how a network would do.

It shares neither its features nor its kind of model with the search's own surrogate.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.model_selection import KFold

from benchmarks.quality.recorded import BATCH_SIZE, BRIEF, LONG, Training
from bonsma_hpc.keys import generator_for
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.signal_layers import VIEWS
from bonsma_hpc.spaces.blocks import ACTIVATIONS
from bonsma_hpc.trials.trial import Trial

Values = NDArray[np.float64]

# Networks this far behind the best are of no use to a search, nor is the model's error on them.
GOOD_WITHIN = 0.06


def features(network: Network) -> list[float]:
    layers = defaultdict(list)
    for node, footprint in zip(network.nodes[:-1], network.footprints[1:], strict=False):
        layers[node.layer.kind].append((node.layer, footprint))

    def gene(kind: str, name: str, at: int = 0) -> object:
        return getattr(layers[kind][at][0], name) if layers[kind] else 0

    (stem, at_stem), *convs = layers["conv"]
    kinds = [node.layer.kind for node in network.nodes]
    pooled = len(kinds) - 1 - kinds[::-1].index("global_pool")
    head = [f.shape.channels for f in network.footprints[pooled + 1 : -1]]
    views = [view in network.parts for view in VIEWS]
    modes = [layer.mode for layer, _ in layers["merge"] + layers["pool"]]
    widths = [f.shape.channels for _, f in layers["conv"]]
    hidden = [n.layer for n in network.nodes[pooled:-1] if n.layer.kind == "dense"]
    return [
        *(network.parameters, network.macs, network.activations, len(kinds)),
        *(*views, sum(views[1:5]), sum(views[5:])),
        *(gene("filter_bank", "filters"), gene("filter_bank", "kernel")),
        *(gene("products", "lag"), gene("lines", "offset")),
        *(stem.filters, stem.kernel, at_stem.shape.length, at_stem.parameters),
        *(stem.activation == name for name in ACTIVATIONS),
        kinds[kinds.index("conv") + 1] == "norm",
        *(len(convs), sum(f.parameters for _, f in convs), min(widths), max(widths)),
        sum(c.activation in ("relu", "selu") for c, _ in layers["conv"]),
        sum(c.kernel - 1 for c, _ in convs + layers["depthwise"]),
        *(len(layers[kind]) for kind in ("depthwise", "norm", "fold")),
        *(modes.count(mode) for mode in ("add", "multiply", "gate", "max", "concat_channels")),
        *(network.footprints[pooled].shape.length, gene("global_pool", "mode", -1) == "moments"),
        *(head[0], head[-1], min(head), len(hidden)),
        sum(layer.activation != "linear" for layer in hidden),
    ]


class Trees:
    """The mean of boosted trees and extra trees."""

    def __init__(self, rows: Values, targets: Values, leaf: int) -> None:
        shared = {"min_samples_leaf": leaf, "max_features": 0.3, "random_state": 0}
        self._forests = [
            GradientBoostingRegressor(
                n_estimators=600 // leaf, learning_rate=0.04, max_depth=4, subsample=0.7, **shared
            ).fit(rows, targets),
            ExtraTreesRegressor(40, **shared).fit(rows, targets),
        ]

    def __call__(self, rows: Values) -> Values:
        return np.mean([forest.predict(rows) for forest in self._forests], axis=0)


class AccuracyModel:
    """A network's accuracy after a brief training, and a gain of its own from training longer."""

    def __init__(self, trainings: Sequence[Training]) -> None:
        brief = {t.network: t.accuracy for t in trainings if (t.steps, t.seed) == (BRIEF, 0)}
        repeats = [t.accuracy - brief[t.network] for t in trainings if t.seed]
        self.noise = float(np.sqrt(np.mean(np.square(repeats)) / 2))
        """The standard deviation of a training over seeds."""
        # On this scale the differences among good networks weigh most.
        self._ceiling = max(brief.values()) + 0.05
        gaps = np.log(self._ceiling - np.array([*brief.values()]))
        self._gap = Trees(_rows([*brief]), gaps, leaf=2)
        gains = defaultdict(dict)
        for t in (t for t in trainings if not t.seed):
            gains[t.steps][t.network] = t.accuracy - brief[t.network]
        self._gain = Trees(_rows([*gains[LONG]]), np.array([*gains[LONG].values()]), leaf=5)
        self._log_steps = np.log(sorted(gains))
        self._shares = [
            sum(gains[steps].values()) / self._gain(_rows([*gains[steps]])).sum()
            for steps in sorted(gains)
        ]

    def expected(self, networks: Sequence[Network], steps: Sequence[float] | float) -> Values:
        """Without noise. Steps are at the recorded batch size, and within the recorded range."""
        rows, shares = _rows(networks), np.interp(np.log(steps), self._log_steps, self._shares)
        return self._ceiling - np.exp(self._gap(rows)) + shares * self._gain(rows)

    def observed(self, trials: Sequence[Trial]) -> Values:
        steps = [t.recipe.steps * t.recipe.batch_size / BATCH_SIZE for t in trials]
        luck = [generator_for(t.network.id, t.recipe.steps, t.recipe.seed).normal() for t in trials]
        return self.expected([t.network for t in trials], steps) + self.noise * np.array(luck)


def held_out(trainings: Sequence[Training], folds: int = 5) -> Values:
    """For each training, what a model that never saw its network expects."""
    networks = list(dict.fromkeys(t.network for t in trainings))
    expected = np.zeros(len(trainings))
    for _, left_out in KFold(folds, shuffle=True, random_state=0).split(networks):
        unseen = {networks[at] for at in left_out}
        model = AccuracyModel([t for t in trainings if t.network not in unseen])
        places = [at for at, t in enumerate(trainings) if t.network in unseen]
        asked = [trainings[at] for at in places]
        expected[places] = model.expected([t.network for t in asked], [t.steps for t in asked])
    return expected


def _rows(networks: Sequence[Network]) -> Values:
    return np.array([features(network) for network in networks], float)
