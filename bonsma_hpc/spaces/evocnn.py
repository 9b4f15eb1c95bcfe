"""EvoCNN's space in one dimension: stacked layers, each with the statistics of its weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, get_args

from numpy.random import Generator

from bonsma_hpc.networks.layers import Conv, Dense, Gaussian, GlobalPool, Pool
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.spaces.real_coded import Bounds, polynomial_mutation, simulated_binary_crossover
from bonsma_hpc.spaces.space import CNN_PARTS, Space, between, counterparts, pick

BOUNDS: dict[str, Bounds] = {
    "kernel": (2, 19),
    "filters": (3, 49),
    "halvings": (1, 2),
    "averages": (0, 1),
    "units": (1000, 1999),
    "mean": (-1, 1),
    "deviation": (0, 1),
}
MOST_LAYERS = 15
# Under a lower cap than this, dense layers are narrower in proportion.
_FULL_WIDTH_PARAMETERS = 1_000_000
_FEWEST_UNITS = 8
_MOST_NEW_OF_A_KIND = 5
_DISTRIBUTION_INDEX = 0.05
_PAIR_PROBABILITY, _GENE_PROBABILITY, _UNIT_PROBABILITY = 0.9, 0.5, 0.5


@dataclass(frozen=True)
class ConvUnit:
    kernel: int
    filters: int
    mean: float
    deviation: float


@dataclass(frozen=True)
class PoolUnit:
    halvings: int
    averages: int
    """1 for the mean, 0 for the maximum."""


@dataclass(frozen=True)
class DenseUnit:
    units: int
    mean: float
    deviation: float


Unit = ConvUnit | PoolUnit | DenseUnit


@dataclass(frozen=True)
class StackGenome:
    """Convolutions and poolings, then the hidden dense layers."""

    units: tuple[Unit, ...]


@dataclass(frozen=True)
class EvocnnSpace(Space[StackGenome]):
    max_parameters: int
    scale_initial_weights: bool
    frame_length: int
    classes: int
    needs = CNN_PARTS | {"dense"}

    @cached_property
    def bounds(self) -> dict[str, Bounds]:
        scale = min(1, self.max_parameters / _FULL_WIDTH_PARAMETERS)
        fewest = max(_FEWEST_UNITS, round(BOUNDS["units"][0] * scale))
        return BOUNDS | {"units": (fewest, 2 * fewest - 1)}

    def network(self, genome: StackGenome) -> Network:
        return _network(genome, self.scale_initial_weights, self.frame_length, self.classes)

    def draw(self, rng: Generator) -> StackGenome:
        mixed: list[type[Unit]] = [ConvUnit] * between(0, _MOST_NEW_OF_A_KIND - 1, rng)
        mixed += [PoolUnit] * between(1, _MOST_NEW_OF_A_KIND, rng)
        kinds: list[type[Unit]] = [ConvUnit, *(mixed[at] for at in rng.permutation(len(mixed)))]
        kinds += [DenseUnit] * between(0, 1, rng)
        return StackGenome(tuple(self._draw_unit(kind, rng) for kind in kinds))

    def cross(
        self, first: StackGenome, second: StackGenome, swap_probability: float, rng: Generator
    ) -> tuple[StackGenome, StackGenome]:
        """Layers of one type are paired in order, and each pair may blend its genes."""
        one, other = list(first.units), list(second.units)
        for here, there in counterparts(first.units, second.units, get_args(Unit)):
            if rng.random() < _PAIR_PROBABILITY:
                one[here], other[there] = self._blend(one[here], other[there], rng)
        return StackGenome(tuple(one)), StackGenome(tuple(other))

    def mutate(self, genome: StackGenome, rng: Generator) -> StackGenome:
        while True:
            units: list[Unit] = []
            for unit in genome.units:
                mutating = rng.random() < _UNIT_PROBABILITY
                units += self._mutate_unit(unit, rng) if mutating else [unit]
            # The output layer has no genes, but like any other it may gain a layer before it.
            if rng.random() < _UNIT_PROBABILITY / 3:
                units.append(self._draw_unit(DenseUnit, rng))
            mutant = StackGenome(tuple(units))
            if mutant != genome and self.contains(mutant):
                return mutant

    def contains(self, genome: StackGenome) -> bool:
        return 1 <= len(genome.units) < MOST_LAYERS and isinstance(genome.units[0], ConvUnit)

    def shrink(self, genome: StackGenome) -> StackGenome | None:
        """Drop the dense layers, pool what is flattened, and then thin the convolutions."""
        if isinstance(genome.units[-1], DenseUnit):
            return StackGenome(genome.units[:-1])
        halvings = sum(unit.halvings for unit in genome.units if isinstance(unit, PoolUnit))
        pooled = StackGenome((*genome.units, PoolUnit(2, 1)))
        if self.frame_length >> halvings > 1 and self.contains(pooled):
            return pooled
        if (thinner := StackGenome(tuple(map(_thin, genome.units)))) != genome:
            return thinner
        pools = min(MOST_LAYERS - 2, self.frame_length.bit_length() // 2)
        smallest = StackGenome((genome.units[0], *[PoolUnit(2, 1)] * pools))
        return None if genome == smallest else smallest

    def _draw_unit(self, kind: type[Unit], rng: Generator) -> Unit:
        def gene(name: str, whole: bool) -> float:
            low, high = self.bounds[name]
            return between(int(low), int(high), rng) if whole else rng.uniform(low, high)

        whole = {field.name: field.type is int for field in fields(kind)}
        return _unit_of(kind, lambda name: gene(name, whole[name]))

    def _blend(self, one: Unit, other: Unit, rng: Generator) -> tuple[Unit, Unit]:
        pairs = {f.name: (getattr(one, f.name), getattr(other, f.name)) for f in fields(one)}
        for name, (ours, theirs) in pairs.items():
            if rng.random() < _GENE_PROBABILITY:
                pairs[name] = simulated_binary_crossover(
                    ours, theirs, self.bounds[name], _DISTRIBUTION_INDEX, rng
                )
        kind = type(one)
        return _unit_of(kind, lambda n: pairs[n][0]), _unit_of(kind, lambda n: pairs[n][1])

    def _mutate_unit(self, unit: Unit, rng: Generator) -> list[Unit]:
        """Return the units that take this one's place."""

        def moved(name: str) -> float:
            value, bounds = getattr(unit, name), self.bounds[name]
            return polynomial_mutation(value, bounds, _DISTRIBUTION_INDEX, rng)

        match pick(("add", "modify", "delete"), rng):
            case "add" if isinstance(unit, DenseUnit):
                return [self._draw_unit(DenseUnit, rng), unit]
            case "add":
                return [self._draw_unit(ConvUnit if rng.random() < 0.5 else PoolUnit, rng), unit]
            case "modify":
                return [_unit_of(type(unit), moved)]
        return []


