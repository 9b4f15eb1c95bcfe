"""`compare` and `train` on real processes."""

import json

import h5py
import numpy as np
import pytest
from helpers import Job, bonsma, command, journal, status_of, succeed, wait_until

from bonsma_hpc.report.study_results import read_arms

pytestmark = pytest.mark.slow

STUDY = """
seeds = 1
search = {population = 2, generations = 1, max_parameters = 800}
training.steps = 20
final = {steps = 30, networks = 1}
arms = [
    {name = "BO-NSMA", search.screening = 1, search.lag = 0},
    {name = "SaMuNet", algorithm = "samunet"},
    {name = "EvoCNN", algorithm = "evocnn"},
    {name = "NSGA-Net", algorithm = "nsga-net"},
    {name = "<b>Random</b>", algorithm = "random"},
    {name = "1D-CNN", network = "cnn"},
]
"""


def answers(study):
    return [arm.outcomes[1].model_dump(exclude={"seconds"}) for arm in read_arms(study)]


def test_every_algorithm_gives_the_same_answer_after_a_kill(tones, tmp_path):
    (config := tmp_path / "study.toml").write_text(STUDY)
    straight, killed = tmp_path / "straight", tmp_path / "killed"
    options = ["--data", tones, "--config", config, "--device", "cpu"]
    with Job(command("compare", killed, *options, ranks=3), tmp_path / "output"):
        wait_until(lambda: len(journal(killed, "result")) >= 9)
    assert status_of(killed)["searches_done"] < 6
    succeed("report", killed)
    assert "not finished" in (killed / "report.html").read_text()
    printed = succeed("compare", killed, *options, "--workers", 1).stdout
    succeed("compare", straight, *options, "--workers", 1)

    assert answers(killed) == answers(straight)
    assert len(journal(killed, "result")) == len(journal(straight, "result"))
    assert "Table V" in printed and "too few seeds" in printed
    assert "<b>Random" not in (killed / "report.html").read_text()
    for name in ("table-3.tex", "table-4.csv", "table-5.md", "figure-5.pdf", "figure-7.pdf"):
        assert (killed / "report" / name).read_bytes() == (straight / "report" / name).read_bytes()
    baseline = read_arms(killed)[-1].best
    succeed("export", killed, tmp_path / "cnn.keras", "--network", baseline.name)


def test_a_found_network_trains_as_in_its_search_and_on_other_data(reference, tones, tmp_path):
    found = status_of(reference)["front"][-1]
    options = ["--network", reference / "networks" / f"{found['id']}.json", "--steps", 60]
    succeed("train", tmp_path / "same", "--data", tones, *options, "--device", "cpu")
    assert status_of(tmp_path / "same")["front"] == [found]

    with h5py.File(tones) as source, h5py.File(other := tmp_path / "other.h5", "w") as file:
        file["X"], file["Y"] = np.tile(source["X"][:400], (1, 2, 1)), source["Y"][:400]
    succeed("train", tmp_path / "other", "--data", other, *options, "--device", "cpu")
    (result,) = journal(tmp_path / "other", "result")
    assert result["network"]["frame_length"] == 64 and result["test_accuracy"] > 0.6
    assert result["network"]["nodes"][-1]["layer"]["units"] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is not a network"),
        ("[]", "must have fields between braces"),
        (json.dumps({"frame_length": 8, "nodes": []}), "the last node must be a dense layer"),
    ],
)
def test_a_file_that_is_no_network_is_refused(content, cause, tones, run):
    (path := run.with_name("network.json")).write_text(content)
    done = bonsma("train", run, "--data", tones, "--network", path)
    assert done.returncode == 2 and cause in done.stderr and not run.exists()
