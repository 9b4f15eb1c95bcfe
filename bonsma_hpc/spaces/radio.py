"""The paper's blocks beside layers that know about signals, and mutations that change one gene."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from numpy.random import Generator

from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.layers import Conv, Dense, GlobalPool
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Product
from bonsma_hpc.spaces import genes
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Pooling, Stem, TimingPool, Unit
from bonsma_hpc.spaces.blocks import BlockSpace
from bonsma_hpc.spaces.genes import FILTERS, Gene, Genes, narrowed
from bonsma_hpc.spaces.space import between, pick

Part = TypeVar("Part", bound=Conv | Unit)

_GENES: dict[type, Genes] = {
    Stem: genes.STEM,
    Block: genes.BLOCK,
    GlobalPool: genes.GLOBAL_POOL,
    TimingPool: genes.TIMING_POOL,
    Dense: genes.DENSE,
    FilterBank: genes.BANK,
    Lines: genes.LINES,
}
_ONE_GENE_SHARE = 0.75
_NEW_UNIT_SHARE = 0.25
_RESIZED_LAYER_SHARE = 0.6
# Of new stems and poolings, those that read I and Q and that pool by timing.
_LOCKED_SHARE, _UNLOCKED_SHARE = 0.6, 0.1


@dataclass(frozen=True)
class RadioSpace(BlockSpace):
    locked: bool = False
    """It changes only what is drawn most: the genes that use a fixed phase and timing."""
    needs = frozenset({"conv", "global_pool"})
    _fewest_blocks: ClassVar[int] = 0

    def __post_init__(self) -> None:
        if not self._stem_views:
            raise BadInput(
                "A network of the space radio reads iq or a product, and none is allowed. Add one "
                "to space.views. Products need products in space.layers, and cross filter_bank too."
            )

    @cached_property
    def banned(self) -> frozenset[str]:
        banned = self.settings.banned
        return banned | {"cross"} if "filter_bank" in banned else banned

    @cached_property
    def _stem_views(self) -> list[tuple[Product, ...]]:
        """The products that a stem may read, fewest first. None of them means I and Q."""
        options = narrowed(genes.STEM["products"], self.banned).options
        return [products for products in options if products or "iq" not in self.banned]

    def draw(self, rng: Generator) -> BlockGenome:
        """Filter counts lie around one that is drawn for the network, so that sizes spread."""
        genome, typical = super().draw(rng), FILTERS.draw(rng)

        def scaled(conv: Conv, width: int) -> Conv:
            filters = pick((typical, FILTERS.vary(typical, rng)), rng)
            return replace(conv, filters=min(filters, self.settings.max_channels // width))

        if isinstance(genome.global_pool, TimingPool):
            genome = _with_stride_alone(genome, genome.global_pool.period // pick((2, 4, 4), rng))
        # The filters and products do the work of a block.
        blocks = genome.blocks[1:] if genome.stem.products else genome.blocks
        return replace(
            genome,
            stem=replace(genome.stem, conv=scaled(genome.stem.conv, 1)),
            blocks=tuple(
                replace(block, convs=tuple(scaled(conv, block.width) for conv in block.convs))
                for block in blocks
            ),
            dense=genome.dense[:1],
            bank=FilterBank(**self._draw(genes.BANK, rng)),
            lines=Lines(**self._draw(genes.LINES, rng)),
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

    def shrink(self, genome: BlockGenome) -> BlockGenome | None:
        """The step that saves most, so that a network ends near the cap and keeps its design."""

        def cost(candidate: BlockGenome) -> int:
            network = self.network(candidate)
            return network.parameters * network.macs

        best = min(_reductions(genome), key=cost, default=genome)
        if cost(best) < cost(genome):
            return best
        conv = replace(self._thinnest, filters=min(FILTERS.options), stride=8)
        bare = Stem(conv, None, products=self._stem_views[0])
        smallest = replace(genome, stem=bare, blocks=(), global_pool=GlobalPool("average"))
        return None if genome == smallest else smallest

    def _holds(self, block: Block) -> bool:
        return self._within_limits(block, 1)

    def _own(self, genome: BlockGenome) -> BlockGenome:
        """Filters and lines are genes even where unused. Cross products need two filters."""
        bank = genome.bank if genome.bank and genome.bank.filters > 1 else FilterBank(3, 13)
        return replace(genome, bank=bank, lines=genome.lines or Lines(()))

    def _is_new(self, mutant: BlockGenome, genome: BlockGenome) -> bool:
        return self.contains(mutant) and self.network(mutant) != self.network(genome)

    def _change_gene(self, unit: Unit, rng: Generator) -> list[Unit]:
        in_conv = rng.random() < 0.5
        match unit:
            # The paper's mutations add a block only beside another, and likewise a dense layer.
            case Stem() if rng.random() < _NEW_UNIT_SHARE / 2:
                return [unit, self._new_block(rng)]
            case GlobalPool() | TimingPool() if rng.random() < _NEW_UNIT_SHARE:
                return [unit, self._dense(rng)]
            case Stem() if in_conv:
                return [replace(unit, conv=self._vary(unit.conv, genes.STEM_CONV, rng))]
            case Block() if in_conv:
                convs = list(unit.convs)
                at = between(0, len(convs) - 1, rng)
                varied = [self._vary(convs[at], genes.BLOCK_CONV, rng)]
                convs[at : at + 1] = pick((varied, varied, varied, [], [convs[at], *varied]), rng)
                return [replace(unit, convs=tuple(convs))]
            case GlobalPool() if not in_conv:
                return [self._global_pool(rng)]
        return [self._vary(unit, _GENES[type(unit)], rng)]

    def _reset(self, unit: Unit, rng: Generator) -> Unit:
        if isinstance(unit, FilterBank | Lines):
            return type(unit)(**self._draw(_GENES[type(unit)], rng))
        return super()._reset(unit, rng)

    def _stem(self, rng: Generator) -> Stem:
        stem = Stem(Conv(**self._draw(genes.STEM_CONV, rng)), **self._draw(genes.STEM, rng))
        if "iq" in self.banned:
            return replace(stem, pool=None, products=stem.products or pick(self._stem_views, rng))
        if stem.products and not self._counts_on_locking(rng):
            return replace(stem, pool=None)
        conv = replace(stem.conv, kernel=pick(genes.IQ_KERNELS, rng))
        return replace(stem, conv=conv, products=(), pool=self._pool(rng))

    def _new_block(self, rng: Generator) -> Block:
        limits = self.settings
        width = min(genes.BLOCK["width"].draw(rng), limits.max_width)
        return self._block(width, between(1, min(2, limits.max_depth), rng), rng)

    def _block(self, width: int, depth: int, rng: Generator) -> Block:
        convs = tuple(Conv(**self._draw(genes.BLOCK_CONV, rng)) for _ in range(depth))
        block = Block(convs=convs, **self._draw(genes.BLOCK, rng))
        return replace(block, width=width, pool=self._pool(rng))

    def _global_pool(self, rng: Generator) -> Pooling:
        if self._counts_on_locking(rng) and "fold" not in self.banned:
            return TimingPool(**self._draw(genes.TIMING_POOL, rng))
        return GlobalPool(**self._draw(genes.GLOBAL_POOL, rng))

    def _dense(self, rng: Generator) -> Dense:
        return Dense(**self._draw(genes.DENSE, rng))

    def _draw(self, table: Genes, rng: Generator) -> dict[str, Any]:
        return {name: narrowed(gene, self.banned).draw(rng) for name, gene in table.items()}

    def _vary(self, part: Part, table: Genes, rng: Generator) -> Part:
        name = pick(list(table), rng)
        varied = narrowed(table[name], self.banned).vary(getattr(part, name), rng)
        return replace(part, **{name: varied})

    def _counts_on_locking(self, rng: Generator) -> bool:
        return rng.random() < (_LOCKED_SHARE if self.locked else _UNLOCKED_SHARE)


def _with_stride_alone(genome: BlockGenome, stride: int) -> BlockGenome:
    """Drawn apart, a stride and poolings would seldom leave several timings in a period."""
    stem = replace(genome.stem, conv=replace(genome.stem.conv, stride=stride), pool=None)
    return replace(genome, stem=stem, blocks=tuple(replace(b, pool=None) for b in genome.blocks))


def _reductions(genome: BlockGenome) -> Iterator[BlockGenome]:
    """The genome with one thing less, or one number a step cheaper."""
    stem, bank, lines = genome.stem, genome.bank, genome.lines
    assert bank and lines

    def less(items: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
        return (items[:at] + items[at + 1 :] for at in range(len(items)))

    yield from (replace(genome, blocks=blocks) for blocks in less(genome.blocks))
    yield from (replace(genome, dense=dense) for dense in less(genome.dense))
    yield from (replace(genome, lines=replace(lines, lines=kept)) for kept in less(lines.lines))
    for products in filter(None, less(stem.products)):
        yield replace(genome, stem=replace(stem, products=products))
    if isinstance(genome.global_pool, TimingPool):
        yield replace(genome, global_pool=GlobalPool("average"))
    for name in genes.BANK:
        yield replace(genome, bank=_stepped(bank, name, genes.BANK[name], up=False))
    for name in ("filters", "kernel", "stride"):
        conv = _stepped(stem.conv, name, genes.STEM_CONV[name], up=name == "stride")
        yield replace(genome, stem=replace(stem, conv=conv))


def _stepped(part: Part, name: str, gene: Gene, up: bool) -> Part:
    return replace(part, **{name: gene.step(getattr(part, name), up)})  # type: ignore[arg-type]


def _resized(genome: BlockGenome, up: bool, rng: Generator) -> BlockGenome:
    """Most layers a step wider, or narrower: one gene at a time moves along the front slowly."""

    def stepped(part: Part, name: str, gene: Gene) -> Part:
        return _stepped(part, name, gene, up) if rng.random() < _RESIZED_LAYER_SHARE else part

    def convs(*layers: Conv) -> tuple[Conv, ...]:
        return tuple(stepped(conv, "filters", FILTERS) for conv in layers)

    return BlockGenome(
        replace(genome.stem, conv=convs(genome.stem.conv)[0]),
        tuple(replace(block, convs=convs(*block.convs)) for block in genome.blocks),
        stepped(pool, "units", genes.DENSE["units"])
        if isinstance(pool := genome.global_pool, TimingPool)
        else pool,
        tuple(stepped(dense, "units", genes.DENSE["units"]) for dense in genome.dense),
        genome.bank and stepped(genome.bank, "filters", genes.BANK["filters"]),
        genome.lines,
    )