def _unit_of(kind: type[Unit], gene: Callable[[str], float]) -> Unit:
    """Fractions are rounded too, so that no id hangs on the last bit of a power."""
    genes: dict[str, Any] = {
        field.name: round(gene(field.name), None if field.type is int else 3)
        for field in fields(kind)
    }
    return kind(**genes)


def _thin(unit: Unit) -> Unit:
    if not isinstance(unit, ConvUnit):
        return unit
    kernel, filters = (max(int(BOUNDS[n][0]), getattr(unit, n) // 2) for n in ("kernel", "filters"))
    return replace(unit, kernel=kernel, filters=filters)


@lru_cache(maxsize=1024)
def _network(genome: StackGenome, scaled: bool, frame_length: int, classes: int) -> Network:
    builder = NetworkBuilder(frame_length)

    def weights(unit: ConvUnit | DenseUnit, taps: int) -> Gaussian:
        """Scaled, the middle of the genes' ranges is LeCun's rule."""
        if not scaled:
            return unit.mean, unit.deviation
        inputs = taps * builder.channels(builder.last)
        return unit.mean / inputs, 2 * unit.deviation / math.sqrt(inputs)

    for unit in genome.units:
        if isinstance(unit, ConvUnit):
            conv = Conv(
                unit.filters, unit.kernel, "linear", initial_weights=weights(unit, unit.kernel)
            )
            builder.add_normalised(conv, "relu")
        elif isinstance(unit, PoolUnit):
            for _ in range(unit.halvings):
                builder.add(Pool("average" if unit.averages else "max"))
    builder.add(GlobalPool("flatten"))
    for unit in genome.units:
        if isinstance(unit, DenseUnit):
            builder.add_normalised(Dense(unit.units, "linear", weights(unit, 1)), "relu")
    return builder.finish(classes)
