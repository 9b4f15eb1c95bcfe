"""Made-up networks for the pure tests, and real processes for the others."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from bonsma_hpc.algorithms.protocol import Generation, Scored
from bonsma_hpc.planning.rehearsal import made_up_accuracy

BIN = Path(sys.executable).parent
TINY = [
    *("--population", "2", "--generations", "2", "--steps", "20", "--final-steps", "60"),
    *("--max-parameters", "800", "--device", "cpu"),
]


def scored(accuracy, parameters, diverged=False):
    network = SimpleNamespace(parameters=parameters, macs=10 * parameters, id=f"n{parameters}")
    return Scored(network, accuracy, diverged)


def made_up_score(network, short):
    return Scored(network, made_up_accuracy(network, short), short=short)


def rehearse(search, score=made_up_score):
    """All that an algorithm yields and returns, if `score` stands in for training."""
    seen, scores = SimpleNamespace(batches=[], generations=[]), None
    while True:
        try:
            request = search.send(scores)
        except StopIteration as end:
            seen.reason = end.value
            return seen
        if isinstance(request, Generation):
            scores = None
            seen.generations.append(request)
        else:
            scores = [score(*entry) for entry in request.entries]
            seen.batches.append(scores)


def command(*arguments, ranks=None):
    launcher = [BIN / "mpiexec", "-n", ranks] if ranks else []
    return [str(part) for part in (*launcher, BIN / "bonsma", *arguments)]


def bonsma(*arguments, ranks=None, env=None, **options):
    return subprocess.run(
        command(*arguments, ranks=ranks),
        capture_output=True,
        text=True,
        timeout=600,
        env=os.environ | (env or {}),
        **options,
    )


def succeed(*arguments, **options):
    done = bonsma(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def status_of(run):
    return json.loads(succeed("status", run, "--json").stdout)


def journal(run, entry_type):
    path = run / "journal.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [entry for entry in map(json.loads, lines) if entry["type"] == entry_type]


def answer(run):
    """All that must not depend on workers or interruptions."""
    status = status_of(run)
    generations = {path.name: path.read_text() for path in (run / "generations").glob("*.json")}
    kept = ("state", "generation", "trainings", "population", "front")
    return {name: status[name] for name in kept} | {"generations": generations}


def wait_until(condition, seconds=300):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return found


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Job:
    """A command in the background, which is killed with all its children when the test ends."""

    def __init__(self, line, log, env=None):
        self._log = log
        with log.open("w") as output:
            self.process = psutil.Popen(
                line,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def descendants(self, containing=""):
        found = []
        with suppress(psutil.NoSuchProcess):
            for child in self.process.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if containing in " ".join(child.cmdline()):
                        found.append(child)
        return found

    def trainers(self):
        return self.descendants("bonsma_hpc.training.process")

    def wait(self):
        return self.process.wait(600)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (*self.descendants(), self.process):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.wait()
