from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.networks.layers import Fold
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.schema import SpaceSettings
from bonsma_hpc.spaces.block_genome import TimingPool
from bonsma_hpc.spaces.genes import Gene, SetGene
from bonsma_hpc.spaces.radio import RadioSpace

SPACE = RadioSpace(resolve({}).space, 128, 11)


def genes(value, path=()):
    if not isinstance(value, dict | tuple) or path[1:] in (("products",), ("lines",)):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for name, part in parts for k, v in genes(part, (*path, name)).items()}


def test_an_ordered_gene_moves_to_a_neighbour():
    gene, rng = Gene((1, 2, 4, 8), ordered=True), np.random.default_rng(0)
    assert {gene.vary(4, rng) for _ in range(50)} == {2, 8}
    assert {gene.vary(1, rng) for _ in range(50)} == {2}
    assert {gene.vary(5, rng) for _ in range(50)} == {4, 8}


def test_a_set_gains_or_loses_one_name_and_keeps_its_order():
    gene, rng = SetGene.of(a=1, b=0, c=0.5), np.random.default_rng(0)
    assert {gene.draw(rng) for _ in range(50)} == {("a",), ("a", "c")}
    assert {gene.vary(("a", "c"), rng) for _ in range(50)} == {("a",), ("c",), ("a", "b", "c")}


def test_over_a_third_of_all_mutations_change_exactly_one_gene():
    rng = np.random.default_rng(0)
    changed = []
    for _ in range(400):
        genome = SPACE.draw(rng)
        before, after = genes(asdict(genome)), genes(asdict(SPACE.mutate(genome, rng)))
        changed.append(len(before.items() ^ after.items()) / 2)
    assert min(changed) >= 1
    assert np.mean(np.equal(changed, 1)) > 1 / 3


def test_a_step_stops_at_either_end():
    gene = Gene((1, 2, 4, 8), ordered=True)
    assert [gene.step(value, up=True) for value in (1, 5, 8)] == [2, 8, 8]
    assert [gene.step(value, up=False) for value in (1, 5, 8)] == [1, 4, 4]


def test_resizing_moves_several_widths_the_same_way_and_nothing_else():
    space, rng = RadioSpace(SpaceSettings(resize_probability=1), 128, 11), np.random.default_rng(0)
    moves = []
    for _ in range(200):
        genome = SPACE.draw(rng)
        before, after = genes(asdict(genome)), genes(asdict(space.mutate(genome, rng)))
        changed = [path for path in before if before[path] != after.get(path)]
        if len(changed) > 1 and all(path[-1] in ("filters", "units") for path in changed):
            moves.append({after[path] > before[path] for path in changed})
    assert moves.count({True}) > 50 and moves.count({False}) > 50 and {True, False} not in moves


def test_first_draws_spread_over_sizes():
    rng = np.random.default_rng(0)
    low, high = np.percentile(
        [SPACE.network(SPACE.draw(rng)).parameters for _ in range(300)], [10, 90]
    )
    assert low < 1000 and high > 5000


@pytest.mark.parametrize(("locked", "low", "high"), [(False, 0.05, 0.2), (True, 0.5, 0.7)])
def test_a_locked_receiver_draws_more_networks_that_read_i_and_q(locked, low, high):
    space, rng = replace(SPACE, locked=locked), np.random.default_rng(0)
    assert low < np.mean([not space.draw(rng).stem.products for _ in range(300)]) < high


@pytest.mark.parametrize(
    ("cap", "size", "length"),
    [("max_macs", 10_000, 128), ("max_macs", 100_000, 1024), ("max_parameters", 120, 128)],
)
def test_draws_under_a_tight_cap_differ_and_use_most_of_it(cap, size, length):
    space, rng = replace(SPACE, frame_length=length), np.random.default_rng(0)
    limit = SizeLimit(space, resolve({"search": {cap: size, "trials": 3}}).search)
    networks = [space.network(limit.draw(rng)) for _ in range(30)]
    assert len(set(networks)) > 20
    assert (
        np.median([getattr(network, cap.removeprefix("max_")) for network in networks]) > size / 2
    )


def test_crossover_joins_one_parents_lines_to_the_others_blocks():
    rng = np.random.default_rng(0)
    first, second = SPACE.draw(rng), SPACE.draw(rng)
    assert first.lines != second.lines and first.stem != second.stem
    children = [SPACE.cross(first, second, 0.6, rng)[0] for _ in range(50)]
    assert (first.stem, second.lines) in {(child.stem, child.lines) for child in children}


def test_filters_that_nothing_reads_cost_nothing():
    genome = SPACE.draw(np.random.default_rng(0))
    bare = replace(
        genome, stem=replace(genome.stem, products=()), lines=replace(genome.lines, lines=())
    )
    assert SPACE.network(bare) == SPACE.network(replace(bare, bank=None, lines=None))


def test_a_new_network_that_pools_by_timing_has_several_timings():
    space, rng = replace(SPACE, locked=True), np.random.default_rng(0)
    genomes = [space.draw(rng) for _ in range(100)]
    networks = [SPACE.network(g) for g in genomes if isinstance(g.global_pool, TimingPool)]
    assert 30 < len(networks) < 70
    layers = [node.layer for network in networks for node in network.nodes]
    assert {layer.period for layer in layers if isinstance(layer, Fold)} == {2, 4}


@given(st.integers(0, 2**32), st.sampled_from([1, 7, 128]), st.booleans())
def test_any_chain_of_operators_gives_a_valid_network(seed, frame_length, cramped):
    tight = SpaceSettings(max_width=1, max_depth=1, max_channels=4, max_dense_layers=0)
    space = RadioSpace(tight if cramped else SPACE.settings, frame_length, 5)
    rng = np.random.default_rng(seed)
    genome = space.draw(rng)
    for _ in range(10):
        genome = space.mutate(space.cross(genome, space.draw(rng), 0.6, rng)[0], rng)
        assert space.contains(genome)
        space.network(genome).check()
        assert space.network(genome).footprints[-1].shape == (1, 5)
