import numpy as np
import pytest
from helpers import rehearse, scored

from bonsma_hpc.algorithms.bonsma import Bonsma
from bonsma_hpc.algorithms.evolution import Individual
from bonsma_hpc.settings.schema import SearchSettings, SpaceSettings
from bonsma_hpc.spaces.blocks import BlockSpace

SPACE = BlockSpace(SpaceSettings(), 128, 11)
ROOMY = SearchSettings(max_parameters=10**9, max_activations=10**9)


def individuals(scores, crossover_rate=1.0, mutation_rate=0.5):
    rng = np.random.default_rng(0)
    return [Individual(SPACE.draw(rng), s, crossover_rate, mutation_rate) for s in scores]


def finish(asking, scores):
    with pytest.raises(StopIteration) as end:
        asking.send(scores)
    return end.value.value


def test_the_first_population_has_the_papers_rates():
    first = rehearse(Bonsma(SPACE, SearchSettings(generations=0), 0).run()).generations[0]
    assert [member["crossover_rate"] for member in first.heritage] == [1] * 6
    rates = {member["mutation_rate"] for member in first.heritage}
    assert len(rates) == 6 and min(rates) >= 0.5 and max(rates) < 1


def test_a_child_made_without_crossover_always_mutates():
    parents = individuals([None, None], crossover_rate=0.0, mutation_rate=0.0)
    for seed in range(20):
        children = Bonsma(SPACE, ROOMY, 0).mate(*parents, np.random.default_rng(seed))
        assert all(child != p.genome for child, p in zip(children, parents, strict=True))


def test_with_crossover_and_no_mutation_children_have_only_their_parents_units():
    first, second = individuals([None, None], mutation_rate=0.0)
    children = Bonsma(SPACE, ROOMY, 0).mate(first, second, np.random.default_rng(0))
    assert children[0] != first.genome
    assert {*children[0].units, *children[1].units} == {*first.genome.units, *second.genome.units}


def test_children_that_never_fit_fall_back_on_their_parents():
    parents = individuals([None, None])
    search = Bonsma(SPACE, SearchSettings(max_parameters=1, trials=3), 0)
    assert search.mate(*parents, np.random.default_rng(0)) == tuple(p.genome for p in parents)


def test_offspring_adapt_both_rates_after_training():
    population = individuals([scored(0.5, 100)] * 6, crossover_rate=0.9, mutation_rate=0.7)
    asking = Bonsma(SPACE, ROOMY.model_copy(update={"offspring": 3}), 0).breed(population, 1)
    assert len(next(asking).networks) == 3
    offspring = finish(asking, [scored(accuracy, 100) for accuracy in (0.2, 0.4, 0.6)])
    assert [child.crossover_rate for child in offspring] == pytest.approx([0.41, 0.55, 0.69])
    assert len({child.mutation_rate for child in offspring} - {0.7}) == 3


def test_local_search_tries_two_mutants_of_the_best_and_of_the_worst():
    everyone = individuals([scored(0.9, 100), scored(0.8, 200), scored(0.7, 300)])
    asking = Bonsma(SPACE, ROOMY, 0).search_locally(everyone, 1)
    assert len(next(asking).networks) == 4
    mutants = [scored(0.95, 200), scored(0.5, 50), scored(0.75, 300), scored(0.72, 100)]
    improved = finish(asking, mutants)
    assert improved[:2] == everyone[:2]
    assert improved[2].scored == mutants[2] and improved[2].genome != everyone[2].genome
