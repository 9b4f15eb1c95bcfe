"""SaMuNet's space in one dimension: a list of residual, dense and pooling units."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, get_args

from numpy.random import Generator

from bonsma_hpc.networks.layers import Activate, Conv, GlobalPool, Merge, Norm, Pool, PoolMode
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.settings.schema import SpaceSettings
from bonsma_hpc.spaces.space import CNN_PARTS, Space, between, pick

WIDTHS = (8, 12, 16, 24, 32, 48, 64)
GROWTHS = (4, 6, 8, 12, 16)
MOST_BLOCKS = 3
_MOST_NEW_OF_A_KIND = 4

Mutation = Literal["add", "remove", "replace"]
MUTATIONS: tuple[Mutation, ...] = get_args(Mutation)


@dataclass(frozen=True)
class ResidualUnit:
    width: int
    blocks: int


@dataclass(frozen=True)
class DenseUnit:
    growth: int
    blocks: int


Unit = ResidualUnit | DenseUnit | Pool


@dataclass(frozen=True)
class UnitGenome:
    units: tuple[Unit, ...]


_SMALLEST = UnitGenome((DenseUnit(GROWTHS[0], 1),))


@dataclass(frozen=True)
class SamunetSpace(Space[UnitGenome]):
    settings: SpaceSettings
    frame_length: int
    classes: int
    needs = CNN_PARTS | {"merge"}

    def network(self, genome: UnitGenome) -> Network:
        return _network(genome, self.frame_length, self.classes)

    def draw(self, rng: Generator) -> UnitGenome:
        while True:
            kinds = [k for k in get_args(Unit) for _ in range(between(0, _MOST_NEW_OF_A_KIND, rng))]
            genome = UnitGenome(tuple(_unit(kinds[at], rng) for at in rng.permutation(len(kinds))))
            if self.contains(genome):
                return genome

    def cross(
        self, first: UnitGenome, second: UnitGenome, swap_probability: float, rng: Generator
    ) -> tuple[UnitGenome, UnitGenome]:
        """Cut each parent at a point of its own and swap the tails, so that lengths change."""
        while True:
            here, there = between(1, len(first.units), rng), between(1, len(second.units), rng)
            one = UnitGenome(first.units[:here] + second.units[there:])
            other = UnitGenome(second.units[:there] + first.units[here:])
            if self.contains(one) and self.contains(other):
                return one, other

    def mutate(self, genome: UnitGenome, rng: Generator) -> UnitGenome:
        while True:
            if mutant := self.try_mutation(genome, pick(MUTATIONS, rng), rng):
                return mutant

    def try_mutation(
        self, genome: UnitGenome, mutation: Mutation, rng: Generator
    ) -> UnitGenome | None:
        """At a random place. None if that changes nothing or leaves the space."""
        units = list(genome.units)
        taken = 0 if mutation == "add" else 1
        at = between(0, len(units) - taken, rng)
        new = [] if mutation == "remove" else [_unit(pick(get_args(Unit), rng), rng)]
        units[at : at + taken] = new
        mutant = UnitGenome(tuple(units))
        return mutant if mutant != genome and self.contains(mutant) else None

    def contains(self, genome: UnitGenome) -> bool:
        pools = sum(isinstance(unit, Pool) for unit in genome.units)
        return (
            1 <= len(genome.units) <= self.settings.max_length
            and not isinstance(genome.units[0], Pool)
            and 2**pools <= self.frame_length
        )

    def shrink(self, genome: UnitGenome) -> UnitGenome | None:
        """Narrow every unit by a step, and then drop units from the end."""
        if (narrower := UnitGenome(tuple(map(_narrow, genome.units)))) != genome:
            return narrower
        if len(genome.units) > 1:
            return UnitGenome(genome.units[:-1])
        return None if genome == _SMALLEST else _SMALLEST


def _unit(kind: type[Unit], rng: Generator) -> Unit:
    if kind is ResidualUnit:
        return ResidualUnit(pick(WIDTHS, rng), between(1, MOST_BLOCKS, rng))
    if kind is DenseUnit:
        return DenseUnit(pick(GROWTHS, rng), between(1, MOST_BLOCKS, rng))
    return Pool(pick(get_args(PoolMode), rng))


def _narrow(unit: Unit) -> Unit:
    match unit:
        case ResidualUnit(width) if width > WIDTHS[0]:
            return replace(unit, width=WIDTHS[WIDTHS.index(width) - 1])
        case DenseUnit(growth) if growth > GROWTHS[0]:
            return replace(unit, growth=GROWTHS[GROWTHS.index(growth) - 1])
        case ResidualUnit() | DenseUnit():
            return replace(unit, blocks=max(1, unit.blocks - 1))
    return unit


@lru_cache(maxsize=1024)
def _network(genome: UnitGenome, frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)
    for unit in genome.units:
        match unit:
            case ResidualUnit(width, blocks):
                for _ in range(blocks):
                    _add_residual_block(builder, width)
            case DenseUnit(growth, blocks):
                for _ in range(blocks):
                    _add_dense_block(builder, growth)
            case Pool():
                builder.add(unit)
    builder.add(GlobalPool("average"))
    return builder.finish(classes)


def _add_residual_block(builder: NetworkBuilder, width: int) -> None:
    shortcut = builder.last
    builder.add_normalised(Conv(width, 1, "linear"), "relu")
    builder.add_normalised(Conv(width, 3, "linear"), "relu")
    residual = builder.add_normalised(Conv(width, 1, "linear"))
    if builder.channels(shortcut) != width:
        shortcut = builder.add(Conv(width, 1, "linear"), shortcut)
    builder.add(Merge("add"), residual, shortcut)
    builder.add(Activate("relu"))


def _add_dense_block(builder: NetworkBuilder, growth: int) -> None:
    source = builder.last
    # On the frame itself, a ReLU would hide three quadrants of the constellation.
    if source:
        builder.add(Norm())
        builder.add(Activate("relu"))
    builder.add_normalised(Conv(4 * growth, 1, "linear"), "relu")
    builder.add(Merge("concat_channels"), source, builder.add(Conv(growth, 3, "linear")))
