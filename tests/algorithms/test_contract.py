"""What every algorithm, ablation and space promises, checked against a made-up fitness."""

import json
from functools import cache
from itertools import pairwise
from typing import get_args

import pytest
from helpers import made_up_score, rehearse
from pydantic_core import to_jsonable_python

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.loading import overlay, resolve
from bonsma_hpc.settings.names import Algorithm, SpaceKind
from bonsma_hpc.settings.schema import PRESETS, Settings

ABLATIONS = {
    "low-mutation": {"mutation_rate_range": [0.05, 0.2]},
    "racing": {"racing": True},
    "no-sharing": {"sharing": False},
    "no-local-search": {"local_search_mutants": 0},
    "fixed-crossover": {"crossover_rate": 1.0},
}
VARIANTS = (
    {name: {"algorithm": name} for name in get_args(Algorithm)}
    | {name: {"search": search} for name, search in ABLATIONS.items()}
    | {f"bonsma-on-{kind}": {"space": {"kind": kind}} for kind in get_args(SpaceKind)[2:]}
)
ARMS = {
    f"{preset}-{name}": {"preset": preset} | choices
    for preset in PRESETS
    for name, choices in VARIANTS.items()
} | {
    f"{algorithm}-on-{kind}": {"algorithm": algorithm, "space": {"kind": kind}}
    for algorithm in ("random", "nsga-net", "evocnn")
    for kind in (get_args(SpaceKind) if algorithm == "random" else ["radio"])
}
# Under `paper`, most draws exceed the cap, which makes each arm several times as slow.
QUICK = {name for name in ARMS if name.startswith("fast-") and "-on-" not in name} | {
    "paper-bonsma",
    "fast-bonsma-on-layers",
    "fast-bonsma-on-resnet",
}
POPULATION = 4

pytestmark = pytest.mark.parametrize(
    "arm", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in ARMS]
)


def settings_of(arm, seed=0, **search):
    search = {"population": POPULATION, "generations": 3, "trials": 20} | search
    return resolve(overlay(ARMS[arm], {"seed": seed, "search": search}))


def run(arm, score=made_up_score, **choices):
    return rehearse(start_search(settings_of(arm, **choices), 128, 11), score)


usual = cache(run)


def everything(rehearsal):
    return [scored for batch in rehearsal.batches for scored in batch]


def test_the_stored_settings_replay_the_search_and_another_seed_does_not(arm):
    stored = Settings.model_validate_json(settings_of(arm).model_dump_json())
    assert resolve({}, stored) == resolve(ARMS[arm], stored) == settings_of(arm)
    assert rehearse(start_search(stored, 128, 11)) == usual(arm)
    assert run(arm, seed=1, generations=0).batches[0] != usual(arm).batches[0]


def test_a_longer_search_begins_as_the_shorter_one(arm):
    short, long = run(arm, generations=1), usual(arm)
    assert [generation.number for generation in long.generations] == [0, 1, 2, 3]
    assert long.generations[:2] == short.generations
    assert set(everything(short)) <= set(everything(long))
    assert short.reason == long.reason == "the last generation was reached"


def test_a_generation_is_a_full_population_that_can_be_stored(arm):
    trained = {scored for scored in everything(usual(arm)) if not scored.short}
    for generation in usual(arm).generations:
        assert len(generation.population) == len(generation.heritage) == POPULATION
        assert set(generation.population) <= trained
        assert (generation.hausdorff_distance is None) == (generation.number == 0)
        stored = json.loads(json.dumps(to_jsonable_python(generation.heritage), allow_nan=False))
        assert all(heritage["genome"] for heritage in stored)


def test_every_network_can_be_built(arm):
    for scored in everything(usual(arm)):
        assert scored.network.refitted(128, 11) == scored.network


def test_the_best_accuracy_never_falls_by_more_than_local_search_allows(arm):
    best = [max(s.accuracy for s in g.population) for g in usual(arm).generations]
    assert all(later >= earlier - 0.005 for earlier, later in pairwise(best))


@pytest.mark.parametrize(
    "cap", [{"max_parameters": 600}, {"max_macs": 60_000}, {"max_activations": 100}], ids=min
)
def test_no_network_over_a_cap_is_trained(arm, cap):
    ((name, limit),) = cap.items()
    limit *= 128 if name == "max_activations" else 1
    rehearsal = run(arm, generations=1, trials=5, **cap)
    sizes = [getattr(s.network, name.removeprefix("max_")) for s in everything(rehearsal)]
    assert max(sizes) <= limit
    assert len(rehearsal.generations[-1].population) == POPULATION


def test_a_cap_that_nothing_meets_is_bad_input(arm):
    with pytest.raises(BadInput, match="No network fits"):
        run(arm, max_parameters=20)


def test_the_search_goes_on_past_networks_that_diverge(arm):
    def score(network, short):
        diverges = int(network.id, 16) % 4 == 0
        return Scored(network, 0.0, True, short) if diverges else made_up_score(network, short)

    last = run(arm, score).generations[-1]
    assert last.number == 3
    assert not any(scored.diverged for scored in last.population)


def test_it_ends_even_if_every_network_diverges(arm):
    rehearsal = run(arm, lambda network, short: Scored(network, 0.0, True, short), generations=1)
    assert rehearsal.generations[-1].number == 1


def test_the_smallest_population_on_the_shortest_frames(arm):
    settings = settings_of(arm, population=2, offspring=3, generations=1)
    assert len(rehearse(start_search(settings, 1, 2)).generations[-1].population) == 2
