"""A stem, blocks and a head (the paper's Figures 2 and 3), and the network that they stand for.

The genes that have defaults are ours, and only the radio space sets them.
"""

import math
from collections.abc import Container
from dataclasses import dataclass, replace

from bonsma_hpc.networks.layers import (
    Activation,
    Conv,
    Dense,
    DepthwiseConv,
    Fold,
    GlobalPool,
    Merge,
    MergeMode,
    Norm,
    Pool,
    PoolMode,
)
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Product, Products

PAPER_MERGES: tuple[MergeMode, ...] = ("add", "multiply", "concat_time")


@dataclass(frozen=True)
class Stem:
    conv: Conv
    pool: PoolMode | None
    norm: Norm | None = None
    products: tuple[Product, ...] = ()
    """Those of the filtered signals that it reads. Without any, it reads I and Q."""
    lag: int = 1


@dataclass(frozen=True)
class Block:
    """`width` branches of the same convolutions, merged with a convolved shortcut."""

    width: int
    convs: tuple[Conv, ...]
    shortcut_kernel: int
    """0 for no convolution: the branches then end with as many channels as the block's input."""
    shortcut_activation: Activation
    branches_read_shortcut: bool
    """The paper's dimensionality reduction "before" (True) or "after" (False)."""
    merge: MergeMode | None
    """None for bare convolutions, without a shortcut."""
    pool: PoolMode | None
    separable: bool = False
    norm: Norm | None = None
    excited: bool = False
    """Squeeze-and-excite after the merge."""

    @property
    def is_papers(self) -> bool:
        ours = self.separable or self.norm or self.excited or not self.shortcut_kernel
        return self.merge in PAPER_MERGES and not ours


@dataclass(frozen=True)
class TimingPool:
    """Global pooling that finds the symbol timing.

    It averages the frame at each timing apart, lets one layer judge each average, and keeps
    every unit's strongest answer. A plain average would blur the constellation with the samples
    between symbols.
    """

    period: int
    """In samples of the frame, so that it stays right when a stride or a pooling changes."""
    units: int
    activation: Activation


Pooling = GlobalPool | TimingPool
Unit = Stem | Block | Pooling | Dense | FilterBank | Lines
UNIT_TYPES = Stem, Block, Pooling, Dense, FilterBank, Lines


@dataclass(frozen=True)
class BlockGenome:
    stem: Stem
    blocks: tuple[Block, ...]
    global_pool: Pooling
    dense: tuple[Dense, ...]
    bank: FilterBank | None = None
    lines: Lines | None = None
    """A second path to the head, from the filtered signals. Its list may be empty."""

    @property
    def units(self) -> tuple[Unit, ...]:
        signal_units = (unit for unit in (self.bank, self.lines) if unit)
        return (self.stem, *self.blocks, self.global_pool, *self.dense, *signal_units)

    @classmethod
    def from_units(cls, units: list[Unit]) -> "BlockGenome":
        (stem,) = (unit for unit in units if isinstance(unit, Stem))
        (global_pool,) = (unit for unit in units if isinstance(unit, Pooling))
        return cls(
            stem,
            tuple(unit for unit in units if isinstance(unit, Block)),
            global_pool,
            tuple(unit for unit in units if isinstance(unit, Dense)),
            next((unit for unit in units if isinstance(unit, FilterBank)), None),
            next((unit for unit in units if isinstance(unit, Lines)), None),
        )

    def network(self, frame_length: int, classes: int, banned: Container[str] = ()) -> Network:
        """Of the layers that no gene switches off, those that are `banned` are left out."""
        builder = NetworkBuilder(frame_length)
        lines = self.lines if self.lines and self.lines.lines else None
        is_filtered = (lines or self.stem.products) and "filter_bank" not in banned
        filtered = builder.add(self.bank) if self.bank and is_filtered else 0
        _add_stem(builder, self.stem, filtered, banned)
        for block in self.blocks:
            _add_block(builder, block)
        if isinstance(pooling := self.global_pool, TimingPool):
            builder.add(Fold(pooling.period // math.gcd(pooling.period, self.decimation)))
            builder.add(Conv(pooling.units, 1, pooling.activation))
            builder.add(GlobalPool("max"))
        else:
            builder.add(pooling)
        if lines:
            builder.add(Merge("concat_channels"), builder.last, builder.add(lines, filtered))
            if "norm" not in banned:
                builder.add(Norm(affine=False))
        for dense in self.dense:
            builder.add(dense)
        return builder.finish(classes)

    @property
    def decimation(self) -> int:
        poolings = [self.stem.pool, *(block.pool for block in self.blocks)]
        return self.stem.conv.stride << sum(map(bool, poolings))


def _add_stem(builder: NetworkBuilder, stem: Stem, filtered: int, banned: Container[str]) -> None:
    if stem.products:
        is_lagged = "discriminator" in stem.products or "lag" in stem.products
        builder.add(Products(stem.products, stem.lag if is_lagged else 1), filtered)
        # A short kernel with a stride would skip samples, where averaging takes out noise.
        halvings = 0 if "pool" in banned else stem.conv.stride.bit_length() - 1
        for _ in range(halvings):
            builder.add(Pool("average"))
        if "norm" not in banned:
            builder.add(Norm(affine=False))
        builder.add(replace(stem.conv, stride=stem.conv.stride >> halvings))
    else:
        builder.add(stem.conv, 0)
    if stem.norm:
        builder.add(stem.norm)
    _add_pool(builder, stem.pool)


def _add_block(builder: NetworkBuilder, block: Block) -> None:
    shortcut = source = builder.last
    convs = [
        replace(conv, branches=block.width, grouped=depth > 0 and block.width > 1)
        for depth, conv in enumerate(block.convs)
    ]
    if block.shortcut_kernel and block.merge:
        channels = block.width * convs[-1].filters
        shortcut = builder.add(Conv(channels, block.shortcut_kernel, block.shortcut_activation))
    elif block.merge not in ("concat_channels", None):
        convs[-1] = replace(block.convs[-1], filters=builder.channels(source))
    tensor = shortcut if block.branches_read_shortcut else source
    for conv in convs:
        if block.separable and conv.kernel > 1:
            tensor = builder.add(DepthwiseConv(conv.kernel), tensor)
            conv = replace(conv, kernel=1)
        tensor = builder.add(conv, tensor)
    if block.merge:
        builder.add(Merge(block.merge), tensor, shortcut)
    if block.norm:
        builder.add(block.norm)
    if block.excited:
        _add_excitation(builder)
    _add_pool(builder, block.pool)


def _add_excitation(builder: NetworkBuilder) -> None:
    source = builder.last
    channels = builder.channels(source)
    builder.add(GlobalPool("average"))
    builder.add(Dense(max(2, channels // 4), "relu"))
    builder.add(Merge("gate"), source, builder.add(Dense(channels, "sigmoid")))


def _add_pool(builder: NetworkBuilder, mode: PoolMode | None) -> None:
    if mode:
        builder.add(Pool(mode))
