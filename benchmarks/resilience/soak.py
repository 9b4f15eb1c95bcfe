"""Kills a search at random instants, resumes it on other ranks, and compares its answer.

It is the default search on the field set, with less of everything. Whenever it finishes, it is
compared with one uninterrupted run, and begun again in a new folder.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from benchmarks.common import bonsma_command, generated, parser, print_table
from bonsma_hpc.runs.journal import read_events
from bonsma_hpc.runs.status import read_status

SETTINGS = """
search = {population = 4, offspring = 4, generations = 3, max_parameters = 2000}
training = {steps = 120, batch_size = 32}
final = {steps = 600, networks = 3}
"""
RANKS = (1, 1, 1, 1, 2, 2, 3)
VICTIMS = ("the launcher", "one rank", "every process")
STAGES = ("starting", "searching", "final trainings", "report")
# A start is mostly TensorFlow's import, which writes nothing, so most kills wait for its end.
SHARE_IN_START = 0.2
# A kill comes within this much CPU time, so that the machine's load does not move it.
WINDOW_SECONDS = 3.0


class Soak:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.data = generated(folder, 20, "field")
        (folder / "soak.toml").write_text(SETTINGS)
        self.straight = folder / f"straight-{seed}"
        self.tally = folder / f"kills-{seed}.txt"
        self.tally.touch()

    @property
    def kills(self) -> list[tuple[str, ...]]:
        """The run, the victim and the stage of each."""
        return [tuple(line.split("\t")) for line in self.tally.read_text().splitlines()]

    def start(self, run: Path, ranks: int) -> psutil.Popen:
        line = bonsma_command("search", run, "--data", self.data, "--seed", self.seed)
        line += ["--config", str(self.folder / "soak.toml"), "--checkpoint-steps", "10"]
        line += ["--workers", "1", "--device", "cpu"]
        if ranks > 1:
            line = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(ranks), *line]
        with run.with_suffix(".log").open("a") as log:
            return psutil.Popen(line, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def finish(self, run: Path) -> None:
        require_success(self.start(run, 1).wait(), run)

    def kill_until_finished(self, run: Path, wanted: int) -> None:
        window = WINDOW_SECONDS
        while (number := len(self.kills)) < wanted:
            rng = random.Random(f"{self.seed} {number} {run.name}")
            starts, done = len(events(run, "start")), len(events(run, "result"))
            job = self.start(run, rng.choice(RANKS))
            if waits := rng.random() >= SHARE_IN_START and self.stage(run) != "report":
                while len(events(run, "start")) == starts and job.poll() is None:
                    time.sleep(0.1)
            if not outlives(job, rng.uniform(0, window)):
                return require_success(job.wait(), run)
            kill(job, victim := rng.choice(VICTIMS), rng)
            stage = self.stage(run)
            if stage != "report" and len(events(run, "start")) == starts:
                stage = "starting"
            with self.tally.open("a") as tally:
                print(run.name, victim, stage, sep="\t", file=tally)
            print(f"Kill {number + 1}: {victim}, {stage}", flush=True)
            # What takes longer than the window, and saves nothing, must still come to an end.
            if len(events(run, "result")) > done:
                window = WINDOW_SECONDS
            elif waits or stage == "report":
                window *= 1.5
        self.finish(run)

    def stage(self, run: Path) -> str:
        done = {result.key for result in events(run, "result")}
        left = {r.stage for r in needed_results(self.straight) if r.key not in done}
        return "searching" if left - {"final"} else "final trainings" if left else "report"


def require_success(exit_status: int, run: Path) -> None:
    if exit_status:
        sys.exit(f"{run} ended with status {exit_status}; see {run.with_suffix('.log')}")


def events(run: Path, entry_type: str) -> list:
    return [event for event in read_events(run / "journal.jsonl") if event.type == entry_type]


def needed_results(run: Path) -> list:
    """Without what spare workers trained ahead of a search that then ended."""
    asked = {key for batch in events(run, "batch") for key in batch.keys}
    return [r for r in events(run, "result") if r.key in asked or r.stage == "final"]


def family_of(job: psutil.Popen) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [job, *job.children(recursive=True)]
    return []


def outlives(job: psutil.Popen, cpu_seconds: float) -> bool:
    """Wait until its processes have used that much more, or it ends."""
    used: dict[int, float] = {}
    before = None
    while job.poll() is None:
        for process in family_of(job):
            with suppress(psutil.NoSuchProcess):
                used[process.pid] = sum(process.cpu_times()[:2])
        before = sum(used.values()) if before is None else before
        if sum(used.values()) - before >= cpu_seconds:
            return True
        time.sleep(0.05)
    return False


def kill(job: psutil.Popen, victim: str, rng: random.Random) -> None:
    """Without a launcher, the master is both it and the only rank."""
    family, ranks = family_of(job), []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            ranks += [process] * (process.cmdline()[1:4] == ["-m", "bonsma_hpc", "search"])
    choices = [job], rng.sample(ranks or [job], 1), family
    for process in choices[VICTIMS.index(victim)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    end = time.monotonic() + 30
    while left := list(filter(is_alive, family)):
        if time.monotonic() > end:
            sys.exit(f"Killing {victim} left {left} behind")
        time.sleep(0.05)
    job.wait()


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def answer(run: Path) -> dict[str, object]:
    results, counts = needed_results(run), Counter(result.key for result in events(run, "result"))
    return read_status(run).model_dump(include={"state", "trainings", "population", "front"}) | {
        "results": sorted((r.key, r.validation_accuracy, r.test_accuracy) for r in results),
        "repeated trainings": [key for key, times in counts.items() if times > 1],
        "generations": [path.read_text() for path in sorted(run.glob("generations/[0-9]*.json"))],
        "report": (run / "report.html").exists(),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--kills", type=int, default=100)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    soak = Soak(arguments.folder, arguments.seed)
    soak.finish(soak.straight)
    expected = answer(soak.straight)
    print("Trainings:", dict(Counter(result.stage for result in needed_results(soak.straight))))
    for number in count(1):
        run = arguments.folder / f"killed-{arguments.seed}-{number}"
        if not run.with_suffix(".log").exists() and len(soak.kills) >= arguments.kills:
            break
        if not (run / "report.html").exists():  # It may date from before the soak was resumed.
            soak.kill_until_finished(run, arguments.kills)
        if differing := [name for name, got in answer(run).items() if got != expected[name]]:
            sys.exit(f"{run} differs from {soak.straight} in {', '.join(differing)}")
        print(f"{run.name} has the same answer, and did each training once", flush=True)
    kills = Counter(kill[1:] for kill in soak.kills)
    rows = [[victim, *(kills[victim, stage] for stage in STAGES)] for victim in VICTIMS]
    print_table(["Killed", *STAGES], rows)


if __name__ == "__main__":
    main()
