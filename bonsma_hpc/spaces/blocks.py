"""The paper's search space: Table I's choices, the draw of Algorithm 1, crossover, Algorithm 2."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar, Literal, get_args

from numpy.random import Generator

from bonsma_hpc.networks.layers import Activation, Conv, Dense, GlobalPool, PoolMode
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import SpaceSettings
from bonsma_hpc.spaces.block_genome import (
    PAPER_MERGES,
    UNIT_TYPES,
    Block,
    BlockGenome,
    Pooling,
    Stem,
    Unit,
)
from bonsma_hpc.spaces.recognition import recognise
from bonsma_hpc.spaces.space import Space, between, counterparts, pick

FILTERS = (4, 8, 16, 32, 64, 128)
KERNELS = (1, 3, 5, 7)
ACTIVATIONS: tuple[Activation, ...] = ("relu", "selu", "tanh", "linear")
POOLS: tuple[PoolMode, ...] = ("max", "average")
GLOBAL_POOLS = (GlobalPool("average"), GlobalPool("flatten"))
DENSE_UNITS = (32, 256)
THINNEST = Conv(FILTERS[0], KERNELS[0], "relu")

Mutation = Literal["add", "reset", "delete", "duplicate"]

# Mutation, the size caps and training each ask for a genome's network, and a resume replays them.
_network = lru_cache(maxsize=1024)(BlockGenome.network)


@dataclass(frozen=True)
class BlockSpace(Space[BlockGenome]):
    settings: SpaceSettings
    frame_length: int
    classes: int
    needs = frozenset({"iq", "conv", "merge", "global_pool"})
    _fewest_blocks: ClassVar[int] = 1
    _smallest_block: ClassVar[Block] = Block(1, (THINNEST,), 1, "linear", False, "add", None)

    @cached_property
    def banned(self) -> frozenset[str]:
        return self.settings.banned

    def network(self, genome: BlockGenome) -> Network:
        return _network(genome, self.frame_length, self.classes, self.banned)

    def genome_of(self, network: Network) -> BlockGenome | None:
        if not self.banned.isdisjoint(network.parts):
            return None
        genome = recognise(network, lambda read: self.network(self._own(read)), self._adopt)
        return self._own(genome) if genome and self.contains(genome) else None

    def draw(self, rng: Generator) -> BlockGenome:
        limits = self.settings
        room = limits.max_length - 2  # The stem and the global pooling are always there.
        blocks = between(1, min(limits.initial_blocks, limits.max_blocks - 1, room), rng)
        dense = 0
        if rng.random() < limits.dense_probability and "dense" not in self.banned:
            dense = between(0, min(limits.max_dense_layers, room - blocks), rng)
        return BlockGenome(
            self._stem(rng),
            tuple(self._new_block(rng) for _ in range(blocks)),
            self._global_pool(rng),
            tuple(self._dense(rng) for _ in range(dense)),
        )

    def cross(
        self, first: BlockGenome, second: BlockGenome, swap_probability: float, rng: Generator
    ) -> tuple[BlockGenome, BlockGenome]:
        """Figure 4: units of one type are paired by position, and each pair may swap."""
        one, other = list(first.units), list(second.units)
        for here, there in counterparts(first.units, second.units, UNIT_TYPES):
            if rng.random() < swap_probability:
                one[here], other[there] = other[there], one[here]
        return BlockGenome.from_units(one), BlockGenome.from_units(other)

    def mutate(self, genome: BlockGenome, rng: Generator) -> BlockGenome:
        """Algorithm 2, redrawn until it changes something and stays within the limits."""
        while True:
            units: list[Unit] = []
            for unit in genome.units:
                if rng.random() < 1 / len(genome.units):
                    units += self.mutate_unit(unit, pick(get_args(Mutation), rng), rng)
                else:
                    units.append(unit)
            mutant = BlockGenome.from_units(units)
            if mutant != genome and self.contains(mutant):
                return mutant

    def mutate_unit(self, unit: Unit, mutation: Mutation, rng: Generator) -> list[Unit]:
        """Return the units that take this one's place."""
        if mutation == "reset" or not isinstance(unit, Block | Dense):
            return [self._reset(unit, rng)]
        if mutation == "add":
            return [unit, self._new_block(rng) if isinstance(unit, Block) else self._dense(rng)]
        return [unit, unit] if mutation == "duplicate" else []

    def contains(self, genome: BlockGenome) -> bool:
        return (
            self._fewest_blocks <= len(genome.blocks) < self.settings.max_blocks
            and len(genome.dense) <= self.settings.max_dense_layers
            and 2 + len(genome.blocks) + len(genome.dense) <= self.settings.max_length
            and all(map(self._holds, genome.blocks))
            and not (self.banned and self.banned & self.network(genome).parts)
        )

    def shrink(self, genome: BlockGenome) -> BlockGenome | None:
        """Cut the head first, where most parameters go, then the widest block, then the stem."""
        if genome.global_pool != GlobalPool("average"):
            return replace(genome, global_pool=GlobalPool("average"))
        if genome.dense:
            return replace(genome, dense=genome.dense[:-1])
        blocks = list(genome.blocks)
        for at in sorted(range(len(blocks)), key=lambda at: -_channels(blocks[at])):
            if narrower := _narrow(blocks[at]):
                blocks[at] = narrower
                return replace(genome, blocks=tuple(blocks))
        if genome.stem.conv.filters > FILTERS[0]:
            return replace(genome, stem=replace(genome.stem, conv=_halve(genome.stem.conv)))
        if len(blocks) > 1:
            return replace(genome, blocks=genome.blocks[:-1])
        stem = Stem(self._thinnest, None if "pool" in self.banned else "max")
        convs = (stem.conv,) * len(self._smallest_block.convs)
        only_block = replace(self._smallest_block, convs=convs, pool=stem.pool)
        smallest = BlockGenome(stem, (only_block,), GlobalPool("average"), ())
        return None if genome == smallest else smallest

    @property
    def _thinnest(self) -> Conv:
        return replace(THINNEST, activation=self._activations[0])

    @cached_property
    def _activations(self) -> list[Activation]:
        return [activation for activation in ACTIVATIONS if activation not in self.banned]

    def _holds(self, block: Block) -> bool:
        return block.is_papers and self._within_limits(block, FILTERS[0])

    def _within_limits(self, block: Block, fewest_filters: int) -> bool:
        limits, filters = self.settings, [conv.filters for conv in block.convs]
        return (
            block.width <= limits.max_width
            and 1 <= len(filters) <= limits.max_depth
            and block.width * max(fewest_filters, *filters) <= limits.max_channels
        )

    def _adopt(self, block: Block) -> Block | None:
        """A shortcut without a convolution sets the last filters, whatever their gene says."""
        last = block.convs[-1]
        filters = max(1, min(last.filters, self.settings.max_channels // block.width))
        block = replace(block, convs=(*block.convs[:-1], replace(last, filters=filters)))
        return block if self._holds(block) else None

    def _own(self, genome: BlockGenome) -> BlockGenome:
        """With this space's genes and no others."""
        stem = Stem(replace(genome.stem.conv, stride=1), genome.stem.pool)
        pooling = genome.global_pool if genome.global_pool in GLOBAL_POOLS else GLOBAL_POOLS[0]
        return BlockGenome(stem, genome.blocks, pooling, genome.dense)

    def _reset(self, unit: Unit, rng: Generator) -> Unit:
        match unit:
            case Stem():
                return self._stem(rng)
            case Block():
                return self._block(unit.width, len(unit.convs), rng)
            case Dense():
                return self._dense(rng)
        return self._global_pool(rng)

    def _stem(self, rng: Generator) -> Stem:
        return Stem(self._conv(1, rng), self._pool(rng))

    def _new_block(self, rng: Generator) -> Block:
        widest = min(self.settings.max_width, self.settings.max_channels // FILTERS[0])
        return self._block(between(1, widest, rng), between(1, self.settings.max_depth, rng), rng)

    def _block(self, width: int, depth: int, rng: Generator) -> Block:
        return Block(
            width=width,
            convs=tuple(self._conv(width, rng) for _ in range(depth)),
            shortcut_kernel=pick(KERNELS, rng),
            shortcut_activation=pick(self._activations, rng),
            branches_read_shortcut=pick((True, False), rng),
            merge=pick(PAPER_MERGES, rng),
            pool=self._pool(rng),
        )

    def _conv(self, width: int, rng: Generator) -> Conv:
        filters = [count for count in FILTERS if count * width <= self.settings.max_channels]
        return Conv(pick(filters, rng), pick(KERNELS, rng), pick(self._activations, rng))

    def _pool(self, rng: Generator) -> PoolMode | None:
        pooled = rng.random() < self.settings.pool_probability and "pool" not in self.banned
        return pick(POOLS, rng) if pooled else None

    def _global_pool(self, rng: Generator) -> Pooling:
        return pick(GLOBAL_POOLS, rng)

    def _dense(self, rng: Generator) -> Dense:
        return Dense(between(*DENSE_UNITS, rng), pick(self._activations, rng))


def _channels(block: Block) -> int:
    return block.width * max(conv.filters for conv in block.convs)


def _halve(conv: Conv) -> Conv:
    return replace(conv, filters=max(min(FILTERS[0], conv.filters), conv.filters // 2))


def _narrow(block: Block) -> Block | None:
    if block.width > 1:
        return replace(block, width=block.width // 2)
    thinner = replace(block, convs=tuple(_halve(conv) for conv in block.convs))
    return None if thinner == block else thinner
