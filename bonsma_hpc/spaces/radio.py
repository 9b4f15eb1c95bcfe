"""The paper's blocks with the genes that pay on I/Q data, and mutations that change one gene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from numpy.random import Generator

from bonsma_hpc.networks.layers import Conv, Dense, GlobalPool
from bonsma_hpc.spaces import blocks
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Pooling, Stem, TimingPool, Unit
from bonsma_hpc.spaces.blocks import BlockSpace
from bonsma_hpc.spaces.space import between, pick

Part = TypeVar("Part", Conv, Stem, Block, GlobalPool, TimingPool, Dense)

_ONE_GENE_SHARE = 0.75
_NEW_DENSE_SHARE = 0.25
_RESIZED_LAYER_SHARE = 0.6


@dataclass(frozen=True)
class Gene:
    options: Sequence[Any]
    ordered: bool = False
    drawn: Sequence[Any] = ()
    """What a new unit draws from, if not all options. Mutation reaches the others."""

    def draw(self, rng: Generator) -> Any:
        return pick(self.drawn or self.options, rng)

    def vary(self, value: Any, rng: Generator) -> Any:
        others = [option for option in self.options if option != value]
        if self.ordered:
            others = [o for o in others if o < value][-1:] + [o for o in others if o > value][:1]
        return pick(others, rng)

    def step(self, value: int, up: bool) -> int:
        """The next option in that direction, if there is one."""
        beyond = [option for option in self.options if (option > value if up else option < value)]
        return int((min if up else max)(beyond, default=value))


FILTERS = Gene((2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128), True, (4, 6, 8, 12, 16, 24, 32))
ACTIVATION = Gene(blocks.ACTIVATIONS)
POOL = Gene((None, *blocks.POOLS))
SWITCH = Gene((False, True))
NORMALISED = Gene((False, True), drawn=(True, True, True, False))
STEM_CONV = {
    "filters": FILTERS,
    "kernel": Gene((1, 3, 5, 7, 9, 13, 17, 25, 33), True, (5, 7, 9, 13, 17)),
    "activation": ACTIVATION,
    "stride": Gene((1, 2, 4, 8), True, (2, 4, 4)),
}
STEM = {"pool": POOL, "view": Gene((None, "polar", "lag", "powers")), "normalised": NORMALISED}
BLOCK_CONV = {
    "filters": FILTERS,
    "kernel": Gene(blocks.KERNELS, True, (1, 3, 5)),
    "activation": ACTIVATION,
}
BLOCK = {
    "width": Gene((1, 2, 4, 8, 16, 32), True, (1, 1, 1, 2)),
    "shortcut_kernel": Gene((0, *blocks.KERNELS), True, (0, 1)),
    "shortcut_activation": ACTIVATION,
    "branches_read_shortcut": SWITCH,
    "merge": Gene(
        (*blocks.MERGES, "concat_channels", None),
        drawn=("add", "multiply", "concat_channels", None),
    ),
    "pool": POOL,
    "separable": SWITCH,
    "normalised": NORMALISED,
    "excited": SWITCH,
}
GLOBAL_POOL = {"mode": Gene(("average", "flatten"), drawn=("average",))}
DENSE = {
    "units": Gene((8, 12, 16, 24, 32, 48, 64, 128, 256), True, (8, 16, 32)),
    "activation": ACTIVATION,
}
TIMING_POOL = {
    "period": Gene((2, 3, 4, 5, 6, 8, 10, 12, 16), True, (4, 8, 16)),
    "units": DENSE["units"],
    "activation": ACTIVATION,
}


class RadioSpace(BlockSpace):
    def draw(self, rng: Generator) -> BlockGenome:
        """Filter counts lie around one that is drawn for the network, so that sizes spread."""
        genome, typical = super().draw(rng), FILTERS.draw(rng)

        def scaled(conv: Conv, width: int) -> Conv:
            filters = pick((typical, FILTERS.vary(typical, rng)), rng)
            return replace(conv, filters=min(filters, self.settings.max_channels // width))

        if isinstance(genome.global_pool, TimingPool):
            genome = _with_stride_alone(genome, genome.global_pool.period // pick((2, 4, 4), rng))
        return replace(
            genome,
            stem=replace(genome.stem, conv=scaled(genome.stem.conv, 1)),
            blocks=tuple(
                replace(block, convs=tuple(scaled(conv, block.width) for conv in block.convs))
                for block in genome.blocks
            ),
            dense=genome.dense[:1],
        )

    def mutate(self, genome: BlockGenome, rng: Generator) -> BlockGenome:
        if (share := self.settings.resize_probability) and rng.random() < share:
            mutant = _resized(genome, pick((True, False), rng), rng)
            if self._is_new(mutant, genome):
                return mutant
        if rng.random() >= _ONE_GENE_SHARE:
            return super().mutate(genome, rng)
        while True:
            units = list(genome.units)
            at = between(0, len(units) - 1, rng)
            units[at : at + 1] = self._change_gene(units[at], rng)
            mutant = BlockGenome.from_units(units)
            if self._is_new(mutant, genome):
                return mutant

    def contains(self, genome: BlockGenome) -> bool:
        limits = self.settings
        return super().contains(genome) and all(
            block.width <= limits.max_width
            and 1 <= len(block.convs) <= limits.max_depth
            and all(block.width * conv.filters <= limits.max_channels for conv in block.convs)
            for block in genome.blocks
        )

    def _is_new(self, mutant: BlockGenome, genome: BlockGenome) -> bool:
        return self.contains(mutant) and self.network(mutant) != self.network(genome)

    def _change_gene(self, unit: Unit, rng: Generator) -> list[Unit]:
        in_conv = rng.random() < 0.5
        match unit:
            case Stem() if in_conv:
                return [replace(unit, conv=_vary(unit.conv, STEM_CONV, rng))]
            case Stem():
                return [_vary(unit, STEM, rng)]
            case Block() if in_conv:
                convs = list(unit.convs)
                at = between(0, len(convs) - 1, rng)
                varied = [_vary(convs[at], BLOCK_CONV, rng)]
                convs[at : at + 1] = pick((varied, varied, varied, [], [convs[at], *varied]), rng)
                return [replace(unit, convs=tuple(convs))]
            case Block():
                return [_vary(unit, BLOCK, rng)]
            # In the paper's space, a network without a dense layer can never gain one.
            case GlobalPool() | TimingPool() if rng.random() < _NEW_DENSE_SHARE:
                return [unit, self._dense(rng)]
            case GlobalPool():
                return [_vary(unit, GLOBAL_POOL, rng) if in_conv else self._global_pool(rng)]
            case TimingPool():
                return [_vary(unit, TIMING_POOL, rng)]
            case Dense():
                return [_vary(unit, DENSE, rng)]

    def _stem(self, rng: Generator) -> Stem:
        return replace(
            Stem(Conv(**_draw(STEM_CONV, rng)), **_draw(STEM, rng)), pool=self._pool(rng)
        )

    def _new_block(self, rng: Generator) -> Block:
        limits = self.settings
        width = min(BLOCK["width"].draw(rng), limits.max_width)
        return self._block(width, between(1, min(2, limits.max_depth), rng), rng)

    def _block(self, width: int, depth: int, rng: Generator) -> Block:
        convs = tuple(Conv(**_draw(BLOCK_CONV, rng)) for _ in range(depth))
        return replace(Block(convs=convs, **_draw(BLOCK, rng)), width=width, pool=self._pool(rng))

    def _global_pool(self, rng: Generator) -> Pooling:
        if rng.random() < 0.5:
            return TimingPool(**_draw(TIMING_POOL, rng))
        return GlobalPool(**_draw(GLOBAL_POOL, rng))

    def _dense(self, rng: Generator) -> Dense:
        return Dense(**_draw(DENSE, rng))


def _with_stride_alone(genome: BlockGenome, stride: int) -> BlockGenome:
    """Drawn apart, a stride and poolings would seldom leave several timings in a period."""
    stem = replace(genome.stem, conv=replace(genome.stem.conv, stride=stride), pool=None)
    return replace(genome, stem=stem, blocks=tuple(replace(b, pool=None) for b in genome.blocks))


def _resized(genome: BlockGenome, up: bool, rng: Generator) -> BlockGenome:
    """Most layers a step wider, or narrower: one gene at a time moves along the front slowly."""

    def stepped(part: Part, name: str, gene: Gene) -> Part:
        if rng.random() < _RESIZED_LAYER_SHARE:
            return replace(part, **{name: gene.step(getattr(part, name), up)})  # type: ignore[arg-type]
        return part

    def convs(*layers: Conv) -> tuple[Conv, ...]:
        return tuple(stepped(conv, "filters", FILTERS) for conv in layers)

    return BlockGenome(
        replace(genome.stem, conv=convs(genome.stem.conv)[0]),
        tuple(replace(block, convs=convs(*block.convs)) for block in genome.blocks),
        stepped(pool, "units", DENSE["units"])
        if isinstance(pool := genome.global_pool, TimingPool)
        else pool,
        tuple(stepped(dense, "units", DENSE["units"]) for dense in genome.dense),
    )


def _draw(genes: dict[str, Gene], rng: Generator) -> dict[str, Any]:
    return {name: gene.draw(rng) for name, gene in genes.items()}


def _vary(part: Part, genes: dict[str, Gene], rng: Generator) -> Part:
    name = pick(list(genes), rng)
    return replace(part, **{name: genes[name].vary(getattr(part, name), rng)})
