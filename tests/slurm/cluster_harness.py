"""Submits the real script to the testbed, and looks at its jobs and runs from outside."""

import json
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from cluster_image import CHECKOUT, run

SCRIPT = CHECKOUT / "slurm" / "search.sh"
BARE_SCRIPT = SCRIPT.with_name("bare.sh")
BONSMA = (sys.executable, "-I", "-m", "bonsma_hpc")
ONE_WORKER = ("--gres=gpu:1",)
WORKER_ON_EACH_NODE = ("--nodes=2", "--gres=gpu:1")
TINY_SETTINGS = """\
[search]
population = 4
offspring = 2
generations = 1
max_parameters = 3000
[training]
steps = 10
batch_size = 32
[final]
steps = 20
networks = 2
"""

# Notes where it runs. The first start on a run folder waits, deaf to TERM if $DEAF is set,
# until it is asked to stop; later ones are done at once.
STUB = """\
#!/bin/bash
shift 3
if [[ $1 == data ]]; then echo "$*" >"$3"; exit; fi
echo "$(hostname):$CUDA_VISIBLE_DEVICES" >"$2/rank-$SLURM_PROCID"
((SLURM_PROCID == 0)) || exit 0
echo "$*" >>"$2/starts"
env | grep ^SLURM_MEM_PER_ >"$2/memory"
status=0
if [[ $WAIT && $(wc -l <"$2/starts") == 1 ]]; then
    [[ -z $DEAF ]] || trap '' TERM
    touch "$BONSMA_JOB_DIR/progress"
    until [[ -e $BONSMA_JOB_DIR/stop ]]; do sleep 0.2; done
    status=75
fi
echo "$status" >"$BONSMA_JOB_DIR/verdict"
"""
SEARCH = "run", "--data", "stub"

# Only there to end a test that would otherwise hang.
_PATIENCE_SECONDS = 400
_END_STATES = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "PREEMPTED")


def wait_until(condition: Callable[[], object], what: str):
    end = time.monotonic() + _PATIENCE_SECONDS
    while not (outcome := condition()):
        assert time.monotonic() < end, f"gave up waiting until {what}"
        time.sleep(0.2)
    return outcome


def results(folder: Path) -> list[dict]:
    journal = folder / "journal.jsonl"
    # The last piece is empty, or a line that is still being written.
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    return [entry for entry in map(json.loads, lines) if entry["type"] == "result"]


def status(folder: Path) -> dict:
    return json.loads(run(*BONSMA, "status", folder, "--json"))


def assert_same_outcome(folder: Path, uninterrupted: Path) -> None:
    """The same trainings, each once, and the same population and front."""
    got, expected = status(folder), status(uninterrupted)
    assert got["state"] == "finished", got
    for part in ("population", "front"):
        assert got[part] == expected[part] != [], f"{got[part]} is not {expected[part]}"
    keys = [sorted(result["key"] for result in results(each)) for each in (folder, uninterrupted)]
    assert keys[0] == keys[1], f"trained {keys[0]} instead of {keys[1]}"


@dataclass
class Slurm:
    """A testbed, as one test sees it from its own working folder."""

    folder: Path
    environment: dict[str, str]

    def __call__(self, *command, **variables) -> str:
        environment = self.environment | {name: str(value) for name, value in variables.items()}
        return run(*command, env=environment, cwd=self.folder)

    def submit(self, flags, *arguments, script=SCRIPT, **variables) -> "Job":
        output = self("sbatch", "--parsable", *flags, script, *arguments, **variables)
        return Job(self, output.strip())

    def install(self, name: str, text: str, folder: Path | None = None) -> Path:
        """Write a program, by default ahead of all others on the PATH."""
        if folder is None:
            (folder := self.folder / "bin").mkdir(exist_ok=True)
            self.environment["PATH"] = f"{folder}:{self.environment['PATH']}"
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
        return folder / name

    def stub_ranks(self) -> str:
        """Where each rank of the stub ran, and the GPUs that it saw."""
        return " ".join(note.read_text().strip() for note in sorted(self.folder.glob("run/rank-*")))

    def preempt_everything(self) -> None:
        self("sbatch", "-p", "urgent", "--nodes=2", "--exclusive", "-o", "/dev/null", "--wrap=true")

    def queue(self) -> list[str]:
        return self("squeue", "--noheader", "--array", "--format=%i").split()

    def job_folders(self) -> list[Path]:
        return list(self.folder.glob(".bonsma-job-*"))


@dataclass
class Job:
    slurm: Slurm
    id: str

    @property
    def folder(self) -> Path:
        return self.slurm.folder / f".bonsma-job-{self.id}"

    @property
    def log(self) -> str:
        path = self.slurm.folder / f"slurm-{self.id}.out"
        return path.read_text() if path.exists() else ""

    @property
    def record(self) -> dict[str, str]:
        return dict(re.findall(r"(\S+?)=(\S*)", self.slurm("scontrol", "show", "job", self.id)))

    def task(self, number: int) -> "Job":
        return Job(self.slurm, f"{self.id}_{number}")

    def successor(self) -> "Job":
        found = self.wait_for(lambda: re.search(r"job (\S+) goes on", self.log), "one succeeds it")
        return Job(self.slurm, found[1])

    def wait_for(self, condition: Callable[[], object], what: str):
        def met():
            ended = self.record["JobState"] in _END_STATES
            outcome = condition()
            assert outcome or not ended, f"job {self.id} ended before {what}"
            return outcome

        return wait_until(met, what)

    def wait_for_start(self, restarts: int) -> None:
        """Until the files in the job folder are those of that start."""
        self.wait_for(lambda: self.log.count(" ranks for ") > restarts, f"restart {restarts}")

    def wait_for_file(self, name: str) -> None:
        self.wait_for((self.folder / name).exists, f"it writes {name}")

    def outcome(self) -> tuple[str, int, int]:
        """Wait for the end, and return the state, the exit status and the number of restarts."""
        wait_until(lambda: self.record["JobState"] in _END_STATES, f"job {self.id} ends")
        record = self.record
        return record["JobState"], int(record["ExitCode"].split(":")[0]), int(record["Restarts"])

    def warn_of_time_limit(self) -> None:
        self.slurm("scancel", "--batch", "--signal=USR1", self.id)

    def processes(self, module: str) -> list[psutil.Process]:
        """Those of this job alone: its folder is in their environment."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get("BONSMA_JOB_DIR") == str(self.folder)
                if is_ours and module in process.cmdline():
                    found.append(process)
        return found

    def ranks(self) -> list[psutil.Process]:
        ranks = self.processes("bonsma_hpc")
        return sorted(ranks, key=lambda rank: int(rank.environ()["SLURM_PROCID"]))

    def trainers(self) -> list[psutil.Process]:
        return self.processes("bonsma_hpc.training.process")

    def hold_midway(self) -> None:
        """Freeze the trainers after some progress, so that the search cannot outrun the test."""
        self.wait_for_file("progress")
        trainers = self.trainers()
        assert trainers
        for trainer in trainers:
            trainer.suspend()


def waiting_job(slurm: Slurm, *flags, **variables) -> Job:
    job = slurm.submit(flags, *SEARCH, WAIT=1, **variables)
    job.wait_for_file("progress")
    return job
