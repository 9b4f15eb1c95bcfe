"""Each mistake exits 2 with its cause, before anything is written."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from helpers import bonsma

from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.options import parse_duration

GOOD = np.random.default_rng(0).normal(size=(60, 16, 2)).astype(np.float32)
WITH_NAN = np.where(np.arange(60)[:, None, None] == 17, np.nan, GOOD)
TWO_CLASSES = np.arange(60) % 2


def assert_refused(done, cause):
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("frames", "labels", "cause"),
    [
        (GOOD[..., 0], TWO_CLASSES, "shape"),
        (WITH_NAN, TWO_CLASSES, "frame 17 holds NaN"),
        (GOOD, 0 * TWO_CLASSES, "one class"),
        (GOOD[:4], TWO_CLASSES[:4], "split"),
    ],
)
def test_bad_data(tmp_path, frames, labels, cause):
    with h5py.File(tmp_path / "bad.h5", "w") as file:
        file["X"], file["Y"] = frames, labels
    assert_refused(bonsma("search", tmp_path / "run", "--data", tmp_path / "bad.h5"), cause)
    assert not (tmp_path / "run").exists()


def test_a_missing_or_truncated_file(tmp_path, tones):
    path = tmp_path / "cut.h5"
    assert_refused(bonsma("search", tmp_path / "run", "--data", path), "does not exist")
    path.write_bytes(tones.read_bytes()[:50_000])
    assert_refused(bonsma("search", tmp_path / "run", "--data", path), "truncated")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--population", "1"], "search.population = 1"),
        (["--max-parameters", "10"], "No network fits"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--device", "gpu"], "no GPU is visible"),
        (["--max-gpu-hours", "0"], "must be a positive number"),
    ],
)
def test_bad_options(tmp_path, tones, options, cause):
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    assert_refused(bonsma("search", tmp_path / "run", "--data", tones, *options, env=no_gpu), cause)
    assert not (tmp_path / "run").exists()


def test_under_mpi_a_mistake_is_reported_once(tmp_path, tones):
    done = bonsma("search", tmp_path, "--data", tones, ranks=3, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert_refused(done, "has 2 workers but they see only 1 GPUs")
    assert done.stderr.count("see only") == 1
    assert not any(tmp_path.iterdir())


def test_a_launcher_that_mpi_does_not_see(tmp_path, tones):
    done = bonsma("search", tmp_path / "run", "--data", tones, env={"SLURM_STEP_NUM_TASKS": "3"})
    assert_refused(done, "3 ranks were started, but MPI sees a world of 1")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "run.json"])
def test_a_folder_that_holds_something_else(tmp_path, tones, name):
    (tmp_path / name).write_text("{}")
    assert_refused(bonsma("search", tmp_path, "--data", tones), name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_the_status_of_what_is_not_a_run(tmp_path):
    assert_refused(bonsma("status", tmp_path), "not a run folder")


def test_durations():
    texts = ["90s", "30m", "4h", "1h30m", " 1.5 H", "2 min"]
    assert [parse_duration(text, "") for text in texts] == [90, 1800, 14_400, 5400, 5400, 120]
    for text in ("30", "4:00", "0s", "-1h", ""):
        with pytest.raises(BadInput, match="Write it like"):
            parse_duration(text, "--time-limit")


@pytest.mark.parametrize("arguments", [["--help"], ["status", "."]])
def test_small_commands_load_nothing_heavy(arguments, tmp_path):
    (tmp_path / ".bonsma-lease").mkdir()
    line = [sys.executable, "-X", "importtime", "-m", "bonsma_hpc", *arguments]
    done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path, check=True)
    loaded = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"tensorflow", "keras", "numpy", "h5py", "mpi4py"}
