import pytest
from helpers import rehearse, scored

from bonsma_hpc.algorithms.pareto import hypervolume, pareto_front
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.algorithms.sharing import distances
from bonsma_hpc.algorithms.successive_halving import deficits
from bonsma_hpc.settings.loading import resolve

SETTINGS = resolve(
    {"search": {"population": 8, "generations": 6, "racing": True, "race_floor": 0.5}}
)


@pytest.fixture(scope="module")
def race():
    return rehearse(start_search(SETTINGS, 128, 11))


def test_deficits_are_against_rivals_that_are_no_larger():
    candidates = [
        scored(0.8, 5000),
        scored(0.7, 2000),
        scored(0.3, 100),
        scored(0, 50, diverged=True),
    ]
    behind = deficits(candidates, [scored(0.75, 1000)], SETTINGS.search)
    assert behind == pytest.approx([-0.05, 0.05, 0.5 * 0.8 - 0.3, float("inf")])


def test_only_a_few_that_ran_short_before_run_in_full(race):
    ran_short = set()
    for batch in race.batches:
        assert {s.network for s in batch if not s.short} <= ran_short
        ran_short |= {s.network for s in batch if s.short}
    assert 6 < sum(not s.short for batch in race.batches[2:] for s in batch) <= 4 * 7


def test_no_network_races_twice(race):
    entrants = [s.network.id for batch in race.batches for s in batch if s.short]
    assert len(set(entrants)) == len(entrants) == 16 * 8


def test_short_scores_reach_neither_population_nor_front(race):
    assert not any(s.short for generation in race.generations for s in generation.population)
    assert pareto_front(race.batches[0], "parameters") == []


def test_niches_are_ratios_of_size():
    apart = distances([scored(0.5, 1000)], [scored(0.5, 10_000)], SETTINGS.search)
    assert apart == pytest.approx(1)


def test_hypervolume_worked_by_hand():
    front = [scored(0.5, 100), scored(0.9, 10_000)]
    assert hypervolume(front, "parameters") == pytest.approx(0.5 * 2 + 0.9 * 2)
