"""A block space finds the genome of any of its networks, and of no other."""

from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.names import SpaceKind

EXAMPLES = Path(__file__).parents[2] / "examples/networks"
BLOCK_SPACES = ("radio", "paper", "layers", "resnet")
SPARSE = {"layers": ["conv", "global_pool", "products", "lines", "merge", "fold"]}


def space_of(kind, frame_length=128, **space):
    choices = {"space": {"kind": kind} | space, "training": {"locked": True}}
    return space_for(resolve(choices), frame_length, 11)


def lineage(space, rng, length):
    genome = space.draw(rng)
    for _ in range(length):
        yield genome
        genome = space.mutate(genome, rng)


def assert_breeds(space, genome, rng):
    children = space.cross(genome, space.draw(rng), 0.6, rng)
    for relative in (*children, space.mutate(genome, rng), space.shrink(genome) or genome):
        space.network(relative).check()


@pytest.mark.parametrize(
    ("kind", "limits"),
    [(kind, {}) for kind in BLOCK_SPACES]
    + [("radio", SPARSE), ("radio", {"max_blocks": 3, "max_depth": 2, "max_channels": 8})],
)
def test_every_network_of_the_space_is_recognised_and_breeds(kind, limits):
    space, rng = space_of(kind, **limits), np.random.default_rng(0)
    for _ in range(8):
        for genome in lineage(space, rng, 25):
            found = space.genome_of(space.network(genome))
            assert found, genome
            assert space.network(found) == space.network(genome)
            assert_breeds(space, found, rng)


@pytest.mark.parametrize("kind", BLOCK_SPACES)
def test_another_spaces_network_has_no_genome_or_a_sound_one(kind):
    space, rng = space_of(kind), np.random.default_rng(0)
    networks = [build(128, 11) for build in BASELINES.values()]
    for other in map(space_of, SpaceKind.__args__):
        networks += map(other.network, lineage(other, rng, 10))
    for network in networks:
        if genome := space.genome_of(network):
            assert space.network(genome) == network
            assert_breeds(space, genome, rng)
    assert space.genome_of(networks[0]) is None


def test_a_network_beyond_the_spaces_limits_has_no_genome():
    roomy, rng = space_of("paper", initial_blocks=8), np.random.default_rng(0)
    genome = next(g for g in lineage(roomy, rng, 100) if len(g.blocks) > 2)
    assert space_of("paper", max_blocks=3).genome_of(roomy.network(genome)) is None


@pytest.mark.parametrize(
    "path",
    [*sorted(EXAMPLES.glob("field-*")), EXAMPLES / "mathworks-763.json"],
    ids=lambda p: p.stem,
)
def test_the_radio_space_recognises_the_examples(path):
    network = TypeAdapter(Network).validate_json(path.read_text()).refitted(256, 11)
    space = space_of("radio", 256)
    assert space.network(space.genome_of(network)) == network
    assert space_of("paper", 256).genome_of(network) is None
