"""NSGA-Net's macro space in one dimension: three phases, each a small graph given by bits."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import combinations

from numpy.random import Generator

from bonsma_hpc.networks.layers import Activate, Conv, GlobalPool, Merge, Norm, Pool
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import CNN_PARTS, Space, between

PHASES, NODES = 3, 4
EDGES = sorted(combinations(range(NODES), 2), key=lambda edge: edge[::-1])
_PHASE_BITS = len(EDGES) + 1
BITS = PHASES * _PHASE_BITS
_WIDEST = 32


@dataclass(frozen=True)
class BitGenome:
    bits: str
    """For each phase, a 0 or 1 for each of EDGES, and one for the skip past the phase."""


@dataclass(frozen=True)
class NsgaNetSpace(Space[BitGenome]):
    caps: SearchSettings
    frame_length: int
    classes: int
    needs = CNN_PARTS | {"merge"}

    @cached_property
    def width(self) -> int:
        """Of the first phase. It is no gene, so it is the most at which every genome fits."""
        fullest = BitGenome("1" * BITS)
        for width in range(_WIDEST, 1, -1):
            if self.caps.admits(_network(fullest, width, self.frame_length, self.classes)):
                return width
        return 1

    def network(self, genome: BitGenome) -> Network:
        return _network(genome, self.width, self.frame_length, self.classes)

    def draw(self, rng: Generator) -> BitGenome:
        return BitGenome("".join(str(between(0, 1, rng)) for _ in range(BITS)))

    def cross(
        self, first: BitGenome, second: BitGenome, swap_probability: float, rng: Generator
    ) -> tuple[BitGenome, BitGenome]:
        """Swap what lies between two cuts."""
        start, end = sorted(rng.choice(range(1, BITS), 2, replace=False))
        one, other = first.bits, second.bits
        return (
            BitGenome(one[:start] + other[start:end] + one[end:]),
            BitGenome(other[:start] + one[start:end] + other[end:]),
        )

    def mutate(self, genome: BitGenome, rng: Generator) -> BitGenome:
        while True:
            flips = rng.random(BITS) < 1 / BITS
            if flips.any():
                bits = (int(bit) ^ int(flip) for bit, flip in zip(genome.bits, flips, strict=True))
                return BitGenome("".join(map(str, bits)))

    def shrink(self, genome: BitGenome) -> BitGenome | None:
        """Clear the last bit that is set: later phases are wider."""
        before, found, after = genome.bits.rpartition("1")
        return BitGenome(before + "0" + after) if found else None


@lru_cache(maxsize=1024)
def _network(genome: BitGenome, width: int, frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)
    for phase in range(PHASES):
        if phase:
            builder.add(Pool("max"))
        *edge_bits, skip = list(genome.bits[phase * _PHASE_BITS : (phase + 1) * _PHASE_BITS])
        edges = [edge for edge, bit in zip(EDGES, edge_bits, strict=True) if bit == "1"]
        builder.add(Conv(width << phase, 1 if phase else 3, "linear"))
        _add_phase(builder, edges, skip == "1")
    builder.add(GlobalPool("average"))
    return builder.finish(classes)


def _add_phase(builder: NetworkBuilder, edges: list[tuple[int, int]], skip: bool) -> None:
    """A node that nothing feeds reads the phase's input; one that feeds nothing, its output."""

    def total(tensors: list[int]) -> int:
        return reduce(lambda one, other: builder.add(Merge("add"), one, other), tensors or [entry])

    entry = builder.last
    conv = Conv(builder.channels(entry), 3, "linear")
    outputs: dict[int, int] = {}
    for node in sorted({node for edge in edges for node in edge}):
        source = total([outputs[start] for start, end in edges if end == node])
        outputs[node] = builder.add_normalised(conv, "relu", source)
    ends = [outputs[node] for node in outputs if all(start != node for start, _ in edges)]
    builder.add(Norm(), total(ends + [entry] * skip))
    builder.add(Activate("relu"))
