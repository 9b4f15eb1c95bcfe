"""A place for a network of any space, near those with like layers and sizes."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.networks.layers import Conv, Layer
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.signal_layers import FilterBank

Traits = dict[str, float]

# Widths and a norm's weights count through the sizes, and initial weights never repeat.
_UNCOUNTED = ("filters", "units", "affine", "initial_weights")
# How far apart it sets two networks: a line or a product, another choice, a factor of e in a
# layer's number, and one in a size. These weights predict recorded trainings best.
_VIEW, _CHOICE, _NUMBER, _SIZE = 1.5, 0.5, 0.5, 0.6


def traits_of(network: Network) -> Traits:
    allow_interruption()
    traits: Traits = {}
    choices: list[str] = []
    numbers, widths = defaultdict(list), list[int]()
    for node, footprint in zip(network.nodes[:-1], network.footprints[1:], strict=False):
        role: str = node.layer.kind
        if isinstance(node.layer, Conv):
            role = role if widths else "stem"
            widths.append(footprint.shape.channels)
        own_views, own_choices, own_numbers = _genes(node.layer, role)
        traits |= own_views
        choices += own_choices
        for name, logarithm in own_numbers.items():
            numbers[name].append(logarithm)
    sizes = {
        "parameters": network.parameters,
        "macs": network.macs,
        "activations": network.activations,
        "narrowest": min(widths, default=1),
        "last": network.footprints[-2].shape.channels,
    }
    traits |= {name: _CHOICE * math.sqrt(count) for name, count in Counter(choices).items()}
    traits |= {name: _NUMBER * sum(each) / len(each) for name, each in numbers.items()}
    return traits | {name: _SIZE * math.log(size) for name, size in sizes.items()}


def as_rows(everyone: Sequence[Traits]) -> NDArray[np.float64]:
    columns: dict[str, int] = {}
    places = [[columns.setdefault(name, len(columns)) for name in traits] for traits in everyone]
    rows = np.zeros((len(everyone), len(columns)))
    for row, own, traits in zip(rows, places, everyone, strict=True):
        row[own] = list(traits.values())
    return rows


# The cache also shares the names, and a study remembers the traits of a million networks.
@lru_cache(maxsize=4096)
def _genes(layer: Layer, role: str) -> tuple[Traits, list[str], Traits]:
    views, choices, numbers = Traits(), list[str](), Traits()
    for name, value in vars(layer).items():
        if name in _UNCOUNTED and not isinstance(layer, FilterBank):
            continue
        if isinstance(value, tuple):
            views |= {f"{role} {name} {member}": _VIEW for member in value}
        elif type(value) in (int, float) and value > 0:
            numbers[f"{role} {name}"] = math.log(value)
        else:
            choices.append(f"{role} {name} {value}")
    return views, choices, numbers
