"""Kills searches at random instants, resumes them on other ranks, and compares their answers.

Each search has a seed of its own, and a new one starts whenever one finishes.
"""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import bonsma_command, generated, parser
from bonsma_hpc.runs.journal import read_events
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.status import read_status

SETTINGS = """
search = {population = 4, generations = 5, max_parameters = 2000}
training = {steps = 80, batch_size = 32}
final = {steps = 1500, networks = 3}
"""
RANKS = (1, 1, 1, 2, 2, 3)


def start(run: Path, data: Path, seed: int, ranks: int) -> psutil.Popen:
    line = bonsma_command("search", run, "--data", data, "--config", run.parent / "soak.toml")
    line += ["--seed", str(seed), "--checkpoint-steps", "10", "--workers", "1", "--device", "cpu"]
    launcher = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(ranks)]
    with (run.parent / f"{run.name}.log").open("a") as log:
        return psutil.Popen(
            launcher + line if ranks > 1 else line, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )


def count(run: Path, entry_type: str) -> int:
    return sum(event.type == entry_type for event in read_events(run / "journal.jsonl"))


def kill_at_random(job: psutil.Popen, run: Path, rng: random.Random) -> str | None:
    """Return what was killed, or None if the search finished first."""
    # Most of a short life is spent importing TensorFlow, so most kills first wait for some work.
    awaited, more = rng.choice([("start", 0), ("start", 1), ("result", 1), ("result", 2)])
    target = count(run, awaited) + more
    while count(run, awaited) < target and job.poll() is None:
        time.sleep(0.1)
    with suppress(psutil.TimeoutExpired):
        if (exit_status := job.wait(rng.uniform(0, 2.5))) != 0:
            sys.exit(f"{run} ended with status {exit_status}")
        return None
    family = [job, *job.children(recursive=True)]
    ranks = []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            ranks += [process] * (process.cmdline()[1:4] == ["-m", "bonsma_hpc", "search"])
    victims = {"everything": family, "the parent": [job], "one rank": rng.sample(ranks or [job], 1)}
    chosen = rng.choice(list(victims))
    for process in victims[chosen]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    end = time.monotonic() + 30
    while left := list(filter(is_alive, family)):
        if time.monotonic() > end:
            sys.exit(f"Killing {chosen} left {left} behind")
        time.sleep(0.05)
    job.wait()
    return chosen


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def answer(run: Path) -> object:
    status = read_status(run).model_dump(include={"state", "trainings", "population", "front"})
    return (
        status,
        sorted((trial.key, trial.validation_accuracy) for trial in StoredRun(run).trials),
        [path.read_text() for path in sorted(run.glob("generations/[0-9]*.json"))],
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--kills", type=int, default=100)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    folder, rng, seed = arguments.folder, random.Random(arguments.seed), arguments.seed
    data = generated(folder, per_cell=20)
    (folder / "soak.toml").write_text(SETTINGS)
    kills: Counter[str] = Counter()
    while kills.total() < arguments.kills:
        killed, straight = folder / f"killed-{seed}", folder / f"straight-{seed}"
        while kills.total() < arguments.kills:
            job = start(killed, data, seed, rng.choice(RANKS))
            if not (victim := kill_at_random(job, killed, rng)):
                break
            kills[victim] += 1
            print(f"Kill {kills.total()}: {victim}, {count(killed, 'result')} done", flush=True)
        for run in (killed, straight):
            if exit_status := start(run, data, seed, 1).wait():
                sys.exit(f"{run} ended with status {exit_status}")
        if answer(killed) != answer(straight):
            sys.exit(f"{killed} differs from {straight}")
        print(f"Seed {seed}: the same answer, and {count(killed, 'result')} trainings, each once")
        seed += 1
    print(f"Survived {kills.total()} kills: {json.dumps(kills)}")


if __name__ == "__main__":
    main()
