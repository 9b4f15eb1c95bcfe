"""From a network back to a block genome."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from bonsma_hpc.networks.layers import (
    Conv,
    Dense,
    DepthwiseConv,
    Fold,
    GlobalPool,
    Merge,
    Norm,
    Pool,
    PoolMode,
)
from bonsma_hpc.networks.network import Network, Node
from bonsma_hpc.networks.signal_layers import FilterBank, Lines, Products
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Stem, TimingPool

Kind = TypeVar("Kind")


def recognise(
    network: Network,
    lower: Callable[[BlockGenome], Network],
    adopt: Callable[[Block], Block | None],
) -> BlockGenome | None:
    """The genome of fewest blocks that `lower` turns into `network`, if there is one.

    Nothing marks where a block ends, so every end is tried. `adopt` gives a block as the space
    would hold it, or None.
    """
    nodes = network.nodes
    kinds = [node.layer.kind for node in nodes]
    if "conv" not in kinds or "global_pool" not in kinds:
        return None
    start = conv_at = kinds.index("conv")
    for kind in ("conv", "norm", "pool"):
        start += kinds[start] == kind
    head = len(kinds) - 1 - kinds[::-1].index("global_pool")
    front, stem, tail = nodes[:conv_at], nodes[conv_at:start], nodes[head:-1]
    conv, products = _all(Conv, stem)[0], _first(Products, front) or Products(())
    stride = conv.stride << len(_all(Pool, front))
    bare = BlockGenome(
        Stem(
            Conv(conv.filters, conv.kernel, conv.activation, stride=stride),
            _pool_mode(stem),
            _first(Norm, stem),
            products.products,
            products.lag,
        ),
        (),
        _all(GlobalPool, tail)[0],
        tuple(_all(Dense, tail)),
        _first(FilterBank, front),
        _first(Lines, tail),
    )
    timing = nodes[head - 2 : head]
    fold, judge = _first(Fold, timing), _first(Conv, timing)
    end = head - 2 if fold else head
    reached, queue = {start: bare}, [start]
    for source in queue:
        for stop in range(source + 1, end + 1):
            read = None if stop in reached else _block(nodes[source:stop], source)
            if block := read and adopt(read):
                genome = replace(bare, blocks=(*reached[source].blocks, block))
                if lower(genome).nodes[:stop] == nodes[:stop]:
                    reached[stop] = genome
                    queue.append(stop)
    if (whole := reached.get(end)) and fold and judge:
        pooling = TimingPool(fold.period * whole.decimation, judge.filters, judge.activation)
        whole = replace(whole, global_pool=pooling)
    return whole if whole and lower(whole) == network else None


def _block(nodes: Sequence[Node], source: int) -> Block | None:
    """The block that these nodes are, if they are one."""
    convs, taps = [], 0
    for layer in (node.layer for node in nodes):
        if isinstance(layer, Conv):
            convs.append(Conv(layer.filters, taps or layer.kernel, layer.activation))
        taps = layer.kernel if isinstance(layer, DepthwiseConv) else 0
    modes = [merge.mode for merge in _all(Merge, nodes)]
    merge = modes[0] if modes and modes[0] != "gate" else None
    # A merge whose second input is the block's first node has a convolved shortcut.
    convolved = merge and any(node.inputs[1:] == (source + 1,) for node in nodes)
    shortcut = convs.pop(0) if convolved and convs else Conv(0, 0, "linear")
    if not convs:
        return None
    return Block(
        width=max(conv.branches for conv in _all(Conv, nodes)),
        convs=tuple(convs),
        shortcut_kernel=shortcut.kernel,
        shortcut_activation=shortcut.activation,
        branches_read_shortcut=bool(convolved) and nodes[1].inputs != (source,),
        merge=merge,
        pool=_pool_mode(nodes),
        separable=bool(_all(DepthwiseConv, nodes)),
        norm=_first(Norm, nodes),
        excited="gate" in modes,
    )


def _all(kind: type[Kind], nodes: Sequence[Node]) -> list[Kind]:
    return [node.layer for node in nodes if isinstance(node.layer, kind)]


def _first(kind: type[Kind], nodes: Sequence[Node]) -> Kind | None:
    return next(iter(_all(kind, nodes)), None)


def _pool_mode(nodes: Sequence[Node]) -> PoolMode | None:
    return next((pool.mode for pool in _all(Pool, nodes)), None)
