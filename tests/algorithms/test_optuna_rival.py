"""The benchmark's rival must search our space, and must not be crippled."""

import numpy as np
import pytest

from benchmarks.quality.optuna_search import decode, encode, optuna_search, slot_genes
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.spaces.radio import RadioSpace

LIMITS = {"max_blocks": 4, "max_depth": 2, "max_dense_layers": 1}
SETTINGS = resolve({"search": {"population": 8}, "space": LIMITS})
SPACE = RadioSpace(SETTINGS.space, 128, 11)


def test_the_encoding_holds_any_genome_of_the_space():
    rng = np.random.default_rng(0)
    genome = SPACE.draw(rng)
    for _ in range(200):
        genome = SPACE.mutate(genome, rng)
        assert encode(genome).keys() <= slot_genes(SETTINGS.space).keys()
        assert decode(encode(genome)) == genome


@pytest.mark.parametrize("tuned", [False, True])
def test_it_breeds_from_its_first_population(tuned):
    def stem(network):
        return next(node.layer for node in network.nodes if node.layer.kind == "conv")

    search = optuna_search(SPACE, SETTINGS.search, seed=0, tuned=tuned)
    founders = next(search).networks
    children = search.send([Scored(network, 0.5) for network in founders]).networks
    assert not set(founders) & set(children)
    # A uniform draw would have one of the founders' kernels and one of their widths less often.
    inherited = [
        getattr(stem(child), gene) in {getattr(stem(founder), gene) for founder in founders}
        for child in children
        for gene in ("kernel", "filters", "stride")
    ]
    assert np.mean(inherited) > 0.9
