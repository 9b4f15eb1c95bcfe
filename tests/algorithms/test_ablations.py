"""Each of BO-NSMA's switches has its effect, in each of its three forms."""

import pytest
from helpers import rehearse

from bonsma_hpc.algorithms.bonsma import Bonsma
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.settings.loading import resolve

FORMS = {"plain": {"screening": 1, "lag": 0}, "screened": {}, "racing": {"racing": True}}


@pytest.fixture(params=FORMS)
def run(request):
    def run(**search):
        search = {"population": 6, "generations": 3} | FORMS[request.param] | search
        return rehearse(start_search(resolve({"search": search}), 128, 11))

    return run


def rates(generations, name):
    return {heritage[name] for generation in generations for heritage in generation.heritage}


def test_low_mutation_rates_start_in_their_range_and_then_adapt(run):
    generations = run(mutation_rate_range=[0.05, 0.2]).generations
    first = rates(generations[:1], "mutation_rate")
    assert 0.05 <= min(first) < max(first) <= 0.2
    assert first < rates(generations, "mutation_rate")


def test_a_fixed_crossover_rate_never_adapts(run):
    assert rates(run(crossover_rate=1.0).generations, "crossover_rate") == {1}
    assert rates(run(crossover_rate=0).generations, "crossover_rate") == {0}
    assert len(rates(run().generations, "crossover_rate")) > 1


def test_without_sharing_the_most_accurate_survive(run):
    def keeps_the_most_accurate(rehearsal):
        # A race's last batch comes too late for the population.
        batches = rehearsal.batches[: -1 if rehearsal.batches[0][0].short else None]
        trained = [s.accuracy for batch in batches for s in batch if not s.short]
        kept = [s.accuracy for s in rehearsal.generations[-1].population]
        return sorted(kept) == sorted(trained)[-6:]

    assert keeps_the_most_accurate(run(local_search_mutants=0, sharing=False))
    assert not keeps_the_most_accurate(run(local_search_mutants=0))


@pytest.mark.parametrize("mutants", [0, 2])
def test_without_local_search_every_candidate_is_a_child(run, monkeypatch, mutants):
    children, conceive = [], Bonsma.conceive

    def noting(*arguments):
        children.extend(brood := conceive(*arguments))
        return brood

    monkeypatch.setattr(Bonsma, "conceive", noting)
    batches = run(local_search_mutants=mutants, screening=1).batches
    racing = batches[0][0].short
    candidates = [s for batch in batches[1:] for s in batch if s.short == racing]
    assert (len(candidates) == len(children)) == (mutants == 0)
