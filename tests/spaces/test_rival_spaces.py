"""Properties of every space's operators, and the rivals' networks worked by hand."""

from collections import Counter
from dataclasses import asdict
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.networks.layers import Merge, Pool
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.names import SpaceKind
from bonsma_hpc.spaces import evocnn, samunet
from bonsma_hpc.spaces.nsga_net import BitGenome
from bonsma_hpc.spaces.real_coded import polynomial_mutation, simulated_binary_crossover

seeded = given(rng=st.integers(0, 2**32).map(np.random.default_rng))
briefly = settings(max_examples=20)


def space_of(kind, frame_length=128, **search):
    return space_for(resolve({"space": {"kind": kind}, "search": search}), frame_length, 11)


def lineage(space, rng):
    genomes = [space.draw(rng)]
    for _ in range(5):
        genomes += space.cross(genomes[-1], space.draw(rng), 0.6, rng)
        genomes.append(space.mutate(genomes[-1], rng))
        assert genomes[-1] != genomes[-2]
    return genomes


@pytest.mark.parametrize("kind", get_args(SpaceKind))
@settings(max_examples=8)
@seeded
def test_operators_give_sound_networks_and_shrinking_ends_at_a_small_one(kind, rng):
    space = space_of(kind, frame_length=int(rng.choice([1, 7, 128, 1024])))
    for genome in lineage(space, rng):
        space.network(genome).check()
    while smaller := space.shrink(genome):
        genome = smaller
    assert space.network(genome).parameters < 2000


@briefly
@seeded
def test_the_two_simpler_encodings_keep_their_form(rng):
    layers = space_of("layers")
    for genome in lineage(layers, rng):
        nodes = layers.network(genome).nodes
        assert [node.inputs for node in nodes] == [(at,) for at in range(len(nodes))]
    for genome in lineage(space_of("resnet"), rng):
        assert {(b.width, len(b.convs), b.merge) for b in genome.blocks} == {(1, 3, "add")}


@briefly
@seeded
def test_samunet_never_pools_first_or_too_often(rng):
    for genome in lineage(space_of("samunet", frame_length=8), rng):
        pools = [isinstance(unit, Pool) for unit in genome.units]
        assert not pools[0]
        assert sum(pools) <= 3


@briefly
@seeded
def test_samunets_operators(rng):
    space = space_of("samunet")
    first, second = space.draw(rng), space.draw(rng)
    one, other = space.cross(first, second, 0.6, rng)
    assert Counter(one.units + other.units) == Counter(first.units + second.units)
    assert (one.units[0], other.units[0]) == (first.units[0], second.units[0])
    for mutation, growth in (("add", 1), ("remove", -1), ("replace", 0)):
        if mutant := space.try_mutation(first, mutation, rng):
            assert len(mutant.units) == len(first.units) + growth
            assert (Counter(mutant.units) - Counter(first.units)).total() == (growth >= 0)


def test_a_samunet_network_worked_by_hand():
    units = samunet.ResidualUnit(8, 2), Pool("max"), samunet.DenseUnit(4, 2)
    network = space_of("samunet").network(samunet.UnitGenome(units))
    residual = sum((inputs + 3 * 8 + 8) * 8 + 3 * (8 + 16) for inputs in (2, 8)) + (2 * 8 + 8)
    dense = sum(2 * inputs + inputs * 16 + 16 + 32 + 3 * 16 * 4 + 4 for inputs in (8, 12))
    assert network.parameters == residual + dense + 16 * 11 + 11
    assert network.footprints[-3].shape == (64, 16)


@briefly
@seeded
def test_evocnn_keeps_its_published_ranges_without_a_cap(rng):
    space = space_of("evocnn", max_parameters=10**9)
    published = {"kernel": (2, 19), "filters": (3, 49), "units": (1000, 1999), "halvings": (1, 2)}
    published |= {"averages": (0, 1), "mean": (-1, 1), "deviation": (0, 1)}
    genomes = lineage(space, rng)
    for genome in genomes:
        dense = [isinstance(unit, evocnn.DenseUnit) for unit in genome.units]
        assert isinstance(genome.units[0], evocnn.ConvUnit)
        assert dense == sorted(dense)
        assert len(dense) + 1 <= 15
        for name, gene in (gene for unit in genome.units for gene in asdict(unit).items()):
            assert published[name][0] <= gene <= published[name][1]
    assert list(map(type, genomes[1].units)) == list(map(type, genomes[0].units))


