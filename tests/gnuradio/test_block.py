"""The block as a user installs it, in Debian's GNU Radio. `install.sh` brings what this needs."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import succeed

from benchmarks.streams import noise

ROOT = Path(__file__).parents[2]
PYTHON, RUNTIME = "/usr/bin/python3", Path("/opt/bonsma-gnuradio")
FLOWGRAPHS = Path(__file__).with_name("flowgraphs.py")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("gnuradio"),
    pytest.mark.skipif(not RUNTIME.exists(), reason="needs tests/gnuradio/install.sh"),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    in_gnuradio(home, PYTHON, ROOT / "gnuradio/install.py")
    flowgraph(home, "five_bursts", "bursts.cfile")
    return home


@pytest.fixture(scope="module")
def model(home):
    succeed("data", "generate", home / "field.h5", "--per-cell", 40)
    training = "--network", "ulcnn", "--steps", 400
    succeed("train", home / "run", "--data", home / "field.h5", *training)
    succeed("export", home / "run", home / "model.onnx")
    return home / "model.onnx"


def in_gnuradio(home, *line, check=True):
    """Nothing of this package's environment is in reach."""
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "PYTHONPATH": str(RUNTIME)}
    done = subprocess.run(line, cwd=home, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def flowgraph(home, *arguments):
    return json.loads(in_gnuradio(home, PYTHON, FLOWGRAPHS, *arguments).stdout)


def test_the_example_gives_the_five_bursts_that_the_command_does(home, model):
    in_gnuradio(home, "grcc", "-o", home, ROOT / "gnuradio/classify_capture.grc")
    example = PYTHON, "classify_capture.py", "--model", model, "--capture", "bursts.cfile"
    lines = [line for line in in_gnuradio(home, *example).stdout.splitlines() if line[0] == "("]
    messages = [dict(re.findall(r"\((\w+) \. ([^)]+)\)", line)) for line in lines]
    bursts = json.loads(succeed("predict", model, home / "bursts.cfile", "--json").stdout)["bursts"]
    assert len(messages) == len(bursts) == 5
    for at, (message, burst) in enumerate(zip(messages, bursts, strict=True)):
        assert abs(burst["start"] - (1920 + 5120 * at)) < 8 and abs(burst["length"] - 1280) < 8
        assert (int(message["start"]), int(message["length"])) == (burst["start"], burst["length"])
        assert message["label"] == burst["label"] != "unknown"
        assert float(message["probability"]) == pytest.approx(burst["probability"], abs=1e-3)


def test_the_stream_and_its_tags_pass_and_each_burst_is_tagged_at_its_start(home, model):
    result = flowgraph(home, "whole", model, "bursts.cfile")
    assert result["unchanged"] and result["samples"] == (home / "bursts.cfile").stat().st_size / 8
    own = [[message["start"], "burst", message] for message in result["messages"]]
    assert len(own) == 5
    assert result["tags"] == [[777, "mark", 1], *own]


def test_noise_is_unknown(home, model):
    noise(np.random.default_rng(0), 25_600).astype("c8").tofile(home / "noise.cfile")
    (message,) = flowgraph(home, "whole", model, "noise.cfile")["messages"]
    assert (message["label"], message["reason"], message["length"]) == ("unknown", "noise", 25_600)


def test_a_flowgraph_may_end_downstream_or_be_changed_and_stopped(home, model):
    result = flowgraph(home, "ended_downstream", model, "bursts.cfile")
    assert result["unchanged"] and result["samples"] == 500_000
    assert sum(key == "burst" for _, key, _ in result["tags"]) == 98
    result = flowgraph(home, "changed_and_stopped", model, "bursts.cfile")
    starts = [message["start"] for message in result["messages"]]
    assert len(starts) >= 150 and starts == sorted(set(starts))


@pytest.mark.parametrize(
    ("file", "message"),
    [("none.onnx", "no model file"), ("bursts.cfile", "no ONNX model")],
)
def test_a_wrong_model_is_named(home, file, message):
    assert (
        message
        in in_gnuradio(home, PYTHON, FLOWGRAPHS, "whole", file, "bursts.cfile", check=False).stderr
    )
