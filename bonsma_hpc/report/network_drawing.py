"""A network as a column of layers. An input from further up than the layer above is an arc."""

import math
import re
import textwrap
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from bonsma_hpc.networks.layers import Layer
from bonsma_hpc.networks.network import Network
from bonsma_hpc.report.figures import COLOURS, FAINT, MUTED

# In inches, from the top left.
_WIDTH = 4.9
_LEFT, _TEXT, _RIGHT, _SHAPES, _PARAMETERS = 0.45, 0.75, 3.42, 4.2, 4.87
_HEADING, _LINE, _PADDING, _GAP = 0.22, 0.125, 0.06, 0.075
_CHARACTERS = 46
_TRAINED, _JOINING, _FIXED = "#dcecf8", "#fbe7d8", "#f1f3f6"


class _Row(NamedTuple):
    top: float
    bottom: float
    lines: list[str]

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


def describe(layer: Layer) -> str:
    """Its kind and what differs from the defaults: a new kind of layer needs nothing here."""
    details = []
    for name, value in layer.choices.items():
        if isinstance(value, bool):
            details.append(name if value else f"not {name}")
        elif isinstance(value, str):
            details.append(value)
        elif isinstance(value, tuple) and isinstance(value[0], str):
            details += value
        else:
            numbers = value if isinstance(value, tuple) else (value,)
            details.append(f"{name} {'/'.join(f'{round(n, 3):g}' for n in numbers)}")
    kind = re.sub("(?<=.)[A-Z]", lambda capital: f" {capital[0].lower()}", type(layer).__name__)
    return (f"{kind}: {', '.join(details)}" if details else kind).replace("_", " ")


def draw_network(network: Network, figure: Figure) -> None:
    labels = [textwrap.wrap(label, _CHARACTERS) for label in _labels(network)]
    heights = np.array([len(lines) * _LINE + _PADDING for lines in labels])
    bottoms = _HEADING + np.cumsum(heights + _GAP) - _GAP
    rows = [_Row(*row) for row in zip(bottoms - heights, bottoms, labels, strict=True)]
    figure.set_layout_engine(None)
    figure.set_size_inches(_WIDTH, bottoms[-1] + _GAP)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(bottoms[-1] + _GAP, 0))
    axes.set_axis_off()
    _draw_boxes(axes, network, rows)
    _draw_text(axes, network, rows)
    _draw_connections(axes, network, rows)


def _labels(network: Network) -> Iterator[str]:
    """They name their inputs too, since arcs cannot be followed where there are many."""
    yield "I/Q frame"
    for at, node in enumerate(network.nodes, 1):
        sources = "" if node.inputs == (at - 1,) else f" ← {', '.join(map(str, node.inputs))}"
        yield describe(node.layer) + sources


def _draw_boxes(axes: Axes, network: Network, rows: list[_Row]) -> None:
    boxes = [[(_LEFT, a), (_RIGHT, a), (_RIGHT, b), (_LEFT, b)] for a, b, _ in rows]
    fills = ["white"] + [
        _JOINING if len(node.inputs) > 1 else _TRAINED if footprint.parameters else _FIXED
        for node, footprint in zip(network.nodes, network.footprints[1:], strict=True)
    ]
    axes.add_collection(PolyCollection(boxes, facecolors=fills, edgecolors=FAINT, linewidths=0.6))


def _draw_text(axes: Axes, network: Network, rows: list[_Row]) -> None:
    write = partial(axes.text, size=7.5, va="center")
    aside = partial(write, ha="right", color=MUTED)
    fixed = f", {network.constants:,} fixed values" if network.constants else ""
    write(_LEFT, _HEADING / 2, f"{network.id}: {len(network.nodes)} layers{fixed}", color=MUTED)
    aside(_SHAPES, _HEADING / 2, "Output")
    aside(_PARAMETERS, _HEADING / 2, "Parameters")
    for at, (row, footprint) in enumerate(zip(rows, network.footprints, strict=True)):
        aside(_TEXT - 0.06, row.middle, str(at))
        for place, line in enumerate(row.lines):
            write(_TEXT, row.top + _PADDING / 2 + (place + 0.5) * _LINE, line)
        aside(_SHAPES, row.middle, "{} \N{MULTIPLICATION SIGN} {}".format(*footprint.shape))
        if footprint.parameters:
            aside(_PARAMETERS, row.middle, f"{footprint.parameters:,}")


def _draw_connections(axes: Axes, network: Network, rows: list[_Row]) -> None:
    edges = [(source, at) for at, node in enumerate(network.nodes, 1) for source in node.inputs]
    steps = [rows[at].top - _GAP / 2 for source, at in edges if at - source == 1]
    axes.plot([(_LEFT + _RIGHT) / 2] * len(steps), steps, "v", color=MUTED, ms=4)
    skips = [(rows[a].middle + 0.03, rows[b].middle - 0.03) for a, b in edges if b - a > 1]
    longest = max([1.0, *(end - start for start, end in skips)])
    arcs = [_arc(start, end, math.sqrt((end - start) / longest)) for start, end in skips]
    width = 0.9 if len(arcs) < 30 else 0.4
    axes.add_collection(LineCollection(arcs, colors=COLOURS[1], linewidths=width))
    axes.plot([_LEFT - 0.025] * len(skips), [end for _, end in skips], ">", color=COLOURS[1], ms=3)


def _arc(start: float, end: float, reach: float) -> np.ndarray:
    angles = np.linspace(0, np.pi, 32)
    across = _LEFT - 0.92 * _LEFT * reach * np.sqrt(np.abs(np.sin(angles)))
    return np.column_stack([across, start + (end - start) * (1 - np.cos(angles)) / 2])
