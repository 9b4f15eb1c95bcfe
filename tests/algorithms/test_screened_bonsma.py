import math
from statistics import median

import pytest
from helpers import made_up_score, rehearse

from bonsma_hpc.algorithms.protocol import Evaluate, Scored
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.settings.loading import resolve


def search(**search):
    search = {
        "population": 6,
        "generations": 6,
        "screening": 4,
        "convergence_generations": 9,
    } | search
    return start_search(resolve({"search": search}), 128, 11)


def requests_of(search):
    requests, scores = [], None
    with pytest.raises(StopIteration):
        while True:
            request, scores = search.send(scores), None
            if isinstance(request, Evaluate):
                requests.append(request)
                scores = [made_up_score(*entry) for entry in request.entries]
    return requests


@pytest.mark.parametrize(("lag", "depths"), [(0, [0] * 7), (2, [0, 0, 1, 2, 2, 1, 0])])
def test_the_lag_builds_up_and_ends_at_the_last_generation(lag, depths):
    assert [len(request.ahead) for request in requests_of(search(lag=lag))] == depths


@pytest.mark.parametrize("racing", [False, True])
def test_what_is_ahead_is_asked_for_next_and_nothing_twice(racing):
    requests = requests_of(search(racing=racing))
    for at, request in enumerate(requests, 1):
        later = [each.entries for each in requests[at : at + len(request.ahead)]]
        assert [each.entries for each in request.ahead] == later
    entries = [entry for request in requests for entry in request.entries]
    assert len(set(entries)) == len(entries)


@pytest.mark.parametrize("racing", [False, True])
def test_a_higher_limit_changes_no_earlier_generation(racing):
    brief, long = (rehearse(search(racing=racing, generations=n)) for n in (4, 6))
    assert long.generations[:5] == brief.generations


def bred(accuracy, **settings):
    def score(network, short):
        return Scored(network, accuracy(network) + 0.02 * made_up_score(network, short).accuracy)

    batches = rehearse(search(population=8, **settings), score).batches
    return [scored.network for batch in batches[1:] for scored in batch]


def test_tiny_networks_get_trials_only_where_they_are_of_use():
    def hard(network):
        return 0.8 * math.tanh(network.parameters / 500)

    def tiny_ones(accuracy, **settings):
        return sum(network.parameters < 300 for network in bred(accuracy, **settings))

    assert tiny_ones(hard) < tiny_ones(hard, useful_share=0) < tiny_ones(lambda _: 0.95)


def test_the_objective_decides_what_small_means():
    def macs_for_each_parameter(objective):
        networks = bred(lambda network: 0.9, objective=objective)
        return median(network.macs / network.parameters for network in networks)

    assert macs_for_each_parameter("macs") < macs_for_each_parameter("parameters")
