"""What a network's export takes in TFLite Micro, bounded from above without converting it.

The constants are fitted to real exports, and tests/deploy/test_micro.py holds them to those.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bonsma_hpc.networks import layers as nets
from bonsma_hpc.networks.layers import Layer
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.shapes import Footprint, Shape
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Products, Spectrum

MOST_JOINED = 10
"""The tensors that one concatenation takes."""
LARGEST_FOURIER_MATRIX = 1024
"""Beyond this many entries, a line is exported as a convolution with a chirp."""

_FLOAT = 4
_FLASH_BASE, _FLASH_AN_OPERATOR, _FLASH_A_CHANNEL = 2500, 200, 36
_RAM_BASE, _RAM_AN_OPERATOR, _RAM_A_CHANNEL = 1500, 180, 8
# The runtime leaves gaps between tensors.
_PACKING = 1.15

_ENDS_OPERATORS = 10
"""Those of the scaling and the softmax."""
_OPERATORS = {
    "filter_bank": 3,
    "products": 10,
    "lines": 14,
    "depthwise": 3,
    "conv": 2,
    "complex_conv": 3,
    "complex_norm": 9,
    "norm": 3,
    "channel_attention": 10,
    "interleave": 5,
    "view": 45,
    "amplitude_phase": 48,
    "resample": 34,
    "derotate": 13,
    "pool": 2,
    "fold": 4,
    "merge": 3,
    "global_pool": 2,
    "dense": 2,
    "activate": 1,
    "dropout": 0,
}
_MORE_OPERATORS = {
    "selu": 5,
    "tanh": 1,
    "sigmoid": 1,
    "moments": 7,
    "power": 3,
    "amplitude": 4,
    "discriminator": 8,
    "lag": 10,
    "cross": 10,
}
_LINE_OPERATORS = 22


class Memory(NamedTuple):
    """In bytes."""

    flash: int
    """The model, without the runtime's code."""
    ram: int
    """The arena."""


def is_recurrent(network: Network) -> bool:
    """Such a network has no int8 export, and no bound on its memory."""
    return any(isinstance(node.layer, nets.Lstm | nets.Gru) for node in network.nodes)


def memory_bound(network: Network) -> Memory:
    """It holds for float32 too, since an int8 export may have to leave any layer in that."""
    operators, channels, constants = _ENDS_OPERATORS, 0, 0
    for at, node in enumerate(network.nodes, 1):
        source, footprint = network.footprints[node.inputs[0]].shape, network.footprints[at]
        operators += _operators(node.layer)
        channels += footprint.shape.channels * bool(footprint.parameters)
        constants += _constant_bytes(node.layer, source, footprint)
    flash = _FLASH_BASE + _FLASH_AN_OPERATOR * operators + _FLASH_A_CHANNEL * channels + constants
    records = _RAM_BASE + _RAM_AN_OPERATOR * operators + _RAM_A_CHANNEL * channels
    return Memory(flash, records + round(_PACKING * max(_tensor_bytes(network))))


def _operators(layer: Layer) -> int:
    uses = [*layer.uses, getattr(layer, "mode", "")]
    count = _OPERATORS[layer.kind] + sum(_MORE_OPERATORS.get(use, 0) for use in uses)
    # In an int8 export these stay in float32, with a conversion on either side.
    count += 2 * ("selu" in uses or isinstance(layer, nets.Norm | nets.Dense))
    if isinstance(layer, Lines):
        return count + _LINE_OPERATORS * sum(line != "power" for line in layer.lines)
    if isinstance(layer, nets.Conv) and layer.branches > 1:
        return (count + 5) * layer.branches + 2
    return count


def _constant_bytes(layer: Layer, source: Shape, footprint: Footprint) -> int:
    match layer:
        case Lines():
            return _FLOAT * sum(map(_stored_values, _spectra(layer, source)))
        case FilterBank():
            return _FLOAT * layer.kernel * footprint.shape.channels
        case nets.Norm():
            return 2 * _FLOAT * source.channels
        case nets.Resample():
            return 2 * _FLOAT * source.length
    copies = 2 if isinstance(layer, nets.ComplexConv) else 1
    return copies * footprint.parameters * _FLOAT


def _spectra(layer: Lines, source: Shape) -> list[Spectrum]:
    return [layer.spectrum(line, source.length) for line in layer.lines if line != "power"]


def _stored_values(spectrum: Spectrum) -> int:
    if spectrum.constants <= LARGEST_FOURIER_MATRIX:
        return spectrum.constants
    return 2 * spectrum.parts * spectrum.points + 4 * (spectrum.points + len(spectrum.bins))


def _tensor_bytes(network: Network) -> Iterator[int]:
    """For each layer: the tensors that wait for a later one, and those that it works on."""
    sizes = [_FLOAT * shape.length * shape.channels for shape, *_ in network.footprints]
    last_read = {source: at for at, node in enumerate(network.nodes, 1) for source in node.inputs}
    yield 3 * sizes[0]
    for at, node in enumerate(network.nodes, 1):
        waiting = sum(sizes[earlier] for earlier in range(at) if last_read[earlier] > at)
        inputs, output = sum(sizes[source] for source in node.inputs), sizes[at]
        match node.layer:
            case Lines():
                yield waiting + 7 * inputs
            case Products():
                yield waiting + max(3 * output, output + 4 * inputs)
            case nets.View() | nets.AmplitudePhase() | nets.Resample() | nets.Derotate():
                yield waiting + 6 * inputs
            case _:
                yield waiting + 3 * max(output, sizes[node.inputs[0]])
