import numpy as np
import pytest
from helpers import made_up_score, rehearse
from scipy.stats import spearmanr

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.registry import space_for, start_search
from bonsma_hpc.algorithms.surrogate import Surrogate
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.settings.loading import resolve

SETTINGS = resolve({})


def has_tanh_stem(network):
    return next(n.layer for n in network.nodes if isinstance(n.layer, Conv)).activation == "tanh"


def judged(network, short=True):
    """Size helps, and so does one gene that costs nothing."""
    accuracy = 0.1 * np.log10(network.parameters) + 0.2 * has_tanh_stem(network)
    return Scored(network, accuracy + 0.2 * made_up_score(network, True).accuracy, short=short)


def raced(kind, **search):
    race = rehearse(start_search(resolve({"space": {"kind": kind}, "search": search}), 128, 11))
    return [s.network for batch in race.batches for s in batch if s.short]


def of_width(filters, kernel=3, stride=1):
    builder = NetworkBuilder(128)
    builder.add(Conv(filters, kernel, "relu", stride=stride))
    builder.add(GlobalPool("average"))
    return builder.finish(11)


def screen_of(scores):
    screen = Surrogate(SETTINGS.search)
    screen.learn(scores)
    return screen


def test_it_foresees_the_order_of_networks_that_it_has_not_seen():
    space, rng = space_for(SETTINGS, 128, 11), np.random.default_rng(0)
    scores = [judged(space.network(space.draw(rng))) for _ in range(200)]
    expected = screen_of(scores[:100]).expect([s.network for s in scores[100:]])
    assert spearmanr(expected, [s.accuracy for s in scores[100:]]).statistic > 0.7


def test_among_equals_it_prefers_a_new_smallest_and_spreads_the_rest():
    screen = screen_of([Scored(of_width(width), 0.6) for width in (50, 100, 400)])
    networks = [of_width(width) for width in (101, 102, 103, 300, 20)]
    assert screen.choose(networks, 1) == [4]
    assert screen.choose(networks, 3) == [0, 3, 4]


def test_it_chooses_even_if_every_network_diverged():
    screen = screen_of([Scored(of_width(width), 0, diverged=True) for width in (5, 5, 10)])
    assert screen.choose([of_width(7)] * 3, 3) == [0, 1, 2]


def test_screening_spends_more_of_the_same_trainings_on_a_good_gene():
    def entrants(screening):
        search = {"population": 6, "generations": 3, "screening": screening}
        race = rehearse(start_search(resolve({"search": search}), 128, 11), judged)
        return [has_tanh_stem(s.network) for batch in race.batches[1:] for s in batch if s.short]

    blind, screened = entrants(1), entrants(8)
    assert len(blind) == len(screened)
    assert np.mean(screened) > np.mean(blind) + 0.15


@pytest.mark.parametrize("kind", ["paper", "samunet", "evocnn", "nsga-net"])
def test_it_screens_any_space(kind):
    blind, screened = (raced(kind, population=3, generations=0, screening=n) for n in (1, 8))
    assert len(set(screened)) == 2 * 6
    assert screened[:6] == blind[:6] and screened[6:] != blind[6:]


def test_when_new_networks_run_out_it_wastes_no_more_places_than_a_blind_race():
    tight = {"population": 2, "generations": 1, "max_parameters": 147, "trials": 20}
    blind, screened = (set(raced("resnet", screening=n, **tight)) for n in (1, 8))
    assert len(screened) >= len(blind)


def test_the_objective_decides_which_candidate_is_the_smallest():
    def chosen(objective):
        screen = Surrogate(resolve({"search": {"objective": objective}}).search)
        screen.learn([Scored(of_width(50), 0.6)])
        return screen.choose([of_width(40, kernel=5), of_width(60, stride=8)], 1)

    assert (chosen("parameters"), chosen("macs")) == ([0], [1])
