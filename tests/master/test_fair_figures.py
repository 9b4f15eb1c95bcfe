"""What a user is told of a real run: of unequal classes, of recordings, and of every model."""

import numpy as np
import pytest
from helpers import TINY, journal, status_of, succeed

import bonsma_hpc as bonsma
from bonsma_hpc.deploy.trained import trained_network


@pytest.mark.slow
def test_a_rare_class_is_learned_and_counts_equally(tmp_path):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [5000, 100])
    frames = rng.normal(size=(5100, 32, 2))
    frames[labels == 1, :, 0] += 0.6 * np.cos(np.arange(32))
    np.savez(data := tmp_path / "set.npz", X=frames, Y=labels, group=np.arange(5100) // 5)
    line = "--network", "examples/networks/field-500.json", "--steps", 200, "--locked"
    done = succeed("train", run := tmp_path / "run", "--data", data, *line)
    (member,) = status_of(run)["front"]
    confusion = np.array(journal(run, "result")[0]["assessment"]["confusion"])
    assert member["test_accuracy"] == pytest.approx(
        np.mean(confusion.diagonal() / confusion.sum(1))
    )
    assert member["test_share"] == confusion.trace() / confusion.sum()
    assert confusion[1, 1] >= 5
    assert "Test frames right" in done.stdout and "tested on: 0 100, 1 2" in done.stderr
    page = (run / "report.html").read_text()
    assert "Test frames right" in page and "tested on 2 to 100 recordings" in page


@pytest.mark.slow
def test_every_finished_model_stays_listed_and_the_best_is_the_default(tmp_path, tones):
    run = tmp_path / "run"
    search = "search", run, "--data", tones, *TINY
    succeed(*search)
    first = bonsma.load_run(run)
    for steps in (1, 0):
        printed = succeed(*search, "--final-steps", steps).stdout
        now = bonsma.load_run(run)
        assert set(first.models) < set(now.models) and now.best == first.best
        assert trained_network(run, None).file == first.best.model
        assert trained_network(run, first.best.id).file == first.best.model
        assert f"validation is {first.best.model}" in printed
        assert first.best.model.stem in succeed("status", run).stdout
        assert f"--network {first.best.model.stem}" in (run / "report.html").read_text()
