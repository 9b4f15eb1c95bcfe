"""What an algorithm needs from a search space."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from numpy.random import Generator

from bonsma_hpc.networks.network import Network

Genome = TypeVar("Genome")
Option = TypeVar("Option")

# What all three rivals' spaces are built from.
CNN_PARTS = frozenset({"iq", "conv", "norm", "activate", "relu", "pool", "global_pool"})


class Space(ABC, Generic[Genome]):
    """A genome is any plain data but None. All randomness must come from `rng`."""

    needs: ClassVar[frozenset[str]] = frozenset()
    """The layers, activations and views that it cannot do without."""

    def __init__(self, frame_length: int, classes: int) -> None:
        self.frame_length, self.classes = frame_length, classes

    @cached_property
    def banned(self) -> frozenset[str]:
        """The parts that the settings do not allow."""
        return frozenset()

    @abstractmethod
    def draw(self, rng: Generator) -> Genome: ...

    @abstractmethod
    def mutate(self, genome: Genome, rng: Generator) -> Genome:
        """Return a genome that differs from `genome`."""

    @abstractmethod
    def network(self, genome: Genome) -> Network: ...

    def cross(
        self, first: Genome, second: Genome, swap_probability: float, rng: Generator
    ) -> tuple[Genome, Genome]:
        return first, second

    def shrink(self, genome: Genome) -> Genome | None:
        """Return a simpler genome, or None for the smallest one in the space."""
        return None

    def genome_of(self, network: Network) -> Genome | None:
        """Return a genome that stands for exactly this network, so that it can breed, or None."""
        return None


def counterparts(
    one: Sequence[object], other: Sequence[object], kinds: Sequence[Any]
) -> Iterator[tuple[int, int]]:
    """The places at which two parents have their nth unit of each kind."""
    for kind in kinds:
        ours = [at for at, unit in enumerate(one) if isinstance(unit, kind)]
        theirs = [at for at, unit in enumerate(other) if isinstance(unit, kind)]
        yield from zip(ours, theirs, strict=False)


def pick(options: Sequence[Option], rng: Generator) -> Option:
    """Unlike `rng.choice`, this keeps the option's Python type."""
    return options[int(rng.integers(len(options)))]


def between(low: int, high: int, rng: Generator) -> int:
    return int(rng.integers(low, high, endpoint=True))
