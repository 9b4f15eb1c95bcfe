"""Each of the paper's rules on an example worked by hand."""

import math

import numpy as np
import pytest
from helpers import scored

from bonsma_hpc.algorithms.bonsma import adapt_crossover_rate, adapt_mutation_rate, improves
from bonsma_hpc.algorithms.evolution import lowest, select_parents
from bonsma_hpc.algorithms.pareto import dominator_counts, finalists, pareto_front
from bonsma_hpc.algorithms.sharing import distances, sharing, survivors
from bonsma_hpc.algorithms.termination import hausdorff_distance, stop_reason
from bonsma_hpc.settings.schema import FinalSettings, SearchSettings

PAPER = SearchSettings()


def test_equation_5():
    assert adapt_crossover_rate(1.0, 0.8, 0.3) == pytest.approx(0.86)


def test_equation_6():
    assert adapt_mutation_rate(0.8, 1.0, 0.22) == pytest.approx(1 / (1 + 0.25 * math.exp(-0.22)))
    assert adapt_mutation_rate(0.8, 0.0, 0.22) == pytest.approx(0.8)
    assert [adapt_mutation_rate(rate, -2.0, 0.22) for rate in (0, 1)] == [0, 1]


def test_equation_7():
    assert sharing(np.array([0, 0.1, 0.2, 0.5]), 0.2, 2) == pytest.approx([1, 0.75, 0, 0])


def test_equation_8():
    assert distances([scored(0.8, 10_000)], [scored(0.5, 50_000)], PAPER) == pytest.approx(0.5)


def test_equation_9():
    ours = [scored(0.5, 1000), scored(0.9, 1000)]
    theirs = [scored(0.5, 1000), scored(0.6, 1000)]
    # Ours are 0 and 0.3 from theirs, and theirs 0 and 0.1 from ours.
    assert hausdorff_distance(ours, theirs, PAPER) == pytest.approx(0.15)
    assert hausdorff_distance(theirs, ours, PAPER) == pytest.approx(0.15)


def test_sharing_prefers_a_lonely_network_to_a_slightly_better_twin():
    group = [scored(0.84, 80_000), scored(0.80, 5000), scored(0.85, 80_000)]
    # The twin's error of 0.16 nearly doubles, and the lonely one's stays 0.20.
    assert survivors(group, SearchSettings(population=2)) == [2, 1]


def test_dominance_counts_ties_and_divergence():
    group = [scored(0.9, 100), scored(0.9, 100), scored(0.9, 200), scored(0.5, 50)]
    group.append(scored(0.0, 10, diverged=True))
    assert dominator_counts(group, "parameters") == [0, 0, 2, 0, 4]
    assert pareto_front(group, "parameters") == [group[3], group[0]]


@pytest.mark.parametrize(
    ("networks", "wanted", "sizes"),
    [
        (3, 0, [10_000, 100, 1000]),
        (3, 10_000, [10_000, 100, 1000]),
        (3, 9500, [10_000, 9000, 100]),
        (1, 9500, [10_000]),
        (4, (500, 9500, 120, 50), [10_000, 110, 9000, 1000]),
    ],
)
def test_finalists_are_the_best_the_best_wanted_then_the_farthest_apart(networks, wanted, sizes):
    final = FinalSettings(steps=1, networks=networks, wanted_parameters=wanted)
    front = [scored(0.5 + at / 10, size) for at, size in enumerate([100, 110, 1000, 9000, 10_000])]
    assert [s.parameters for s in finalists(front, final, SearchSettings())] == sizes


def test_a_network_far_behind_the_best_is_a_finalist_only_if_its_size_is_wanted():
    front = [scored(0.52, 70), scored(0.6, 120), scored(0.75, 500), scored(0.8, 9000)]
    final = FinalSettings(steps=1, wanted_parameters=150)
    chosen = finalists(front, final, SearchSettings(useful_share=0.9))
    assert [s.parameters for s in chosen] == [9000, 120, 500]


def test_the_tournament_favours_fewer_dominators():
    rng = np.random.default_rng(0)
    pairs = [select_parents(4, lowest([0, 1, 2, 3]), 2, rng) for _ in range(3000)]
    assert all(first != second for first, second in pairs)
    # Of the six pairs of contestants, the places win three, two, one and none.
    shares = np.bincount([first for first, _ in pairs], minlength=4) / len(pairs)
    assert shares == pytest.approx([3 / 6, 2 / 6, 1 / 6, 0], abs=0.03)


def test_tied_tournaments_are_fair():
    rng = np.random.default_rng(0)
    winners = [select_parents(3, lowest([0, 0, 0]), 2, rng)[0] for _ in range(3000)]
    assert np.bincount(winners) / 3000 == pytest.approx([1 / 3] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("accuracy", "parameters", "accepted"),
    [
        (0.81, 1050, True),
        (0.81, 1051, False),
        (0.795, 999, True),
        (0.794, 10, False),
        (0.80, 1000, False),
    ],
)
def test_the_local_search_rule(accuracy, parameters, accepted):
    assert improves(scored(accuracy, parameters), scored(0.80, 1000), PAPER) is accepted


def test_the_three_stopping_rules():
    plain, on_target = [scored(0.95, 10_001), scored(0.89, 10)], [scored(0.9, 10_000)]
    assert stop_reason(plain, [0.1] * 9, PAPER) is None
    assert "last generation" in stop_reason(plain, [0.1] * 10, PAPER)
    assert "target" in stop_reason(on_target, [0.1], PAPER)
    assert stop_reason(on_target, [0.1], SearchSettings(stop_at_target=False)) is None
    assert "not moved" in stop_reason(plain, [0.1, 1e-4, 0, 0], PAPER)
    assert stop_reason(plain, [0, 0.1, 0, 0], PAPER) is None
