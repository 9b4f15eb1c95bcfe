"""Whole jobs on the GPU that tests/fake_gpu makes up."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from helpers import answer, bonsma, journal, status_of, succeed

pytestmark = pytest.mark.slow
NETWORK = Path(__file__).parents[2] / "examples/networks/baseline-279.json"


def gpu(quirks=""):
    paths = [str(Path(__file__).parents[1] / "fake_gpu"), os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(filter(None, paths))
    return {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": "0", "FAKE_GPU": quirks}


@pytest.fixture
def train(run, tones):
    return ["train", run, "--data", tones, "--network", NETWORK]


def test_a_gpu_too_small_to_share_gives_the_same_answer(search, run, reference):
    options = "--device", "gpu", "--trainers-per-gpu", 2
    done = succeed(*search, *options, env=gpu("small no-bfloat16"))
    assert "from now on: 1" in done.stderr
    assert {fault["cause"] for fault in journal(run, "fault")} == {"memory"}
    assert answer(run) == answer(reference)
    events = journal(run, "result")
    lasted = events[-1]["time"] - events[0]["time"]
    charged = events[-1]["device_seconds"] - events[0]["device_seconds"]
    assert charged == pytest.approx(lasted, rel=0.05)


def test_a_run_takes_bfloat16_where_it_is_faster_and_resumes_without(train, run):
    succeed(*train, "--steps", 20, env=gpu("slow-float32 brief"))
    assert json.loads((run / "run.json").read_text())["precision"] == "bfloat16"
    done = succeed(*train, "--steps", 30, env=gpu("no-bfloat16"))
    assert "trains in float32 instead" in done.stderr
    assert [result["lacked_bfloat16"] for result in journal(run, "result")] == [False, True]
    assert not any((run / "checkpoints").iterdir())


def test_a_compiler_that_crashes_does_not_cost_the_run(train, run):
    done = succeed(*train, "--steps", 20, "--compile-from", 20, env=gpu("no-xla no-bfloat16"))
    assert "trained again without compiling" in done.stderr
    assert status_of(run)["state"] == "finished" and len(journal(run, "fault")) == 1


def test_the_doctor_finds_a_fault_in_the_final_test(tmp_path):
    done = bonsma("doctor", tmp_path, "--workers", 1, env=gpu("broken-test no-bfloat16"))
    assert done.returncode == 1 and "FAILED a small search failed" in done.stdout
    assert "a test training ran" in done.stdout and not any(tmp_path.iterdir())


def test_the_doctor_times_each_way_and_its_flags_work(tmp_path, train):
    env = gpu("no-bfloat16 brief")
    options = "--speed", "--trainers-per-gpu", 2
    printed = succeed("doctor", tmp_path, *options, ranks=2, env=env).stdout
    ways = re.findall(r"^(\d a GPU|\d+ on CPUs)\*? +float32 +(yes|no) .* ms +[\d,]+", printed, re.M)
    assert ways[:4] == [(f"{n} a GPU", compiled) for n in (1, 2) for compiled in ("no", "yes")]
    assert "on CPUs" in ways[4][0] and not any(tmp_path.iterdir())
    flags = re.search("Flags to use: (.*)", printed)[1]
    succeed(*train, "--steps", 20, *shlex.split(flags), env=env)
