"""Run folders and models that the first release wrote. remake.py says how they were made."""

import json
import shutil
import tarfile
from pathlib import Path

import h5py
import pytest
from helpers import bonsma, journal, status_of, succeed
from remake import ARCHIVE, COMMANDS, MODELS, SETTINGS
from typer.testing import CliRunner

from bonsma_hpc.api.choices import read_request
from bonsma_hpc.cli.main import app
from bonsma_hpc.report.run_report import write_report
from bonsma_hpc.report.study_results import read_arms
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.status import read_status
from bonsma_hpc.runs.study_record import read_study
from bonsma_hpc.settings.schema import PRESETS
from bonsma_hpc.trials.trial import Recipe

MAY_DIFFER = "may differ from what that release would have found"


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def cli(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def again(run, *flags):
    """The command that made it. Gives the log, and the trainings that it added."""
    before = len(results(run))
    return succeed(*COMMANDS[run].split(), *flags).stderr, results(run)[before:]


def results(run):
    return journal(Path(run), "result")


def kept(run):
    """All that running a finished run again must leave as it is."""
    filled_in = {"workers", "gpu_hours", "models", "final_steps", "final_steps_done"}
    status = read_status(Path(run)).model_dump(exclude=filled_in)
    folders = ("models", "generations")
    files = {path: path.read_bytes() for name in folders for path in Path(run, name).glob("*")}
    files |= {p: Outcome.model_validate_json(p.read_bytes()) for p in Path(run).glob("outcomes/*")}
    return files, status


def front_ids(run):
    return [member["id"] for member in status_of(run)["front"]]


@pytest.mark.parametrize("run", ["finished", "finishing", "study"])
def test_a_report_has_what_was_measured_and_changes_no_record(run):
    record = Path(run, "run.json").read_bytes()
    page = write_report(Path(run)).read_text()
    assert "no time shift" in page and "Time shift (samples)" not in page
    assert ("Phase offset (degrees)" in page) == (run == "finished")
    assert Path(run, "run.json").read_bytes() == record


def test_a_study_keeps_its_outcomes_and_its_presets(monkeypatch):
    assert [list(arm.outcomes) for arm in read_arms(Path("study"))] == [[1]] * 4
    monkeypatch.setitem(PRESETS["fast"]["training"], "learning_rate", 0.5)
    _, study, _ = read_request("compare", Path("study"), {"config": "study.toml"})
    assert study == read_study(Layout(Path("study")))


def test_models_predict_and_say_only_what_is_known():
    assert "export it again" in cli("predict", MODELS[1], "frames.h5")
    cli("export", "trained", "new.onnx")
    new = json.loads(cli("predict", "new.onnx", "frames.h5", "--json"))
    assert (new["conditions"]["any_phase"], new["conditions"]["any_timing"]) == (True, False)
    for model in MODELS:
        old = json.loads(cli("predict", model, "frames.h5", "--json"))
        assert old["labels"] == new["labels"]
        assert old["conditions"].keys() == {"in_words"}
        assert "not calibrated" in old["warnings"][0] and "training frames" in old["warnings"][1]
    (member,) = status_of("trained")["front"]
    for result in (
        new,
        json.loads(cli("predict", f"trained/{member['model']}", "frames.h5", "--json")),
    ):
        assert (result["relation"], result["accuracy"]) == ("own data", member["test_accuracy"])
    assert new["warnings"] == []


@pytest.mark.parametrize("run", ["finished", "trained", "study"])
def test_a_finished_run_stays_finished(run):
    before = kept(run)
    for _ in ("migrating", "migrated"):
        log, added = again(run)
        assert (added, kept(run)) == ([], before)
        assert MAY_DIFFER not in log
    assert json.loads(Path(run, "run.json").read_bytes())["format_version"] == 5
    # An arm whose space and algorithm are as they were is replayed.
    inherited = {"finished": [None], "trained": [], "study": ["Radio", "Random", "Blocks"]}
    assert [entry["arm"] for entry in journal(Path(run), "inheritance")] == inherited[run]


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["status.json", "generations"])
def test_a_finished_run_stays_finished_without_a_file_that_could_be_made_again(lost):
    front = status_of("finished")["front"]
    shutil.move(Path("finished", lost), "lost")
    assert again("finished")[1] == []
    assert status_of("finished")["front"] == front


