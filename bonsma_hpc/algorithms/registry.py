"""From settings to a search that is ready to run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bonsma_hpc.algorithms.bonsma import Bonsma
from bonsma_hpc.algorithms.evocnn import Evocnn
from bonsma_hpc.algorithms.evolution import Evolution, RandomSearch
from bonsma_hpc.algorithms.nsga_net import NsgaNet
from bonsma_hpc.algorithms.protocol import Search
from bonsma_hpc.algorithms.samunet import Samunet
from bonsma_hpc.algorithms.screened_bonsma import ScreenedBonsma
from bonsma_hpc.algorithms.successive_halving import HalvingBonsma
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import Baseline, Settings
from bonsma_hpc.spaces.blocks import BlockSpace
from bonsma_hpc.spaces.encodings import LayerSpace, ResnetSpace
from bonsma_hpc.spaces.evocnn import EvocnnSpace
from bonsma_hpc.spaces.nsga_net import NsgaNetSpace
from bonsma_hpc.spaces.radio import RadioSpace
from bonsma_hpc.spaces.samunet import SamunetSpace
from bonsma_hpc.spaces.space import Space

Plugins = Mapping[str, Callable[..., Any]]
"""Users' own algorithms and spaces, each under its "plugin:NAME"."""
NO_PLUGINS: Plugins = {}

_ALGORITHMS: dict[str, type[Evolution[Any]]] = {
    "bonsma": Bonsma,
    "samunet": Samunet,
    "evocnn": Evocnn,
    "nsga-net": NsgaNet,
    "random": RandomSearch,
}
_SPACES: dict[str, Callable[[Settings, int, int], Space[Any]]] = {
    "paper": lambda s, *data: BlockSpace(s.space, *data),
    "radio": lambda s, length, classes: RadioSpace(s.space, length, classes, s.training.locked),
    "layers": lambda s, *data: LayerSpace(s.space, *data),
    "resnet": lambda s, *data: ResnetSpace(s.space, *data),
    "samunet": lambda s, *data: SamunetSpace(s.space, *data),
    "evocnn": lambda s, *data: EvocnnSpace(
        s.search.max_parameters, s.space.scale_initial_weights, *data
    ),
    "nsga-net": lambda s, *data: NsgaNetSpace(s.search, *data),
}


@dataclass(frozen=True)
class Known:
    """A network of `search.start_from`, fitted to the data."""

    network: Network
    role: Literal["breeds", "competes", "excluded"]
    """In the first population; only trained; or against `Settings.admits`."""
    genome: Any = None


def start_search(
    settings: Settings, frame_length: int, classes: int, plugins: Plugins = NO_PLUGINS
) -> Search:
    space = space_for(settings, frame_length, classes, plugins)
    if settings.algorithm not in _ALGORITHMS:
        search: Search = _plugin(settings.algorithm, plugins)(space, settings.search, settings.seed)
        return search
    known = known_networks(settings, frame_length, classes, plugins)
    genomes = [each.genome for each in known if each.role == "breeds"]
    algorithm = _ALGORITHMS[settings.algorithm]
    if settings.search.is_screened and algorithm is Bonsma:
        algorithm = HalvingBonsma if settings.search.racing else ScreenedBonsma
    return algorithm(space, settings.search, settings.seed, genomes).run()


def space_for(
    settings: Settings, frame_length: int, classes: int, plugins: Plugins = NO_PLUGINS
) -> Space[Any]:
    if (kind := settings.space.kind) in _SPACES:
        space = _SPACES[kind](settings, frame_length, classes)
    else:
        space = _plugin(kind, plugins)(frame_length, classes)
    vars(space)["banned"] = space.banned | settings.space.banned  # It may be frozen.
    if missing := settings.space.banned & space.needs:
        raise BadInput(
            f"The space {kind} cannot do without {', '.join(sorted(missing))}. Allow that in "
            "space.activations, space.views or space.layers, or choose another space.kind."
        )
    return space


def known_networks(
    settings: Settings, frame_length: int, classes: int, plugins: Plugins = NO_PLUGINS
) -> list[Known]:
    space = space_for(settings, frame_length, classes, plugins)
    # A plug-in algorithm makes its own first population.
    room = settings.search.population if settings.algorithm in _ALGORITHMS else 0
    networks = [fitted(given, frame_length, classes) for given in settings.search.start_from]
    known = []
    for network in dict.fromkeys(networks):
        if not settings.admits(network):
            known.append(Known(network, "excluded"))
        elif (genome := space.genome_of(network)) is not None and room:
            known.append(Known(network, "breeds", genome))
            room -= 1
        else:
            known.append(Known(network, "competes", genome))
    return known


def fitted(given: Baseline | Network, frame_length: int, classes: int) -> Network:
    build = BASELINES[given] if isinstance(given, str) else given.refitted
    try:
        (network := build(frame_length, classes)).check()
    except ValueError as error:
        name = given if isinstance(given, str) else given.id
        raise BadInput(f"The network {name} does not fit this data: {error}.") from error
    return network


def _plugin(name: str, plugins: Plugins) -> Callable[..., Any]:
    if name not in plugins:
        raise BadInput(
            f"This run uses {name}, so it must be resumed from Python with that plug-in."
        )
    return plugins[name]
