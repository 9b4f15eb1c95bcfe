import csv
import os
import shlex
import tomllib

import pytest
from helpers import bonsma
from made_up_run import ODD_CLASSES, MadeUpRun, Page, dense_network, finished_search

from bonsma_hpc.networks.microcontroller import memory_bound
from bonsma_hpc.report.run_report import write_report
from bonsma_hpc.runs.export_costs import ExportCost, write_export_costs
from bonsma_hpc.runs.lease import Lease
from bonsma_hpc.runs.status import Divergence
from bonsma_hpc.settings.loading import resolve

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run, front = finished_search(tmp_path_factory.mktemp("runs") / "Bo's <u>run $HOME")
    return run, front, Page(write_report(run.root))


def rows(run, name):
    with (run.root / "report" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def files(run):
    return {path.name for path in (run.root / "report").iterdir()}


def test_the_headline_is_chosen_on_validation_and_each_split_has_its_own_interval(finished):
    _, _, page = finished
    assert "75.0%test accuracy of network 1" in page.text
    # Wilson's formula for 400 of 500, and for 450 of 600.
    assert "80.0% 76.3\N{EN DASH}83.3 75.0% 71.4\N{EN DASH}78.3" in page.text
    assert "from 25.0% at -10 dB to 100.0% at 10 dB" in page.text


def test_time_shifts_are_shown_and_the_recipe_is_stated(finished):
    run, _, page = finished
    shifts = {r["value"] for r in rows(run, "test-scores.csv") if r["condition"] == "shift_samples"}
    assert shifts == {"0.0", "0.25", "0.5", "0.75", "1.0"}
    assert "Time shift (samples)" in page.text and "relies on" not in page.text
    assert "rotation; time shifts of up to 4 samples either way; frequency offsets of" in page.text


def test_a_network_that_needs_a_locked_receiver_is_pointed_out(tmp_path):
    run = MadeUpRun(tmp_path, network="cnn", training={"locked": True})
    run.start()
    run.publish(front=[run.train_in_full(dense_network(2), 0.8, 450)])
    text = Page(write_report(tmp_path)).text
    assert "relies on the carrier's phase" in text and "relies on the symbol timing" in text
    assert "for a locked receiver: negation; no time shift; no frequency offset." in text


def test_a_shell_reads_each_export_command_as_meant(finished):
    run, front, page = finished
    commands = [shlex.split(text) for text in page.pieces if text.startswith("bonsma export")]
    assert commands == [
        ["bonsma", "export", str(run.root), f"{member.id}.onnx", "--network", member.id]
        for member in front
    ]


def test_users_text_stays_text(finished):
    run, _, page = finished
    # Both axes of both confusion matrices, and the list of classes.
    assert [page.pieces.count(name) for name in ODD_CLASSES] == [5, 5, 5]
    assert not {"script", "i", "u"} & set(page.tags)
    assert {row["true"] for row in rows(run, "test-confusion.csv")} == {"<b>", "$x$", "'=1+1"}


def test_every_training_is_in_the_csv_with_its_stage(finished):
    found = rows(finished[0], "evaluations.csv")
    assert [(row["stage"], row["validation_accuracy"], row["test_accuracy"]) for row in found] == [
        ("short", "0.4", ""),
        ("full", "", ""),
        ("full", "0.5", ""),
        ("full", "0.6", ""),
        ("final", "0.8", "0.75"),
        ("final", "0.7", "0.9"),
    ]


def test_every_figure_is_a_pdf_that_a_publisher_takes(finished):
    saved = {path.stem: path.read_bytes() for path in finished[0].root.glob("report/*.pdf")}
    tests = {"test-snr", "test-offsets", "test-confusion"}
    assert saved.keys() == {"front", "networks", "search", "timeline"} | tests
    assert all(b"/FontFile2" in pdf and b"/Type3" not in pdf for pdf in saved.values())


def test_what_a_paper_needs_is_there_and_the_settings_load_again(finished):
    run, _, page = finished
    for fact in ("f" * 64, "2 trainers on Abacus", "keras 3.0then keras 3.1", "in 2 jobs"):
        assert fact in page.text
    assert "n times 25,000 parameters gets an nth of that rate" in page.text
    (shown,) = (text for text in page.pieces if "split_seed =" in text)
    assert resolve(tomllib.loads(shown)) == run.settings


def test_a_run_has_a_page_before_it_has_a_record_or_a_result(tmp_path):
    with Lease(tmp_path / "claimed" / ".bonsma-lease", lambda: None):
        assert "claimed running" in Page(write_report(tmp_path / "claimed")).text
    text = Page(write_report(MadeUpRun(tmp_path / "killed").root)).text
    assert "The job ended abruptly" in text and "No generation is complete" in text


def test_a_failed_run_says_why_and_damaged_files_are_left_out(tmp_path):
    run, network = MadeUpRun(tmp_path), dense_network(2)
    run.start()
    run.train(network, 0, diverged="not finite")
    run.layout.generation(0).write_text('{"gener')
    with run.layout.journal.open("a") as journal:
        journal.write('{"type": "result"}\n{"type": "res')
    diverged = [Divergence(id=network.id, reason="not finite")]
    run.publish("failed", "search", reason="Every network diverged.", diverged=diverged)
    text = Page(write_report(tmp_path)).text
    assert "Every network diverged." in text and f"{network.id}: not finite" in text
    assert "evaluations.csv" in text and len(rows(run, "evaluations.csv")) == 1


def test_without_final_training_nothing_claims_a_test_and_old_figures_go(tmp_path):
    run = MadeUpRun(tmp_path, final={"steps": 0})
    run.start()
    run.publish(front=[run.train(dense_network(2), 0.5)])
    (tmp_path / "report").mkdir()
    for name in ("test-snr.pdf", "test-confusion.pdf", "test-scores.csv", "mine.pdf"):
        (tmp_path / "report" / name).touch()
    text = Page(write_report(tmp_path)).text
    assert "50.0%validation accuracy" in text and "--final-steps" in text
    assert "Test accuracy" not in text and "bonsma export" not in text
    assert "mine.pdf" in files(run) and not any(name.startswith("test") for name in files(run))


def test_one_trained_network_without_snrs_shows_its_own_model_and_no_search(tmp_path):
    run, network = MadeUpRun(tmp_path, network="cnn"), dense_network(2)
    run.start()
    kept = run.train_in_full(network, 0.8, 450, snrs=False)
    run.train_in_full(network, 0.9, 600, file="models/longer.keras")
    run.publish(front=[kept])
    text = Page(write_report(tmp_path)).text
    assert "have no SNRs" in text and "search" not in text.lower()
    assert rows(run, "test-scores.csv")[0]["correct"] == "450"


@pytest.mark.slow
def test_the_command_needs_no_home_and_refuses_what_is_no_run(tmp_path):
    run = MadeUpRun(tmp_path / "run")
    run.start()
    run.publish("stopped", "search", front=[run.train(dense_network(2), 0.5)])
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), os.devnull)
    done = bonsma("report", run.root, env=nowhere)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{run.root}/report.html\n", "")
    refused = bonsma("report", tmp_path)
    assert refused.returncode == 2 and "not a run folder" in refused.stderr


def test_bounds_stand_in_for_bytes_and_ram_until_they_are_measured(tmp_path):
    run, network = MadeUpRun(tmp_path, network="cnn"), dense_network(2)
    run.start()
    run.publish(front=[run.train_in_full(network, 0.8, 450)])
    flash, ram = memory_bound(network)

    def text():
        return " ".join(Page(write_report(tmp_path)).text.split())

    assert f"≤ {flash:,} ≤ {ram:,} 80.0%" in text() and "report --measure" in text()
    cost = ExportCost(flash=4321, arena=8765, seconds_per_frame=2e-4, measured_with="an <abacus>")
    write_export_costs(run.layout, {"": cost})
    assert "4,321 8,765 0.2 ms 80.0%" in text() and "report --measure" not in text()
    assert "measured with an <abacus>. That is the host's CPU" in text()
    write_export_costs(run.layout, {"": ExportCost(refusal="It loses too much.")})
    assert "Network 1 has no such export. It loses too much." in text()
