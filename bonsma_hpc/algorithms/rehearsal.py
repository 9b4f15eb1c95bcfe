"""Runs a search against a made-up fitness, to see what it would ask for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from bonsma_hpc.algorithms.protocol import Generation, Scored, Search
from bonsma_hpc.keys import generator_for
from bonsma_hpc.networks.network import Network


@dataclass
class Rehearsal:
    batches: list[list[Scored]] = field(default_factory=list)
    generations: list[Generation] = field(default_factory=list)
    reason: str = ""


def made_up_score(network: Network, short: bool) -> Scored:
    """Larger is better, with much luck; it stays under any usual target accuracy."""
    luck = generator_for("luck", network.id).uniform(0, 0.15)
    accuracy = 0.7 * math.tanh(math.log10(network.parameters) / 3) + luck
    return Scored(network, accuracy * (0.9 if short else 1), short=short)


def rehearse(search: Search, score: Callable[[Network, bool], Scored] = made_up_score) -> Rehearsal:
    rehearsal = Rehearsal()
    scores: list[Scored] | None = None
    while True:
        try:
            request = search.send(scores)
        except StopIteration as end:
            rehearsal.reason = end.value
            return rehearsal
        if isinstance(request, Generation):
            scores = None
            rehearsal.generations.append(request)
        else:
            scores = [score(*entry) for entry in request.entries]
            rehearsal.batches.append(scores)