@pytest.mark.slow
@pytest.mark.parametrize(("run", "flags"), [("finishing", ()), ("finished", ("--final-steps", 50))])
def test_a_search_that_had_ended_goes_on_with_its_final_training_alone(run, flags):
    front, models = front_ids(run), set(Path(run).glob("models/*"))
    checkpoints = {path.stem for path in Path(run).glob("checkpoints/*.npz")}
    log, added = again(run, *flags)
    assert MAY_DIFFER in log and all(entry["recipe"]["final"] for entry in added)
    assert set() < set(front_ids(run)) <= set(front)
    assert checkpoints <= {entry["key"] for entry in added}
    assert models < set(Path(run).glob("models/*"))


@pytest.mark.slow
@pytest.mark.parametrize(("run", "flags"), [("searching", ()), ("finished", ("--generations", 2))])
def test_a_search_goes_on_under_its_recipe_and_its_networks_compete(run, flags):
    stored = results(run)
    recipe = next(entry["recipe"] for entry in stored if entry["recipe"]["steps"] == 20)
    log, added = again(run, *flags, "--final-steps", 0)
    assert MAY_DIFFER in log and added
    # What came later has as its default what that release did.
    assert all(Recipe(**entry["recipe"] | {"steps": 20}) == Recipe(**recipe) for entry in added)
    assert not {entry["key"] for entry in added} & {entry["key"] for entry in stored}
    status = status_of(run)
    assert (status["state"], status["generation"]) == ("finished", 2)
    for entry in stored:
        assert entry["recipe"] != recipe or any(
            member["parameters"] <= entry["parameters"]
            and member["validation_accuracy"] >= entry["validation_accuracy"]
            for member in status["front"]
        )
    before = kept(run)
    assert (again(run, *flags, "--final-steps", 0)[1], kept(run)) == ([], before)


@pytest.mark.slow
def test_an_unfinished_arm_is_not_credited_with_the_networks_of_another():
    for path in Path("study/outcomes").iterdir():
        path.unlink()
    assert MAY_DIFFER in again("study")[0]
    assert [entry["own"] for entry in journal(Path("study"), "inheritance")] == [[], [], []]
    assert all(arm.outcomes[1].front for arm in read_arms(Path("study")))


@pytest.mark.slow
def test_an_arm_with_a_recipe_of_its_own_is_not_searched_again():
    study = json.loads(Path("study/study.json").read_bytes())
    Path("study/study.json").write_text(json.dumps(study | {"arms": study["arms"][:1]}))
    Path("study.toml").write_text(f'{SETTINGS}seeds = 1\narms = [{{name = "Radio"}}]')
    shutil.rmtree("study/outcomes")
    assert all(entry["recipe"]["final"] for entry in again("study")[1])
    (arm,) = read_arms(Path("study"))
    assert arm.outcomes[1].front and arm.outcomes[1].tallies[-1].hypervolume > 0


@pytest.mark.slow
def test_locked_asks_for_the_very_training_that_the_release_did():
    with h5py.File("frames.h5", "r+") as file:
        file.attrs["symmetries"] = "rotation"  # The release found it by a test.
    succeed(
        *("train", "new", "--data", "frames.h5", "--network", "network.json"),
        *("--config", "search.toml", "--device", "cpu", "--locked"),
    )
    (entry,) = results("new")
    assert entry["key"] in {released["key"] for released in results("finished")}


def test_its_recipe_cannot_be_changed():
    Path("unlocked.toml").write_text("training.locked = false")
    refused = bonsma("search", "finished", "--data", "frames.h5", "--config", "unlocked.toml")
    assert refused.returncode == 2 and "training.locked is True there" in refused.stderr
