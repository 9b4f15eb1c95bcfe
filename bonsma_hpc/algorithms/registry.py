"""From settings to a search that is ready to run."""

from collections.abc import Callable
from typing import Any

from bonsma_hpc.algorithms.bonsma import Bonsma
from bonsma_hpc.algorithms.evocnn import Evocnn
from bonsma_hpc.algorithms.evolution import Evolution, RandomSearch
from bonsma_hpc.algorithms.nsga_net import NsgaNet
from bonsma_hpc.algorithms.protocol import Search
from bonsma_hpc.algorithms.samunet import Samunet
from bonsma_hpc.algorithms.successive_halving import HalvingBonsma
from bonsma_hpc.settings.names import Algorithm
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.spaces.blocks import BlockSpace
from bonsma_hpc.spaces.encodings import LayerSpace, ResnetSpace
from bonsma_hpc.spaces.evocnn import EvocnnSpace
from bonsma_hpc.spaces.nsga_net import NsgaNetSpace
from bonsma_hpc.spaces.radio import RadioSpace
from bonsma_hpc.spaces.samunet import SamunetSpace
from bonsma_hpc.spaces.space import Space

_ALGORITHMS: dict[Algorithm, Callable[..., Evolution[Any]]] = {
    "bonsma": Bonsma,
    "samunet": Samunet,
    "evocnn": Evocnn,
    "nsga-net": NsgaNet,
    "random": RandomSearch,
}


def space_for(settings: Settings, frame_length: int, classes: int) -> Space[Any]:
    match settings.space.kind:
        case "paper":
            return BlockSpace(settings.space, frame_length, classes)
        case "radio":
            return RadioSpace(settings.space, frame_length, classes, settings.training.locked)
        case "layers":
            return LayerSpace(settings.space, frame_length, classes)
        case "resnet":
            return ResnetSpace(settings.space, frame_length, classes)
        case "samunet":
            return SamunetSpace(settings.space, frame_length, classes)
        case "evocnn":
            cap, scaled = settings.search.max_parameters, settings.space.scale_initial_weights
            return EvocnnSpace(cap, scaled, frame_length, classes)
        case "nsga-net":
            return NsgaNetSpace(settings.search, frame_length, classes)


def start_search(settings: Settings, frame_length: int, classes: int) -> Search:
    space = space_for(settings, frame_length, classes)
    algorithm = HalvingBonsma if settings.search.racing else _ALGORITHMS[settings.algorithm]
    return algorithm(space, settings.search, settings.seed).run()
