"""Studies through the real master and journal, with made-up trainings on a simulated clock."""

import re
import tomllib
from pathlib import Path

import pytest
from helpers import journal

from benchmarks.simulation import simulate
from bonsma_hpc.api.choices import read_request
from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.preflight import Request
from bonsma_hpc.report.study_results import read_arms
from bonsma_hpc.trials.search_loop import SPENT

EXAMPLES = Path(__file__).parents[2] / "examples" / "studies"
COMMON = """
preset = "paper"
seeds = 2
search = {population = 4, generations = 2, max_parameters = 5000, trials = 5}
final = {epochs = 2, networks = 2}
"""
ARMS = """
[[arms]]
name = "Whole"
[[arms]]
name = "No local search"
search.local_search_mutants = 0
[[arms]]
name = "CNN"
network = "cnn"
"""


def read_study_file(path, **flags):
    return read_request("compare", path.with_name("none"), {"config": path, **flags})[:2]


@pytest.fixture
def compare(tmp_path, tones):
    def compare(text=COMMON + ARMS, name="study", workers=3):
        (path := tmp_path / "study.toml").write_text(text)
        common, study = read_study_file(path)
        return simulate(Request(tmp_path / name, tones, common, study=study), workers)

    return compare


def test_locked_overrides_the_file_in_every_arm(tmp_path):
    arms = 'seeds = 1\narms = [{name = "A"}, {name = "B", training = {locked = false}}]'
    (path := tmp_path / "study.toml").write_text(arms)
    for flags, locked in (({}, False), ({"locked": True}, True)):
        _, study = read_study_file(path, **flags)
        assert [arm.settings.training.locked for arm in study.arms] == [locked, locked]


def outcomes(folder):
    return {arm.name: arm.outcomes for arm in read_arms(folder)}


def test_an_arm_gives_what_the_same_search_gives_alone(compare, tmp_path, tones):
    compare()
    choices = tomllib.loads(COMMON.replace("seeds", "seed"))
    alone, _ = simulate(Request(tmp_path / "alone", tones, choices), 1)
    outcome = outcomes(tmp_path / "study")["Whole"][2]
    assert outcome.milestones[-1].population == alone.population
    assert outcome.front == alone.front


def test_workers_change_nothing_and_no_training_is_done_twice(compare, tmp_path):
    (few, _), (many, _) = compare(name="few", workers=1), compare(name="many", workers=16)
    assert outcomes(tmp_path / "few") == outcomes(tmp_path / "many")
    assert few.front == many.front and few.searches == few.searches_done == 6
    keys = [entry["key"] for entry in journal(tmp_path / "many", "result")]
    assert len(keys) == len(set(keys)) == many.trainings


def test_one_search_s_barrier_does_not_idle_the_workers(compare):
    def busy(seeds):
        text = COMMON.replace("seeds = 2", f"seeds = {seeds}") + '[[arms]]\nname = "Whole"'
        _, pool = compare(text, f"seeds-{seeds}", workers=8)
        return pool.busy_seconds / (8 * pool.now)

    assert busy(1) < 0.6 and busy(6) > 0.8


def test_the_first_seeds_finish_first(compare, tmp_path):
    compare(COMMON.replace("seeds = 2", "seeds = 4") + '[[arms]]\nname = "Whole"', workers=1)
    results = [entry["recipe"] for entry in journal(tmp_path / "study", "result")]
    early = [recipe["seed"] for recipe in results[: 3 * len(results) // 4] if recipe["final"]]
    assert set(early) == {1, 2}


def test_each_arm_pays_for_what_it_asks_even_if_another_has_trained_it(compare, tmp_path):
    limit = 3e11
    text = COMMON.replace("generations = 2", f"max_work = {limit}") + ARMS
    compare(text + '[[arms]]\nname = "Twin"')
    found = outcomes(tmp_path / "study")
    assert found["Twin"] == found["Whole"]
    for outcome in (*found["Whole"].values(), *found["No local search"].values()):
        assert outcome.reason == SPENT and 0.8 * limit < outcome.tallies[-1].work <= limit


def test_a_study_typed_in_any_case_on_windows_reads_like_a_clean_one(tmp_path):
    (clean := tmp_path / "clean.toml").write_text(COMMON + ARMS)
    typed = (COMMON + ARMS).replace("arms", "Arms").replace("name", "Name").replace("cnn", "CNN")
    (path := tmp_path / "typed.toml").write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert read_study_file(path) == read_study_file(clean)


def test_a_baseline_gets_the_recipe_of_the_networks_found(compare, tmp_path):
    compare(COMMON.replace("seeds = 2", "seeds = 1") + ARMS)
    finals = [e for e in journal(tmp_path / "study", "result") if e["recipe"]["final"]]
    assert max(entry["parameters"] for entry in finals) > 5000
    assert all(entry["recipe"] == finals[0]["recipe"] for entry in finals)


def test_seeds_and_arms_may_be_added_but_an_arm_may_not_change(compare, tmp_path):
    compare(COMMON + '[[arms]]\nname = "Whole"')
    larger = COMMON.replace("seeds = 2", "seeds = 3") + ARMS
    compare(larger)
    compare(larger, "fresh")
    assert outcomes(tmp_path / "study") == outcomes(tmp_path / "fresh")
    with pytest.raises(BadInput, match=r"'No local search'.*local_search_mutants is 0 there"):
        compare(larger.replace("mutants = 0", "mutants = 1"))


def test_a_folder_is_resumed_only_by_the_command_that_made_it(compare, tmp_path, tones):
    def run(name, **choices):
        simulate(Request(tmp_path / name, tones, choices), 1)

    compare()
    run("trained", network="cnn")
    with pytest.raises(BadInput, match="made by `bonsma compare`"):
        run("study")
    with pytest.raises(BadInput, match="made by `bonsma train`"):
        compare(name="trained")
    with pytest.raises(BadInput, match="with another network"):
        run("trained", network="lstm")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COMMON, "needs arms"),
        (ARMS, "needs seeds"),
        ("seed = 1" + ARMS, "seeds, not seed"),
        ("seeds = [1, 1]" + ARMS, "listed twice"),
        ("seeds = 1000000000000" + ARMS, "at most 2000 searches"),
        (COMMON + ARMS + "[[arms]]", "needs a name"),
        (COMMON + ARMS + '[[arms]]\nname = " CNN"', "2 arms are named 'CNN'"),
        (COMMON + ARMS + "split_seed = 4", "In the arm 'CNN': split_seed is shared"),
        (COMMON + ARMS + "data.per_cell = 4", "data.per_cell is shared"),
        (COMMON + ARMS + "seeds = 4", "seeds belongs above"),
        (COMMON + ARMS + "search.populaton = 4", "Did you mean search.population"),
        (COMMON + ARMS + "final.epochs = 0", "Only some arms skip the final"),
        (COMMON.replace("epochs = 2", "epochs = 0") + ARMS, "'CNN': A given network needs"),
        (COMMON + ARMS + "search.objective = 'macs'", "search.objective is shared"),
        (COMMON + ARMS.replace('"cnn"', '"vgg"'), "Cannot read the network"),
        (COMMON.replace("generations = 2", "max_work = 5") + ARMS, "max_work is spent before"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(compare, tmp_path, text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        compare(text)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_studies_have_distinct_arms(path):
    _, study = read_study_file(path)
    assert len({arm.settings for arm in study.arms}) == len(study.arms) > 1
