"""A release that changes what a seed asks for, played by changing how genomes mutate."""

import json

import pytest
from helpers import journal

from benchmarks.simulation import simulate
from bonsma_hpc.api.choices import read_request
from bonsma_hpc.master.preflight import Request
from bonsma_hpc.report.study_results import read_arms
from bonsma_hpc.runs.journal import append_event, read_events
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import read_record
from bonsma_hpc.spaces.radio import RadioSpace

NOTICE = "no longer asks for the trainings that it did"


@pytest.fixture
def search(tmp_path, tones):
    def search(generations=2, **final):
        choices = {"search": {"population": 4, "generations": generations}, "final": final}
        return simulate(Request(tmp_path, tones, choices), 2)[0]

    return search


@pytest.fixture
def upgrade(monkeypatch):
    mutate = RadioSpace.mutate

    def twice(space, genome, rng):
        return mutate(space, mutate(space, genome, rng), rng)

    return lambda: monkeypatch.setattr(RadioSpace, "mutate", twice)


def test_changing_the_limits_is_no_change_of_the_search(search, tmp_path, caplog):
    fronts = [search(generations).front for generations in (1, 3, 2, 0, 1, 3)]
    search(3, steps=5)
    assert fronts[0] == fronts[4] and fronts[1] == fronts[5]
    assert NOTICE not in caplog.text and not journal(tmp_path, "inheritance")


def test_a_finished_run_stays_finished(search, upgrade, tmp_path, caplog):
    before, results = search(), journal(tmp_path, "result")
    upgrade()
    kept = {"state", "reason", "front", "population", "generation", "trainings"}
    for _ in ("noticing", "noticed"):
        assert search().model_dump(include=kept) == before.model_dump(include=kept)
    assert journal(tmp_path, "result") == results
    assert len(journal(tmp_path, "inheritance")) == 1 and "keeps that result" in caplog.text


def test_an_unfinished_run_says_so_and_its_networks_compete(search, upgrade, tmp_path, caplog):
    before = search(steps=0)
    upgrade()
    after = search(3, steps=0)
    assert NOTICE in caplog.text and after.generation == 3
    for old in before.front:
        assert any(
            new.parameters <= old.parameters and new.validation_accuracy >= old.validation_accuracy
            for new in after.front
        )
    written = (tmp_path / "journal.jsonl").read_bytes()
    assert search(3, steps=0).front == after.front
    assert (tmp_path / "journal.jsonl").read_bytes() == written


def test_a_rule_that_stops_sooner_is_noticed_too(search, tmp_path, monkeypatch):
    before = search()
    monkeypatch.setattr("bonsma_hpc.algorithms.termination.LAST_GENERATION", "other words")
    assert search().front == before.front and not journal(tmp_path, "inheritance")
    monkeypatch.setattr(
        "bonsma_hpc.trials.search_loop.start_search", lambda *_: (request for request in ())
    )
    monkeypatch.setattr("bonsma_hpc.master.preflight._require_a_full_trial", lambda *_: None)
    assert search().front == before.front and journal(tmp_path, "inheritance")


@pytest.fixture
def compare(tmp_path, tones):
    def compare(*arms, **more):
        config = {"seeds": 1, "search": {"population": 3, "generations": 2}, "arms": arms} | more
        common, study, _ = read_request("compare", tmp_path, {"config": config})
        simulate(Request(tmp_path, tones, common, study=study), 2)
        return read_arms(tmp_path)[0].outcomes[1]

    return compare


def test_a_study_keeps_its_curves_though_its_final_training_changes_too(compare, upgrade, tmp_path):
    before = compare({"name": "A"})
    upgrade()
    after = compare({"name": "A"}, final={"steps": 7})
    assert journal(tmp_path, "inheritance")
    assert (after.milestones, after.tallies) == (before.milestones, before.tallies)


def test_an_arm_made_anew_under_an_old_name_inherits_nothing(compare, tmp_path, caplog):
    compare({"name": "A"})
    compare({"name": "B"})
    compare({"name": "A", "algorithm": "random"})
    assert NOTICE not in caplog.text and not journal(tmp_path, "inheritance")


def as_left_by(root, version):
    """Without what that format lacked: the newer settings and, in format 2, the batches."""
    record = json.loads((root / "run.json").read_bytes())
    (root / "run.json").write_text(json.dumps(record | {"format_version": version}))
    events = list(read_events(root / "journal.jsonl"))
    (root / "journal.jsonl").write_bytes(b"")
    for event in events:
        if event.type == "plan":
            known = ("steps", "epochs", "networks", "wanted_parameters")
            event.limits = (*event.limits[:2], {name: event.limits[2][name] for name in known})
        if version > 2 or event.type != "batch":
            append_event(root / "journal.jsonl", event)


@pytest.mark.parametrize("version", [2, 4])
def test_a_finished_run_of_an_earlier_format_stays_finished(search, upgrade, tmp_path, version):
    before, results = search(steps=2000), journal(tmp_path, "result")
    as_left_by(tmp_path, version)
    upgrade()
    for _ in ("migrating", "migrated"):
        assert search(steps=2000).front == before.front
    assert journal(tmp_path, "result") == results
    assert read_record(Layout(tmp_path)).migrated_from == version


def test_an_end_that_was_recorded_with_fewer_settings_stands(search, tmp_path):
    search(steps=2000)
    as_left_by(tmp_path, 4)
    search(steps=2000)
    assert len(journal(tmp_path, "plan")) == 1


def test_a_study_of_format_4_keeps_the_presets_that_it_had(compare, tmp_path):
    compare({"name": "A"})
    as_left_by(tmp_path, 4)
    config = {"seeds": 1, "arms": [{"name": "A"}]}
    (arm,) = read_request("compare", tmp_path, {"config": config})[1].arms
    search, final = arm.settings.search, arm.settings.final
    assert (search.population, search.lag, arm.settings.training.steps) == (16, 0, 1600)
    assert (final.steps, final.max_work, arm.settings.training.locked) == (18_000, None, False)
