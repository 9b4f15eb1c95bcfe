"""Where users' own spaces and algorithms come in, wrapped so that their mistakes are named.

A bad network would otherwise crash trainers until the job gave up.
"""

import inspect
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bonsma_hpc.algorithms.protocol import Evaluate, Generation, Scored, Search
from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.options import Plugin
from bonsma_hpc.networks.layers import Layer
from bonsma_hpc.networks.limits import PastLimit
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.network import NetworkBuilder as PlainBuilder
from bonsma_hpc.settings.names import PLUGIN
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Space

_ARGUMENTS = {"algorithm": ("space", "settings", "seed"), "kind": ("frame_length", "classes")}
# Repeats are free, so no limit would end an algorithm that has run out of networks.
_MOST_REPEATS = 200


class NetworkBuilder(PlainBuilder):
    """Makes a `Network` layer by layer. A layer's fields may be NumPy's, as `rng` gives them."""

    def add(self, layer: Layer, *inputs: int) -> int:
        drawn = {n: v.item() for n, v in vars(layer).items() if isinstance(v, np.generic)}
        return super().add(replace(layer, **drawn), *map(int, inputs))


def register(setting: str, plugin: Any, plugins: dict[str, Plugin]) -> str:
    """Puts it into `plugins`, under the name that the run will record."""
    if isinstance(plugin, Space):
        raise BadInput(f"Give the class {type(plugin).__name__} as the space, not an instance.")
    if not (callable(plugin) and hasattr(plugin, "__name__")):
        raise BadInput(f"A plug-in must be a function or a class, and {plugin!r} is neither.")
    name, arguments = plugin.__name__, _ARGUMENTS[setting]
    try:
        inspect.signature(plugin).bind(*arguments)
    except TypeError as error:
        raise BadInput(f"{name} must take ({', '.join(arguments)}): {error}.") from error
    if inspect.isabstract(plugin):
        raise BadInput(f"{name} must define {', '.join(sorted(plugin.__abstractmethods__))}.")
    checked = partial(_checked_algorithm if setting == "algorithm" else _checked_space, plugin)
    if getattr(plugins.setdefault(PLUGIN + name, checked), "args", ()) != (plugin,):
        raise BadInput(f"Two plug-ins are called {name}. Give each a name of its own.")
    return str(PLUGIN + name)


def is_plugin(setting: str, value: object) -> bool:
    return setting in _ARGUMENTS and (callable(value) or isinstance(value, Space))


def _checked_space(plugin: Plugin, frame_length: int, classes: int) -> Space[Any]:
    if not isinstance(space := plugin(frame_length, classes), Space):
        raise BadInput(f"{plugin.__name__} is no search space: derive it from bonsma_hpc.Space.")
    own, lower = vars(space), space.network
    own |= {"frame_length": frame_length, "classes": classes} | own
    own["network"] = lambda genome: _fitting(lower(genome), frame_length, classes)
    return space


def _checked_algorithm(
    plugin: Plugin, space: Space[Any], settings: SearchSettings, seed: int
) -> Search:
    search, answer, repeats = plugin(space, settings, seed), None, 0
    if not isinstance(search, Generator):
        raise BadInput(f"{plugin.__name__} must be a generator function: it yields its requests.")
    asked: set[tuple[str, bool]] = set()
    while repeats <= _MOST_REPEATS:
        try:
            request = search.send(answer)
        except StopIteration as end:
            return str(end.value or "the algorithm has ended")
        entries = {(_allowed(n, space, settings).id, short) for n, short in _entries(request)}
        for network, _ in _entries_ahead(request):
            _allowed(network, space, settings)
        repeats = repeats + 1 if entries <= asked else 0
        asked |= entries
        answer = yield request
    return "the algorithm asks for nothing new"


def _entries(request: object) -> list[tuple[Network, bool]]:
    if isinstance(request, Generation):
        if not (request.population and all(isinstance(s, Scored) for s in request.population)):
            raise BadInput("A Generation's population must list some of the scores that were sent.")
        return []
    if not isinstance(request, Evaluate):
        raise BadInput(f"The algorithm must yield Evaluate or Generation, not {request!r}.")
    if not all(isinstance(each, list | tuple) for each in (request.networks, request.short)):
        raise BadInput("Evaluate takes a list of networks, also for only one.")
    return request.entries


def _entries_ahead(request: Evaluate | Generation) -> list[tuple[Network, bool]]:
    ahead = request.ahead if isinstance(request, Evaluate) else ()
    if not (isinstance(ahead, Sequence) and all(isinstance(each, Evaluate) for each in ahead)):
        raise BadInput("`ahead` takes a list of Evaluate, also for only one.")
    return [entry for each in ahead for entry in _entries(each)]


def _allowed(given: object, space: Space[Any], settings: SearchSettings) -> Network:
    network = _fitting(given, space.frame_length, space.classes)
    if banned := ", ".join(sorted(space.banned & network.parts)):
        raise BadInput(f"A plug-in's network uses {banned}, which [space] does not allow.")
    if objection := network.is_within_limits and settings.target_objection(network):
        raise BadInput(f"A plug-in's network {objection}.")
    if not settings.admits(network):
        sizes = f"{network.parameters:,} parameters and {network.macs:,} MACs"
        bound = "a size cap" if network.is_within_limits else "the limits in docs/networks.md"
        raise BadInput(f"A plug-in's network has {sizes}: it is over {bound}.")
    return network


def _fitting(given: object, frame_length: int, classes: int) -> Network:
    if not isinstance(given, Network):
        raise BadInput(f"A plug-in must give a Network, and gave a {type(given).__name__}.")
    try:
        if given.refitted(frame_length, classes) != given:
            raise ValueError(
                f"the data has {classes} classes, and frames of {frame_length} samples"
            )
    except PastLimit:
        pass  # Like any network over a cap, it is not admitted.
    except (ValueError, TypeError) as error:
        raise BadInput(f"A plug-in's network cannot be trained: {error}.") from error
    return given
