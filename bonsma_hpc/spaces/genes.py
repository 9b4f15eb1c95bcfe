"""The genes of the radio space: what each can be, and what a new network draws."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from numpy.random import Generator

from bonsma_hpc.networks.layers import Norm
from bonsma_hpc.spaces import blocks
from bonsma_hpc.spaces.space import pick


@dataclass(frozen=True, eq=False)
class Gene:
    options: Sequence[Any]
    ordered: bool = False
    drawn: Sequence[Any] = ()
    """What a new unit draws from, if not all options. Mutation reaches the others."""
    needs: tuple[str, ...] = ()
    """The layers and activations that come with any option but None, False or ()."""

    def draw(self, rng: Generator) -> Any:
        return pick(self.drawn or self.options, rng)

    def vary(self, value: Any, rng: Generator) -> Any:
        others = [option for option in self.options if option != value]
        if self.ordered:
            others = [o for o in others if o < value][-1:] + [o for o in others if o > value][:1]
        return pick(others or [value], rng)

    def step(self, value: int, up: bool) -> int:
        """The next option in that direction, if there is one."""
        beyond = [option for option in self.options if (option > value if up else option < value)]
        return int((min if up else max)(beyond, default=value))


@dataclass(frozen=True, eq=False)
class SetGene(Gene):
    """Any subset of some names, in a fixed order. A mutation adds or removes one."""

    chances: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, *needs: str, **chances: float) -> "SetGene":
        """A new unit has each name with its own chance."""
        sizes = range(len(chances) + 1)
        subsets = [subset for n in sizes for subset in itertools.combinations(chances, n)]
        return cls(subsets, needs=needs, chances=chances)

    def draw(self, rng: Generator) -> tuple[str, ...]:
        drawn = (name for name, chance in self.chances.items() if rng.random() < chance)
        return tuple(name for name in drawn if (name,) in self.options)

    def vary(self, value: tuple[str, ...], rng: Generator) -> Any:
        return pick([o for o in self.options if len({*o} ^ {*value}) == 1] or [value], rng)


@cache
def narrowed(gene: Gene, banned: frozenset[str]) -> Gene:
    def allowed(option: Any) -> bool:
        names = option if isinstance(option, tuple) else (option,)
        return not option or banned.isdisjoint((*gene.needs, *names))

    options, drawn = (tuple(filter(allowed, listed)) for listed in (gene.options, gene.drawn))
    return replace(gene, options=options, drawn=drawn)


Genes = dict[str, Gene]

FILTERS = Gene(
    (2, 3, 4, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128), True, (4, 6, 8, 12, 16, 24, 32)
)
ACTIVATION = Gene(blocks.ACTIVATIONS, drawn=("relu", "relu", "selu", "selu", "tanh", "linear"))
POOL = Gene((None, *blocks.POOLS), needs=("pool",))
SWITCH = Gene((False, True))
NORM = Gene((None, Norm(affine=False), Norm()), drawn=(Norm(affine=False), Norm()), needs=("norm",))

BANK = {
    "filters": Gene((2, 3, 4, 5, 6, 8), True, (2, 2, 3, 3, 4)),
    "kernel": Gene((5, 7, 9, 13, 17, 25, 33), True, (9, 13, 17)),
}
LINES = {
    "lines": SetGene.of(
        "lines",
        "merge",
        power=0.6,
        carrier=0.3,
        square=0.8,
        fourth=0.9,
        eighth=0.5,
        symbol_rate=0.3,
    ),
    "offset": Gene((0.002, 0.005, 0.01, 0.03, 0.06, 0.125), True, (0.01, 0.01, 0.03)),
}
STEM_CONV = {
    "filters": FILTERS,
    "kernel": Gene((1, 3, 5, 7, 9, 13, 17, 25, 33), True, (1, 1, 1, 3)),
    "activation": ACTIVATION,
    "stride": Gene((1, 2, 4, 8), True, (2, 2, 4)),
}
# On I and Q, the stem has to do the filtering itself.
IQ_KERNELS = (5, 7, 9, 13, 17)
STEM = {
    "pool": POOL,
    "norm": NORM,
    "products": SetGene.of("products", amplitude=0.95, discriminator=0.85, lag=0.25, cross=0.4),
    "lag": Gene((1, 2, 3, 4, 6, 8), True, (1, 1, 2)),
}
BLOCK_CONV = {
    "filters": FILTERS,
    "kernel": Gene(blocks.KERNELS, True, (3, 5, 7)),
    "activation": ACTIVATION,
}
BLOCK = {
    "width": Gene((1, 2, 4, 8, 16, 32), True, (1, 1, 1, 2)),
    "shortcut_kernel": Gene((0, *blocks.KERNELS), True, (0, 0, 1)),
    "shortcut_activation": Gene(blocks.ACTIVATIONS),
    "branches_read_shortcut": SWITCH,
    "merge": Gene(("add", "multiply", "concat_channels", None), needs=("merge",)),
    "pool": POOL,
    "separable": Gene((False, True), drawn=(False, True, True, True), needs=("depthwise",)),
    "norm": NORM,
    "excited": Gene(
        (False, True), drawn=(False, False, True), needs=("merge", "dense", "relu", "sigmoid")
    ),
}
GLOBAL_POOL = {"mode": Gene(("average", "moments"), drawn=("average", "moments", "moments"))}
DENSE = {
    "units": Gene((8, 12, 16, 24, 32, 48, 64, 128, 256), True, (12, 16, 24, 32)),
    "activation": ACTIVATION,
}
TIMING_POOL = {
    "period": Gene((2, 3, 4, 5, 6, 8, 10, 12, 16), True, (4, 8, 16)),
    "units": Gene(DENSE["units"].options, True, (8, 16, 32)),
    "activation": ACTIVATION,
}
