import numpy as np
import pytest
from helpers import made_up_score, rehearse
from scipy.stats import spearmanr

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.registry import space_for, start_search
from bonsma_hpc.algorithms.surrogate import Surrogate, round_sizes
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.settings.loading import resolve

SETTINGS = resolve({})


def has_tanh_stem(network):
    return next(n.layer for n in network.nodes if isinstance(n.layer, Conv)).activation == "tanh"


def judged(network, short=False):
    """Size helps, and so does one gene that costs nothing."""
    accuracy = 0.1 * np.log10(network.parameters) + 0.2 * has_tanh_stem(network)
    return Scored(network, accuracy + 0.2 * made_up_score(network, True).accuracy, short=short)


def searched(kind, **search):
    race = rehearse(start_search(resolve({"space": {"kind": kind}, "search": search}), 128, 11))
    return [s.network for batch in race.batches for s in batch]


def of_width(filters, kernel=3, stride=1):
    builder = NetworkBuilder(128)
    builder.add(Conv(filters, kernel, "relu", stride=stride))
    builder.add(GlobalPool("average"))
    return builder.finish(11)


def screen_of(scores):
    screen = Surrogate(SETTINGS.search)
    screen.learn(scores)
    return screen


def chosen_by(screen, networks, count, in_hand=()):
    return screen.choose(networks, count, in_hand, np.random.default_rng(0))


def test_it_foresees_the_order_of_networks_that_it_has_not_seen():
    space, rng = space_for(SETTINGS, 128, 11), np.random.default_rng(0)
    scores = [judged(space.network(space.draw(rng))) for _ in range(200)]
    _, outcomes = screen_of(scores[:100]).foresee([s.network for s in scores[100:]], rng)
    assert spearmanr(outcomes.mean(axis=1), [s.accuracy for s in scores[100:]]).statistic > 0.7


@pytest.mark.parametrize(
    ("smallest", "largest", "sizes"),
    [(150, 5001, [200, 500, 1000, 2000, 5000, 10_000]), (500, 1000, [500, 1000]), (7, 7, [10])],
)
def test_round_sizes_hold_the_range(smallest, largest, sizes):
    assert round_sizes(smallest, largest).tolist() == sizes


def test_a_trial_in_hand_turns_it_to_another_size():
    screen = screen_of([Scored(of_width(w), a) for w, a in [(12, 0.6), (30, 0.61), (60, 0.62)]])
    networks = [of_width(8), of_width(45)]
    assert chosen_by(screen, networks, 1) == [0]
    assert chosen_by(screen, networks, 1, in_hand=[of_width(9), of_width(7)]) == [1]


@pytest.mark.parametrize(("small_ones", "place"), [(0.4, 1), (0.79, 0)])
def test_it_turns_to_tiny_networks_only_where_they_come_near_the_best(small_ones, place):
    known = [(6, small_ones - 0.01), (8, small_ones), (9, small_ones), (60, 0.78), (80, 0.8)]
    screen = screen_of([Scored(of_width(width), accuracy) for width, accuracy in known])
    assert chosen_by(screen, [of_width(5), of_width(100)], 1) == [place]


def test_it_chooses_even_if_every_network_diverged():
    screen = screen_of([Scored(of_width(width), 0, diverged=True) for width in (5, 5, 10)])
    assert sorted(chosen_by(screen, [of_width(7)] * 3, 5)) == [0, 1, 2]


def test_a_full_memory_keeps_the_front():
    screen = screen_of([Scored(of_width(5), 0.9)])
    screen.learn([Scored(of_width(10 + at), 0.5) for at in range(600)])
    accuracies, _ = screen.foresee([of_width(6)], np.random.default_rng(0))
    assert len(accuracies) == 512 and accuracies[0] > 0.7


def test_screening_spends_more_of_the_same_trainings_on_a_good_gene():
    def entrants(screening):
        search = {"population": 6, "generations": 3, "screening": screening}
        race = rehearse(start_search(resolve({"search": search}), 128, 11), judged)
        return [has_tanh_stem(s.network) for batch in race.batches[1:] for s in batch]

    blind, screened = entrants(1), entrants(8)
    assert len(blind) == len(screened)
    assert np.mean(screened) > np.mean(blind) + 0.15


@pytest.mark.parametrize("kind", ["paper", "samunet", "evocnn", "nsga-net"])
def test_it_screens_any_space(kind):
    blind, screened = (searched(kind, population=6, generations=1, screening=n) for n in (1, 8))
    assert len(set(screened)) == 2 * 6
    assert screened[:6] == blind[:6] and screened[6:] != blind[6:]


def test_when_new_networks_run_out_it_wastes_no_more_places_than_a_blind_search():
    tight = {"population": 2, "generations": 1, "max_parameters": 147, "trials": 20}
    blind, screened = (set(searched("resnet", screening=n, **tight)) for n in (1, 8))
    assert len(screened) >= len(blind)


def test_the_objective_decides_which_candidate_is_the_smallest():
    def chosen(objective):
        screen = Surrogate(resolve({"search": {"objective": objective}}).search)
        screen.learn([Scored(of_width(60), 0.6)])
        return chosen_by(screen, [of_width(40, kernel=5), of_width(60, stride=8)], 1)

    assert (chosen("parameters"), chosen("macs")) == ([0], [1])
