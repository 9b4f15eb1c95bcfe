import pytest

from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.algorithms.rehearsal import rehearse
from bonsma_hpc.keys import digest
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.planning.cost_model import CostModel, makespan
from bonsma_hpc.planning.forecast import forecast, plan_of, warn_of_idle_workers
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Result


@pytest.fixture(scope="module")
def intake(tones):
    choices = {"search": {"generations": 4}}
    return check_request(Request(tones.with_name("none"), tones, choices), lambda: None)


LOCKED = {"training": {"locked": True}}
UNSCREENED = {
    "search": {"screening": 1, "race_floor": 0.7},
    "space": {"resize_probability": 0},
    "final": {"wanted_parameters": 0},
}


@pytest.mark.parametrize(
    ("choices", "pinned"),
    [
        ({"preset": "paper"}, "b97fac4c0909"),
        (
            LOCKED | {"space": {"kind": "paper"}, "final": {"wanted_parameters": 10_000}},
            "f2d5d8a2e6ea",
        ),
        (LOCKED | UNSCREENED, "a3f16cff4917"),
        ({}, "12bcd12c80f9"),
    ],
)
def test_a_seed_asks_for_the_same_trainings_as_in_stored_runs(choices, pinned):
    """A resume replays the search, so a change here needs a new setting or a new format version."""
    search = choices.get("search", {}) | {"population": 6, "generations": 3}
    settings = resolve(choices | {"search": search})
    recipes = Recipes(settings, 128, 1000, ("negation",), "float32")
    plan = plan_of(rehearse(start_search(settings, 128, 11)), recipes)
    assert digest([[t.key for t in batch] for batch in (*plan.batches, plan.finals)])[:12] == pinned


def test_makespan():
    assert [makespan([3, 1, 2, 2], workers) for workers in (1, 2, 9)] == [8, 4, 3]


def test_costs_are_learnt_from_other_networks(intake):
    def step_seconds(training):
        return 0.002 + 5e-8 * training.network.macs

    seen, unseen = forecast(intake.entrants("float32")[0]).batches[:2]
    costs = CostModel()
    for training in seen:
        costs.observe(training, Result(setup_seconds=3, step_seconds=step_seconds(training)))
    expected = [3 + training.recipe.steps * step_seconds(training) for training in unseen]
    assert list(map(costs.seconds, unseen)) == pytest.approx(expected, rel=0.01)


def test_a_job_is_told_only_when_it_holds_too_many_workers(intake, caplog):
    warn_of_idle_workers(intake, 4)
    assert "busy" not in caplog.text
    warn_of_idle_workers(intake, 64)
    assert "keep its 64 workers busy only" in caplog.text


def test_the_default_search_is_not_talked_out_of_eight_workers(tones, caplog):
    request = Request(tones.with_name("none"), tones, {})
    warn_of_idle_workers(check_request(request, lambda: None), 8)
    assert "busy" not in caplog.text
