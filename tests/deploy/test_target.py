"""From a search for a microcontroller to its report and its header, as a user goes."""

import csv
import re
import shlex
import shutil

import pytest
from helpers import TINY, bonsma, succeed

from bonsma_hpc import load_run
from bonsma_hpc.deploy.measuring import measure_models
from bonsma_hpc.errors import Stopped
from bonsma_hpc.runs.export_costs import read_export_costs
from bonsma_hpc.runs.layout import Layout

pytest.importorskip("tflite_micro")


@pytest.fixture(scope="module")
def run(tones, tmp_path_factory):
    run = tmp_path_factory.mktemp("target") / "run"
    (config := run.with_name("two.toml")).write_text("final.networks = 2")
    budget = "--target", "microcontroller", "--max-ram", "32kB", "--config", config
    succeed("search", run, "--data", tones, *TINY, *budget, env={"BONSMA_MEASURE": ""})
    return run


@pytest.fixture
def unmeasured(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    Layout(copy).export_costs.write_text("damaged")
    return copy


def front(run):
    with (run / "report" / "front.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_report_has_what_its_export_command_then_gives(run):
    page, row = (run / "report.html").read_text(), front(run)[0]
    assert "measured with TFLite Micro on one core of" in page and "By int8" in page
    assert all(0 < int(row["ram"]) <= 32_000 and float(row["latency"]) > 0 for row in front(run))
    command = shlex.split(re.search(r"bonsma (export [^<]+)", page)[1])
    printed = succeed(*command, cwd=run.parent).stdout
    assert f"Arena     {int(row['ram']):,} bytes" in printed and "in int8" in printed
    assert f"_ARENA_BYTES {row['ram']}\n" in (run.parent / f"{row['id']}.h").read_text()
    flash = int(re.search(r"Flash +([\d,]+)", printed)[1].replace(",", ""))
    assert flash == pytest.approx(int(row["bytes"]), rel=0.01)


def test_a_model_is_measured_once(run):
    before = Layout(run).export_costs.stat().st_mtime_ns
    measure_models(run)
    assert Layout(run).export_costs.stat().st_mtime_ns == before


def test_measuring_can_be_stopped(unmeasured):
    def stop():
        raise Stopped("now")

    with pytest.raises(Stopped):
        measure_models(unmeasured, stop)
    assert read_export_costs(Layout(unmeasured)) == {}


def test_a_failure_to_measure_names_its_cause(unmeasured):
    load_run(unmeasured).best.model.unlink()
    done = bonsma("report", unmeasured, "--measure")
    assert done.returncode and ".keras is missing" in done.stderr


@pytest.mark.slow
def test_the_report_can_measure_later(run, unmeasured):
    succeed("report", unmeasured)
    assert {row["ram"] for row in front(unmeasured)} == {""}
    succeed("report", unmeasured, "--measure")
    assert [row["ram"] for row in front(unmeasured)] == [row["ram"] for row in front(run)]


@pytest.mark.slow
def test_without_a_target_the_report_has_the_float32_figures(tones, tmp_path):
    run = tmp_path / "run"
    training = "--network", "ulcnn", "--steps", 5, "--device", "cpu"
    succeed("train", run, "--data", tones, *training, env={"BONSMA_MEASURE": ""})
    needs, (row,) = load_run(run).best.export(tmp_path / "model.tflite").micro, front(run)
    assert (int(row["bytes"]), int(row["ram"])) == (needs.flash, needs.run.arena)