def test_under_a_cap_evocnn_keeps_room_for_dense_layers():
    space, rng = space_of("evocnn"), np.random.default_rng(0)
    assert space.bounds["units"] == (25, 49)
    drawn = [space.draw(rng) for _ in range(100)]
    with_dense = [genome for genome in drawn if isinstance(genome.units[-1], evocnn.DenseUnit)]
    assert np.mean([space.network(genome).parameters <= 25_000 for genome in with_dense]) > 0.3


@pytest.mark.parametrize(
    ("preset", "wanted"),
    [
        ("paper", [(0.5, 0.1), (-0.2, 0.3)]),
        ("fast", [(0.5 / 8, 0.2 / 8**0.5), (-0.2 / 160, 0.6 / 160**0.5)]),
    ],
)
def test_an_evocnn_network_worked_by_hand(preset, wanted):
    units = evocnn.ConvUnit(4, 5, 0.5, 0.1), evocnn.PoolUnit(2, 1), evocnn.DenseUnit(30, -0.2, 0.3)
    space = space_for(resolve({"preset": preset, "algorithm": "evocnn"}), 128, 11)
    network = space.network(evocnn.StackGenome(units))
    assert network.parameters == (4 * 2 + 3) * 5 + (32 * 5 + 3) * 30 + 31 * 11
    weights = [getattr(node.layer, "initial_weights", None) for node in network.nodes]
    np.testing.assert_allclose(list(filter(None, weights)), wanted)


def test_simulated_binary_crossover_has_debs_distribution():
    rng = np.random.default_rng(0)
    children = np.array(
        [simulated_binary_crossover(2, 4, (-1e6, 1e6), 2, rng) for _ in range(2000)]
    )
    np.testing.assert_allclose(children.mean(axis=1), 3, atol=1e-6)
    spreads = np.ptp(children, axis=1) / 2
    assert kstest(spreads, lambda b: np.where(b <= 1, b**3 / 2, 1 - b**-3 / 2)).pvalue > 0.01


def test_polynomial_mutation_has_debs_distribution():
    rng = np.random.default_rng(0)
    steps = [polynomial_mutation(0, (-1, 1), 20, rng) / 2 for _ in range(2000)]
    assert kstest(steps, lambda d: 0.5 + np.sign(d) * (1 - (1 - abs(d)) ** 21) / 2).pvalue > 0.01


@briefly
@seeded
def test_nsga_nets_crossover_swaps_one_inner_stretch(rng):
    one, other = space_of("nsga-net").cross(BitGenome("0" * 21), BitGenome("1" * 21), 0.6, rng)
    assert one.bits[0] == one.bits[-1] == "0"
    assert set(one.bits.strip("0")) == {"1"}
    assert int(one.bits, 2) ^ int(other.bits, 2) == 2**21 - 1


def test_nsga_net_is_as_wide_as_the_cap_allows():
    widths = [space_of("nsga-net", max_parameters=cap).width for cap in (25_000, 100_000, 10**9)]
    assert widths == [9, 19, 32]


def test_an_nsga_net_phase_worked_by_hand():
    space, empty = space_of("nsga-net"), "0" * 14
    # Node 1 feeds nodes 2 and 4, node 2 feeds node 4, and node 3 drops out. The skip is set.
    nodes = space.network(BitGenome("1001101" + empty)).nodes
    first, second, fourth = 4, 7, 11
    assert nodes[first].inputs == (first,)
    merges = [node.inputs for node in nodes if isinstance(node.layer, Merge)]
    assert merges == [(first, second), (fourth, 1)]
    # One edge is the same graph between whichever nodes it runs.
    assert space.network(BitGenome("1000000" + empty)) == space.network(
        BitGenome("0000010" + empty)
    )
