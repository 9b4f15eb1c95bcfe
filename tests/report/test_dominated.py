"""A dominated model is marked wherever the final table appears, also in an older run."""

import csv
import json

import numpy as np
import pytest
from made_up_run import MadeUpRun, Page, dense_network
from typer.testing import CliRunner

from bonsma_hpc import load_run
from bonsma_hpc.cli.main import app
from bonsma_hpc.report.run_report import write_report
from bonsma_hpc.runs.status import FinishedModel, Status, read_status


def model(name, parameters, macs, accuracy):
    sizes = {"id": name, "parameters": parameters, "macs": macs, "steps": 1}
    return FinishedModel(**sizes, validation_accuracy=accuracy, model=f"models/{name}.keras")


@pytest.mark.parametrize("objective", ["parameters", "macs"])
@pytest.mark.parametrize("seed", range(10))
def test_the_marks_follow_the_definition(objective, seed):
    drawn = np.random.default_rng(seed).integers(1, 5, (9, 3)).tolist()
    models = {f"m{at}": model(f"m{at}", p, m, a / 5) for at, (p, m, a) in enumerate(drawn)}
    status = Status(front=list(models.values())[:5], models=list(models.values()))
    status.mark_dominated(objective)

    def dominates(one, other):
        smaller = getattr(other, objective) - getattr(one, objective)
        better = one.validation_accuracy - other.validation_accuracy
        return min(smaller, better) >= 0 and max(smaller, better) > 0

    for member in (*status.front, *status.models):
        assert bool(member.dominated_by) == any(dominates(m, member) for m in models.values())
        if dominator := models.get(member.dominated_by):
            assert dominates(dominator, member)
            assert not any(dominates(m, dominator) for m in models.values())


def test_an_unmarked_status_is_read_by_the_run_s_own_objective(tmp_path):
    run = MadeUpRun(tmp_path, search={"objective": "macs"})
    run.publish(front=[model("quick", 900, 10, 0.8), model("small", 100, 20, 0.7)])
    assert [member.dominated_by for member in read_status(tmp_path).front] == [None, "quick"]


def test_every_table_says_so_and_the_test_split_has_no_say(tmp_path):
    run = MadeUpRun(tmp_path)
    run.start()
    run.layout.models.mkdir()
    scores = {4: (0.7, 300), 8: (0.69, 590), 12: (0.8, 200)}
    front = [run.train_in_full(dense_network(width), *pair) for width, pair in scores.items()]
    for member in front:
        (tmp_path / member.model).touch()
    run.publish(front=front)
    expected = [None, front[0].name, None]

    def status(*flags):
        return CliRunner().invoke(app, ["status", str(tmp_path), *flags]).stdout

    assert [member["dominated_by"] for member in json.loads(status("--json"))["front"]] == expected
    assert [f"{member.id} *" in status() for member in front] == [False, True, False]
    assert "* Dominated" in status()
    loaded = load_run(tmp_path)
    assert [network.dominated_by for network in loaded.front + loaded.models] == 2 * expected
    page = Page(write_report(tmp_path)).text
    assert page.count("dominated by 1") == 1 and "dominated by 2" not in page
    with (tmp_path / "report" / "front.csv").open(newline="") as file:
        assert [row["dominated_by"] or None for row in csv.DictReader(file)] == expected
