"""The API on real trainers."""

import json
import logging
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import BIN, Job, journal, succeed, wait_until

import bonsma_hpc as bonsma

EXAMPLES = Path(__file__).parents[2] / "examples"
TINY = {"population": 2, "generations": 0, "steps": 20, "final_steps": 60, "max_parameters": 800}
ONE_CPU = {"device": "cpu", "workers": 1}


def surroundings():
    loggers = map(logging.getLogger, (None, "bonsma_hpc", "matplotlib"))
    return (
        [signal.getsignal(number) for number in signal.valid_signals()],
        [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers],
        dict(os.environ),
    )


def figures(run):
    return [(n.id, n.validation_accuracy, n.test_accuracy) for n in run.front]


@pytest.fixture(scope="module")
def run(tmp_path_factory, arrays):
    """Off the main thread and from arrays, with a stop on the way."""
    folder, stop, before = tmp_path_factory.mktemp("api") / "run", threading.Event(), surroundings()

    def search(**hooks):
        with ThreadPoolExecutor() as thread:
            return thread.submit(bonsma.search, folder, arrays, **TINY, **ONE_CPU, **hooks).result()

    with pytest.raises(bonsma.Stopped, match="by the caller"):
        search(should_stop=stop.is_set, on_status=lambda s: s.trainings_done and stop.set())
    assert bonsma.load_run(folder).status.state == "stopped"
    run = search()
    assert surroundings() == before
    return run


def test_it_gives_what_the_command_gives(run, tones, tmp_path):
    flags = [x for name, value in TINY.items() for x in (f"--{name.replace('_', '-')}", value)]
    succeed("search", tmp_path / "run", "--data", tones, *flags, "--workers", 1, "--device", "cpu")
    assert figures(bonsma.load_run(tmp_path / "run")) == figures(run)
    assert run.classes == ("low", "mid", "top") and (run.path / "report.html").exists()
    assert "Final training of" in (run.path / "logs/master.log").read_text()


def test_trials_are_rows_and_none_was_done_twice(run):
    trials = pd.DataFrame(run.trials)
    assert trials.key.is_unique and len(trials) == run.status.trainings
    assert set(trials.stage) == {"full", "final"}
    assert run.best.validation_accuracy == trials[trials.stage == "final"].validation_accuracy.max()


def test_the_best_loads_and_exports(run, arrays, tmp_path):
    frames = np.stack([arrays[0].real, arrays[0].imag], axis=-1)
    answers = np.array(run.classes)[run.best.load_model().predict(frames, verbose=0).argmax(axis=1)]
    assert np.mean(answers == arrays[1]) > 0.5
    before = surroundings()
    exported = run.best.export(tmp_path / "best.onnx")
    assert exported.agreement.accuracies and exported.about.network == run.best.id
    with pytest.raises(bonsma.BadInput, match="exists"):
        run.best.export(tmp_path / "best.onnx")
    assert surroundings() == before


def test_other_arrays_are_refused_and_the_run_keeps_its_own(run, arrays):
    (kept,) = run.path.glob("data-*")
    with pytest.raises(bonsma.BadInput, match="`data` is not the data that the run was created"):
        bonsma.search(run.path, (arrays[0] * 2, arrays[1]))
    assert list(run.path.glob("data-*")) == [kept]
    assert figures(bonsma.search(run.path, kept)) == figures(run)


@pytest.mark.slow
def test_a_found_network_trains_again_alike(run, arrays, tmp_path):
    again = bonsma.train(tmp_path, arrays, run.best, steps=np.int64(60), device="cpu")
    assert figures(again) == [row for row in figures(run) if row[0] == run.best.id]


@pytest.mark.slow
def test_a_dry_run_gives_an_estimate_and_leaves_nothing(arrays, tmp_path):
    cost = bonsma.search(tmp_path / "a" / "b", arrays, dry_run=True, **TINY, **ONE_CPU)
    assert (
        cost.trainings == TINY["population"] and cost.gpu_hours > 0 and not any(tmp_path.iterdir())
    )


def test_importing_it_loads_no_back_end():
    code = "import bonsma_hpc as b, sys; b.search, b.load_run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "bonsma_hpc.api.jobs" in loaded
    assert not {"tensorflow", "keras", "jax", "mpi4py", "matplotlib"} & set(loaded)


def script(folder, body):
    header = f"import json, sys\nimport bonsma_hpc as bonsma\nTINY = {TINY | ONE_CPU}\n"
    (path := folder / "script.py").write_text(header + textwrap.dedent(body))
    return [sys.executable, str(path)]


@pytest.mark.slow
def test_a_script_runs_several_jobs_under_mpiexec(run, tones, tmp_path):
    body = f"""
        for options in ({{"population": 1}}, {{"device": "gpu"}}, {{"time_limit": 3}}):
            try:
                bonsma.search("a", {str(tones)!r}, **TINY | options)
            except bonsma.CommandError as error:
                print(type(error).__name__)
        for name in "ab":
            run = bonsma.search(name, {str(tones)!r}, **TINY)
            print(json.dumps([(n.id, n.validation_accuracy, n.test_accuracy) for n in run.front]))
    """
    line = [BIN / "mpiexec", "-n", "3", *script(tmp_path, body)]
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output(line, cwd=tmp_path, text=True, env=no_gpu, timeout=300)
    front = json.dumps(figures(run))
    assert printed.splitlines() == ["BadInput", "BadInput", "Stopped", front, front]
    assert {entry["worker"] for entry in journal(tmp_path / "b", "result")} == {1, 2}


@pytest.mark.slow
def test_an_interrupt_saves_the_training_and_ends_the_trainers(tones, tmp_path):
    body = f"""
        import psutil, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            bonsma.train({str(tmp_path / "run")!r}, {str(tones)!r}, "cnn", steps=10**7)
        except KeyboardInterrupt:
            print("children:", len(psutil.Process().children()))
    """
    with Job(script(tmp_path, body), tmp_path / "output") as job:
        wait_until(lambda: journal(tmp_path / "run", "start"))
        wait_until(lambda: bonsma.load_run(tmp_path / "run").status.trainings)
        job.process.send_signal(signal.SIGINT)
        assert job.wait() == 0 and "children: 0" in job.output
    assert bonsma.load_run(tmp_path / "run").status.state == "stopped"
    assert any((tmp_path / "run").glob("checkpoints/*.npz"))


@pytest.mark.slow
def test_the_notebook(tmp_path):
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    assert bonsma.load_run(tmp_path / "runs/notebook").best.test_accuracy > 0.8
    assert (tmp_path / "runs/notebook/best.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["own_space", "own_algorithm"])
def test_the_example_plug_ins(name, tones, tmp_path):
    subprocess.run([sys.executable, EXAMPLES / f"plugins/{name}.py", tmp_path, tones], check=True)
    assert bonsma.load_run(tmp_path).best.test_accuracy > 0.6
