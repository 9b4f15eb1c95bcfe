"""The benchmark's rivals must search our space, and must not be crippled."""

import numpy as np
import pytest

from benchmarks.quality.optuna_search import decode, encode, nsga2, slot_genes, tpe
from benchmarks.quality.search_rivals import random_search, size_class, with_halving
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.spaces.radio import RadioSpace

LIMITS = {"max_blocks": 4, "max_depth": 2, "max_dense_layers": 1}
SETTINGS = resolve({"search": {"population": 12}, "space": LIMITS})
SPACE = RadioSpace(SETTINGS.space, 128, 11)


def test_the_encoding_holds_any_genome_of_the_space():
    rng = np.random.default_rng(0)
    genome = SPACE.draw(rng)
    for _ in range(200):
        genome = SPACE.mutate(genome, rng)
        assert encode(genome).keys() <= slot_genes().keys()
        assert decode(encode(genome).__getitem__) == genome


@pytest.mark.parametrize("rival", [nsga2, tpe])
def test_it_starts_from_random_searchs_networks_and_learns(rival):
    def has_carrier(network):
        return "carrier" in network.parts

    search = rival(SPACE, SETTINGS.search, 0)
    founders = networks = next(search).networks
    assert founders == next(random_search(SPACE, SETTINGS.search, 0)).networks
    for _ in range(3):
        networks = search.send([Scored(n, 0.5 + 0.2 * has_carrier(n)) for n in networks]).networks
    assert not set(founders) & set(networks)
    assert sum(map(has_carrier, networks)) > sum(map(has_carrier, founders)) + 2


def test_random_search_aims_at_each_size_and_halving_promotes_the_best_within_it():
    search = with_halving(random_search(SPACE, SETTINGS.search, 0))
    short = next(search).short
    assert [size_class(network.parameters) for network in short] == [0, 1, 2] * 4
    promoted = search.send([Scored(n, n.parameters / 1e5, short=True) for n in short]).networks
    assert promoted == sorted(short[::3], key=lambda network: -network.parameters)[:2]
