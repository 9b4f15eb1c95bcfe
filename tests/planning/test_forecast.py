import pytest

import bonsma_hpc
from bonsma_hpc.cluster.host import Host
from bonsma_hpc.cuda_driver import GpuFacts
from bonsma_hpc.keys import digest
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.planning import rehearsal
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.rehearsal import plans_of, rehearse, warn_of_idle_workers
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result, Trial


def searches(data, **search):
    return check_request(Request(data.with_name("none"), data, {"search": search})).searches()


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
            "ef4ac9be5bfe",
        ),
        (LOCKED | UNSCREENED, "118fb0ac1007"),
        ({}, "183156ead3a8"),
    ],
)
def test_a_seed_asks_for_the_same_trainings_as_in_stored_runs(choices, pinned):
    """A resume replays the search, so a change here needs a new setting or a new format version."""
    search = choices.get("search", {}) | {"population": 6, "generations": 3}
    settings = resolve(choices | {"search": search})
    recipes = Recipes(settings, 128, 1000, ("negation",), "float32")
    batches = rehearse(SearchSpec(recipes, 11))
    assert digest([[trial.key for trial in batch] for batch in batches])[:12] == pinned


def test_makespan(tones):
    costs, trials = CostModel(), next(rehearse(searches(tones)[0]))[:4]
    for trial, seconds in zip(trials, [3, 1, 2, 2], strict=True):
        costs.observe(trial, Result(step_seconds=seconds / trial.recipe.steps))
    assert [costs.makespan(trials, workers) for workers in (1, 2, 9)] == pytest.approx([8, 4, 3])


def test_costs_are_learnt_from_other_networks(tones):
    def step_seconds(trial):
        return 0.002 + 5e-8 * trial.network.macs

    batches, costs = rehearse(searches(tones)[0]), CostModel()
    seen, unseen = next(batches), next(batches)
    for trial in seen:
        costs.observe(trial, Result(setup_seconds=3, step_seconds=step_seconds(trial)))
    expected = [3 + trial.recipe.steps * step_seconds(trial) for trial in unseen]
    assert list(map(costs.seconds, unseen)) == pytest.approx(expected, rel=0.01)


def test_a_final_training_with_larger_batches_is_priced_by_them(tones):
    def step_seconds(trial):
        return 0.002 + 4e-10 * trial.network.macs * trial.recipe.batch_size

    costs, seen = CostModel(), next(rehearse(searches(tones)[0]))
    for trial in seen:
        costs.observe(trial, Result(step_seconds=step_seconds(trial)))
    recipe = seen[0].recipe.model_copy(update={"batch_size": 4 * seen[0].recipe.batch_size})
    larger = Trial(seen[0].network, recipe)
    assert costs.seconds(larger) == pytest.approx(recipe.steps * step_seconds(larger), rel=0.01)


def test_the_warning_counts_the_final_training(tones, caplog):
    def warning(steps):
        caplog.clear()
        choices = {"search": {"generations": 4}, "final": {"steps": steps, "networks": 1}}
        job = check_request(Request(tones.with_name("none"), tones, choices))
        warn_of_idle_workers(job.searches(), 4, lambda: None)
        return caplog.text

    assert "busy" not in warning(0)
    assert "keep its 4 workers busy only about 25%" in warning(10**9)
    assert "ask for 1," in caplog.text


def test_a_job_is_told_only_when_it_holds_too_many_workers(tones, caplog):
    warn_of_idle_workers(searches(tones, generations=4), 4, lambda: None)
    assert "busy" not in caplog.text
    warn_of_idle_workers(searches(tones, generations=4), 64, lambda: None)
    assert "keep its 64 workers busy only" in caplog.text


def test_the_default_search_is_not_talked_out_of_eight_workers(tones, caplog):
    warn_of_idle_workers(searches(tones), 8, lambda: None)
    assert "busy" not in caplog.text


def test_trainers_that_share_a_gpu_are_no_idle_workers(tones, tmp_path, caplog, monkeypatch):
    host = Host("n1", ("0", "1"), 64, 10**12, (GpuFacts(8 * 10**10, True),) * 2)
    monkeypatch.setattr(Host, "here", lambda: host)
    monkeypatch.setattr("bonsma_hpc.api.jobs.estimate", lambda searches, pool, *_: pool.slots)
    slots = bonsma_hpc.search(tmp_path / "run", tones, population=4, dry_run=True)
    assert len(slots) == 16 and "busy" not in caplog.text


def planned(**search):
    settings = resolve({"search": {"population": 8, "screening": 1} | search})
    return plans_of(SearchSpec(Recipes(settings, 128, 1000, (), "float32"), 11), lambda: None)[0]


def test_a_long_search_is_forecast_from_its_beginning(monkeypatch):
    unending = {"convergence_generations": 1000}
    whole = planned(generations=30, **unending)
    monkeypatch.setattr(rehearsal, "_MOST_MEMBERS", 80)
    scaled = planned(generations=30, **unending)
    assert len(scaled.batches) < len(whole.batches) / 2
    assert scaled.work == pytest.approx(whole.work, rel=0.3)
    assert planned(generations=10**9, max_work=1e16, **unending).work == pytest.approx(1e16)
