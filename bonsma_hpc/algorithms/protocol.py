"""How an algorithm talks to whatever runs it: it yields requests and is sent the scores."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import Objective


@dataclass(frozen=True)
class Scored:
    """A trained network. One that diverged has accuracy 0 and is never on a front."""

    network: Network
    accuracy: float
    diverged: bool = False
    short: bool = False
    """From successive halving's short rung. Such scores are compared only with each other."""

    @property
    def error(self) -> float:
        return 1 - self.accuracy

    @property
    def parameters(self) -> int:
        return self.network.parameters

    def size(self, objective: Objective) -> int:
        return self.network.macs if objective == "macs" else self.network.parameters


@dataclass(frozen=True)
class Evaluate:
    """Train these networks, and send back a list of `Scored` in the order of `entries`."""

    networks: Sequence[Network]
    short: Sequence[Network] = ()
    ahead: Sequence["Evaluate"] = ()
    """What will be asked for next, in order. Idle workers start on it; no score of it is sent."""

    @property
    def entries(self) -> list[tuple[Network, bool]]:
        return [(n, False) for n in self.networks] + [(n, True) for n in self.short]


@dataclass(frozen=True)
class Generation:
    """A generation is complete. Nothing is sent back."""

    number: int
    population: Sequence[Scored]
    heritage: Sequence[dict[str, Any]] = field(default_factory=list)
    """For each individual, what it passes on: its genome and rates."""
    hausdorff_distance: float | None = None


Search = Generator[Evaluate | Generation, Any, str]
"""Returns the reason for which it stopped."""

_Made = TypeVar("_Made")
Asking = Generator[Evaluate, Any, _Made]
"""A part of a search, which asks for trainings and returns what it made of them."""
