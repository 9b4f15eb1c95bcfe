from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsma_hpc.settings.schema import SpaceSettings
from bonsma_hpc.spaces.block_genome import Block
from bonsma_hpc.spaces.blocks import BlockSpace

SPACE = BlockSpace(SpaceSettings(), 128, 11)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def test_draws_cover_table_1_and_nothing_else():
    rng = np.random.default_rng(0)
    genomes = [SPACE.draw(rng) for _ in range(2000)]
    blocks = [block for genome in genomes for block in genome.blocks]
    convs = [conv for block in blocks for conv in block.convs]
    assert {len(genome.blocks) for genome in genomes} == set(range(1, 9))
    assert {len(genome.dense) for genome in genomes} == set(range(5))
    assert {genome.global_pool.mode for genome in genomes} == {"average", "flatten"}
    assert {dense.units for genome in genomes for dense in genome.dense} <= set(range(32, 257))
    assert {block.width for block in blocks} == set(range(1, 33))
    assert {len(block.convs) for block in blocks} == {1, 2, 3, 4}
    assert {block.merge for block in blocks} == {"add", "multiply", "concat_time"}
    assert {block.pool for block in blocks} == {"max", "average", None}
    assert {conv.filters for conv in convs} == {4, 8, 16, 32, 64, 128}
    assert {conv.kernel for conv in convs} == {1, 3, 5, 7}
    assert {conv.activation for conv in convs} == {"relu", "selu", "tanh", "linear"}
    assert max(block.width * conv.filters for block in blocks for conv in block.convs) <= 140
    assert np.mean([block.pool is not None for block in blocks]) == pytest.approx(0.5, abs=0.02)
    # Algorithm 1 may draw zero dense layers even after deciding to have some.
    assert np.mean([bool(genome.dense) for genome in genomes]) == pytest.approx(0.32, abs=0.03)


@given(rngs)
def test_crossover_only_exchanges_units_of_a_type_in_place(rng):
    first, second = SPACE.draw(rng), SPACE.draw(rng)
    children = SPACE.cross(first, second, 0.6, rng)
    assert Counter(children[0].units + children[1].units) == Counter(first.units + second.units)
    for child, parent, other in zip(children, (first, second), (second, first), strict=True):
        assert list(map(type, child.units)) == list(map(type, parent.units))
        for at, block in enumerate(child.blocks):
            assert block in (parent.blocks[at], *other.blocks[at : at + 1])


def test_crossover_swaps_at_the_given_rate():
    rng = np.random.default_rng(1)
    first, second = SPACE.draw(rng), SPACE.draw(rng)
    swapped = [SPACE.cross(first, second, 0.6, rng)[0].stem == second.stem for _ in range(2000)]
    assert np.mean(swapped) == pytest.approx(0.6, abs=0.03)


@given(rngs)
def test_the_four_mutations(rng):
    genome = SPACE.draw(rng)
    block = genome.blocks[0]
    assert SPACE.mutate_unit(block, "delete", rng) == []
    assert SPACE.mutate_unit(block, "duplicate", rng) == [block, block]
    kept, added = SPACE.mutate_unit(block, "add", rng)
    assert kept == block and isinstance(added, Block)
    (reset,) = SPACE.mutate_unit(block, "reset", rng)
    assert (reset.width, len(reset.convs)) == (block.width, len(block.convs))
    for single in (genome.stem, genome.global_pool):
        for mutation in ("add", "delete", "duplicate"):
            assert [type(u) for u in SPACE.mutate_unit(single, mutation, rng)] == [type(single)]


@given(rngs, st.sampled_from([3, 5, 20]))
def test_mutants_differ_and_keep_to_the_limits(rng, max_length):
    space = replace(SPACE, settings=SpaceSettings(max_length=max_length))
    genome = space.draw(rng)
    for _ in range(30):
        genome, parent = space.mutate(genome, rng), genome
        assert genome != parent
        assert len(genome.units) <= max_length
        assert 1 <= len(genome.blocks) <= 9 and len(genome.dense) <= 4


@given(rngs)
def test_shrinking_ends_at_the_smallest_network(rng):
    genome = SPACE.draw(rng)
    while smaller := SPACE.shrink(genome):
        genome = smaller
    assert SPACE.network(genome).parameters == (8 + 4) + 2 * (16 + 4) + (44 + 11)
