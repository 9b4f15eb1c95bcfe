"""The one description of a network that every search space lowers to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import ConfigDict, with_config

from bonsma_hpc.keys import digest
from bonsma_hpc.networks import limits
from bonsma_hpc.networks.layers import Activate, Activation, Dense, Layer, Norm
from bonsma_hpc.networks.shapes import Footprint, Shape, require_count
from bonsma_hpc.networks.signal_layers import VIEWS, FilterBank

# A small network spends its time on moving values, far more than on multiplying them.
_MACS_PER_ACTIVATION = 50


@dataclass(frozen=True)
class Node:
    """A layer and the tensors that it reads: 0 is the frame, and n the output of the nth node."""

    layer: Layer
    inputs: tuple[int, ...]

    def check(self, over_time: Sequence[bool]) -> bool:
        """`over_time` says which earlier tensors have a time axis. Returns whether this one has."""
        self.layer.check()
        inputs, wanted = list(self.inputs), len(self.layer.needs_time)
        if len(inputs) != wanted:
            raise ValueError(f"it takes {wanted} input{'s' * (wanted > 1)}, not {len(inputs)}")
        if not all(0 <= source < len(over_time) for source in inputs):
            raise ValueError(f"its inputs {inputs} must be earlier nodes, or 0 for the frame")
        for source, needs in zip(inputs, self.layer.needs_time, strict=True):
            if over_time[source] != (over_time[inputs[0]] if needs is None else needs):
                side = "after" if over_time[source] else "before"
                raise ValueError(f"its input {source} must come from {side} global pooling")
        return over_time[inputs[0]] and not self.layer.ends_time


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Network:
    """A graph of layers from a (frame_length, 2) frame to one logit for each class."""

    frame_length: int
    nodes: tuple[Node, ...]

    @cached_property
    def footprints(self) -> tuple[Footprint, ...]:
        """One for each tensor, the frame included. Raises ValueError if shapes do not fit."""
        return tuple(_measure([Footprint(Shape(self.frame_length, 2))], self.nodes))

    @cached_property
    def parameters(self) -> int:
        return sum(footprint.parameters for footprint in self.footprints)

    @cached_property
    def macs(self) -> int:
        return sum(footprint.macs for footprint in self.footprints)

    @cached_property
    def constants(self) -> int:
        return sum(footprint.constants for footprint in self.footprints)

    @cached_property
    def activations(self) -> int:
        """The values that one frame gives rise to, all of which training holds in memory."""
        return sum(shape.length * shape.channels for shape, *_ in self.footprints)

    @property
    def work(self) -> int:
        """What training on one frame costs, by arithmetic."""
        return self.macs + _MACS_PER_ACTIVATION * self.activations

    @cached_property
    def id(self) -> str:
        # Without defaults, so that giving a layer a new option changes no stored id.
        nodes = [(n.layer.choices | {"kind": n.layer.kind}, n.inputs) for n in self.nodes]
        return digest([self.frame_length, nodes])[:12]

    @property
    def parts(self) -> set[str]:
        """The kinds, activations and views of its layers, but for the output layer's.

        It takes the view "iq" if the frame, filtered or not, reaches a layer by no other view.
        """
        parts, signals = set[str](), {0}
        for number, node in enumerate(self.nodes[:-1], 1):
            parts |= {node.layer.kind, *node.layer.uses}
            if signals.intersection(node.inputs):
                if isinstance(node.layer, FilterBank):
                    signals.add(number)
                elif set(VIEWS).isdisjoint(node.layer.uses):
                    parts.add("iq")
        return parts

    @cached_property
    def is_within_limits(self) -> bool:
        try:
            limits.require_few_layers([node.layer for node in self.nodes])
            self._require_small()
        except limits.PastLimit:
            return False
        return True

    def check(self) -> None:
        """Raise ValueError, naming the node or the limit, unless it can be built and trained."""
        require_count("frame_length", self.frame_length)
        limits.require_few_layers([node.layer for node in self.nodes])
        known, over_time = [Footprint(Shape(self.frame_length, 2))], [True]
        for number, node in enumerate(self.nodes, 1):
            try:
                over_time.append(node.check(over_time))
                known.append(_footprint(node, known))
            except ValueError as error:
                raise ValueError(f"node {number} ({node.layer.kind}): {error}") from error
        self._output_layer()
        read = {source for node in self.nodes for source in node.inputs}
        if unread := set(range(1, len(self.nodes))) - read:
            raise ValueError(f"no node reads the output of node {min(unread)}")
        self._require_small()

    def refitted(self, frame_length: int, classes: int) -> "Network":
        """The same layers for other data. Raises ValueError if they do not fit it."""
        output = Node(replace(self._output_layer(), units=classes), self.nodes[-1].inputs)
        network = Network(frame_length, (*self.nodes[:-1], output))
        network.check()
        return network

    def _require_small(self) -> None:
        limits.require_within("parameters", self.parameters, limits.MAX_PARAMETERS)
        limits.require_within("entries in fixed matrices", self.constants, limits.MAX_CONSTANTS)
        limits.require_within("activations a frame", self.activations, limits.MAX_ACTIVATIONS)

    def _output_layer(self) -> Dense:
        layer = self.nodes[-1].layer if self.nodes else None
        if not isinstance(layer, Dense) or layer.activation != "linear":
            raise ValueError('the last node must be a dense layer with the activation "linear"')
        return layer


def _footprint(node: Node, known: Sequence[Footprint]) -> Footprint:
    footprint: Callable[..., Footprint] = node.layer.footprint
    return footprint(*(known[source].shape for source in node.inputs))


def _measure(known: list[Footprint], nodes: Sequence[Node]) -> list[Footprint]:
    """Extend `known` to the output of every node."""
    for node in nodes[len(known) - 1 :]:
        known.append(_footprint(node, known))
    return known


class NetworkBuilder:
    def __init__(self, frame_length: int) -> None:
        self._frame_length = frame_length
        self._nodes: list[Node] = []
        self._footprints = [Footprint(Shape(frame_length, 2))]

    @property
    def last(self) -> int:
        return len(self._nodes)

    def channels(self, tensor: int) -> int:
        return _measure(self._footprints, self._nodes)[tensor].shape.channels

    def add(self, layer: Layer, *inputs: int) -> int:
        """Append a layer that reads `inputs`, or else the last tensor; return its tensor."""
        self._nodes.append(Node(layer, inputs or (self.last,)))
        return self.last

    def add_normalised(self, layer: Layer, activation: Activation = "linear", *inputs: int) -> int:
        """The layer, batch normalisation, and then the activation."""
        self.add(layer, *inputs)
        normalised = self.add(Norm())
        return normalised if activation == "linear" else self.add(Activate(activation))

    def finish(self, classes: int) -> Network:
        self.add(Dense(classes, "linear"))
        return Network(self._frame_length, tuple(self._nodes))
