"""Random search, and what our search's rivals share: their aim, and successive halving.

The rivals are told the sizes at which they are measured, which our search is not. They see each
batch's scores before they choose the next, and no size cap or repeat costs them any work.
"""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Iterator

from bonsma_hpc.algorithms.protocol import Evaluate, Scored, Search
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.keys import generator_for
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.block_genome import BlockGenome
from bonsma_hpc.spaces.radio import RadioSpace

SIZES = (500, 2000, 10_000)
"""A search's measure is the mean of its best accuracy within each of these parameters."""
_PROMOTED_FOR_EACH_SIZE = 2

Rival = Callable[[RadioSpace, SearchSettings, int], Search]


def size_class(parameters: int) -> int:
    return bisect_left(SIZES, parameters)


def aimed_draws(space: RadioSpace, settings: SearchSettings, seed: int) -> Iterator[BlockGenome]:
    """New networks that come near each of the sizes in turn."""
    limit, seen = SizeLimit(space, settings), set()
    for place, size in enumerate(itertools.cycle(SIZES)):
        rng = generator_for(seed, place, "aimed draw")
        while True:
            network = space.network(genome := limit.draw(rng))
            if 0.4 * size < network.parameters <= size and network not in seen:
                break
        seen.add(network)
        yield genome


def random_search(space: RadioSpace, settings: SearchSettings, seed: int) -> Search:
    """Like every rival, it never ends by itself: give it a budget of work."""
    networks = map(space.network, aimed_draws(space, settings, seed))
    while True:
        yield Evaluate(list(itertools.islice(networks, settings.population)))


def halved(rival: Rival) -> Rival:
    def search(space: RadioSpace, settings: SearchSettings, seed: int) -> Search:
        return with_halving(rival(space, settings, seed))

    search.__name__ = f"{rival.__name__}_with_halving"  # A run records a plug-in by its name.
    return search


def with_halving(search: Search) -> Search:
    """All that it asks for get short trials, and the best so far within each size full ones."""
    tried: list[Scored] = []
    promoted, scores = set(), None
    while True:
        scores = yield Evaluate([], short=search.send(scores).networks)
        tried = sorted(tried + scores, key=lambda scored: scored.error)
        for size in SIZES:
            best = [s.network for s in tried if s.parameters <= size][:_PROMOTED_FOR_EACH_SIZE]
            if new := [network for network in best if network not in promoted]:
                promoted.update(new)
                yield Evaluate(new)
