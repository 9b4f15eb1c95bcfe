"""The rivals' own rules worked by hand, and that each does better than its control."""

import re

import numpy as np
import pytest
from helpers import rehearse, scored

from bonsma_hpc.algorithms.evocnn import wins
from bonsma_hpc.algorithms.nsga_net import crowding_distances, standings
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.registry import space_for, start_search
from bonsma_hpc.algorithms.samunet import Roulette, Samunet
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.loading import resolve

RIVALS = ("samunet", "evocnn", "nsga-net", "random")


def search(algorithm, *score, kind=None, seed=0, **search):
    space = {"kind": kind} if kind else {}
    search = {"population": 8, "generations": 5} | search
    settings = resolve({"algorithm": algorithm, "seed": seed, "space": space, "search": search})
    return rehearse(start_search(settings, 128, 11), *score)


@pytest.mark.parametrize(("preset", "blocks"), [("fast", "radio"), ("paper", "paper")])
def test_an_algorithm_gets_its_own_space_and_the_presets_recipe(preset, blocks):
    ours = resolve({"preset": preset})
    for algorithm in RIVALS:
        theirs = resolve({"preset": preset, "algorithm": algorithm})
        assert theirs.space.kind == (blocks if algorithm == "random" else algorithm)
        assert (theirs.training, theirs.final) == (ours.training, ours.final)
        assert theirs.search == ours.search


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"algorithm": "samunet", "space": {"kind": "radio"}}, 'leave out kind = "radio"'),
        ({"algorithm": "random", "search": {"racing": True}}, "racing is for the algorithm bonsma"),
        ({"algorithm": "evocnn", "search": {"sharing": False}}, "leave it out for evocnn"),
        ({"algorithm": ["evocnn"]}, "Setting algorithm = ['evocnn']"),
        ({"algorithm": "nsga"}, "'nsga-net'"),
    ],
)
def test_combinations_that_make_no_sense_are_refused(choices, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        resolve(choices)


@pytest.mark.parametrize("algorithm", RIVALS)
def test_a_generation_is_one_batch_of_new_networks_even_if_nothing_improves(algorithm):
    rehearsal = search(algorithm, lambda network, short: Scored(network, 1.0))
    assert [len(batch) for batch in rehearsal.batches] == [8] * 6
    assert len({s.network.id for batch in rehearsal.batches for s in batch}) == 48


def test_random_search_ignores_scores_and_starts_where_bonsma_does():
    def networks(rehearsal):
        return [[s.network for s in batch] for batch in rehearsal.batches]

    drawn = networks(search("random", generations=2))
    assert drawn == networks(search("random", lambda n, short: Scored(n, 0.5), generations=2))
    assert drawn[0] == networks(search("bonsma", generations=0))[0]


@pytest.mark.parametrize("algorithm", RIVALS[:3])
def test_selection_makes_better_children_than_random_draws(algorithm):
    def depth(network, short):
        return Scored(network, len(network.nodes) / (20 if algorithm == "evocnn" else 60) / 9)

    def last_batches(name):
        runs = (search(name, depth, kind=algorithm, seed=seed) for seed in range(2))
        return np.mean([max(s.accuracy for s in run.batches[-1]) for run in runs])

    assert last_batches(algorithm) > last_batches("random")


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (scored(0.80, 5000), scored(0.74, 100)),
        (scored(0.75, 4899), scored(0.80, 5000)),
        (scored(0.80, 5000), scored(0.79, 4900)),
        (scored(0.01, 5000), scored(0, 100, diverged=True)),
    ],
)
def test_evocnns_slack_tournament(winner, loser):
    assert wins(winner, loser)
    assert not wins(loser, winner)


def test_crowding_distances_worked_by_hand():
    points = np.array([(0.2, 60), (0.5, 10), (0.1, 110), (0.4, 20)])
    assert crowding_distances(points) == pytest.approx([0.75 + 0.9, np.inf, np.inf, 0.75 + 0.5])


def test_nsga_net_ranks_by_front_and_then_by_room():
    group = [scored(0.6, 200), scored(0.7, 700), scored(0, 10, True), scored(0.8, 600)]
    group += [scored(0.5, 100), scored(0.9, 1100)]
    standing = standings(group, resolve({"preset": "paper"}).search)
    assert sorted(range(6), key=lambda at: standing[at]) == [4, 5, 3, 0, 1, 2]


def test_nsga_net_follows_the_objective():
    few_macs, few_parameters = scored(0.5, 200), scored(0.5, 100)
    few_macs.network.macs = 1
    for objective, best in (("macs", 0), ("parameters", 1)):
        settings = resolve({"search": {"objective": objective}}).search
        standing = standings([few_macs, few_parameters], settings)
        assert standing[best] < standing[1 - best]


def test_the_roulette_worked_by_hand():
    roulette, rng = Roulette(), np.random.default_rng(0)
    for mutation, improved in [("add", True)] * 3 + [("add", False), ("remove", False)]:
        roulette.record(mutation, improved)
    roulette.adapt()
    assert list(roulette.probabilities.values()) == pytest.approx([16 / 18, 1 / 18, 1 / 18])
    assert np.mean([roulette.spin(rng) == "add" for _ in range(500)]) == pytest.approx(8 / 9, 0.05)
    roulette.adapt()
    assert list(roulette.probabilities.values()) == pytest.approx([1 / 3] * 3)


def test_samunet_learns_to_remove_units_where_small_is_good():
    rehearsal = search("samunet", lambda n, short: Scored(n, 1 / len(n.nodes)), population=20)
    before, after = (g.heritage[0]["mutation_probabilities"] for g in rehearsal.generations[4:])
    assert before["remove"] == before["add"]
    assert after["remove"] > 2 * after["add"]


def test_the_semi_complete_competition_keeps_the_best_and_gives_the_weak_a_chance():
    settings = resolve({"algorithm": "samunet", "search": {"population": 6}})
    samunet = Samunet(space_for(settings, 128, 11), settings.search, 0)
    everyone = [scored(1 - place / 20, 100) for place in range(12)]
    outcomes = [samunet._survivors(everyone, np.random.default_rng(seed)) for seed in range(200)]
    assert all(kept[0] == 0 and len(set(kept)) == 6 for kept in outcomes)
    assert {place for kept in outcomes for place in kept} == set(range(11))
