"""Real trainers and ranks, broken from outside."""

import os
import resource
import shutil
import signal
import subprocess
from contextlib import suppress

import h5py
import psutil
import pytest
from helpers import Job, answer, bonsma, command, journal, status_of, succeed, wait_until

pytestmark = pytest.mark.slow


def causes(run):
    return [fault["cause"] for fault in journal(run, "fault")]


def test_a_trainer_that_crashes_is_killed_or_hangs_is_replaced(start, run, reference):
    with start("--hang-time", "15s") as job:
        for done, blow in ((1, signal.SIGSEGV), (3, signal.SIGKILL), (5, signal.SIGSTOP)):
            wait_until(lambda done=done: len(journal(run, "result")) >= done)
            job.trainers()[0].send_signal(blow)
        assert job.wait() == 0, job.output
    assert causes(run) == ["crash", "memory", "hang"]
    assert answer(run) == answer(reference)
    assert "no step for 15 s" in succeed("status", run).stdout


def test_too_little_memory_stops_the_job_and_more_lets_it_finish(finished, start, search):
    def starve_trainers():
        for trainer in job.trainers():
            with suppress(psutil.NoSuchProcess):
                if len(journal(finished, "start")) > 1 and trainer.memory_info().rss > 4e8:
                    trainer.rlimit(resource.RLIMIT_DATA, (10**8, 10**8))
        return job.process.poll() is not None

    with start("--final-steps", 61) as job:
        wait_until(starve_trainers)
    assert job.wait() == 1 and "run the command again" in job.output
    assert status_of(finished)["state"] == "failed" and len(causes(finished)) >= 3
    succeed(*search, "--final-steps", 61, "--workers", 1)
    assert status_of(finished)["diverged"] == []


def test_the_work_of_a_broken_worker_goes_elsewhere(search, run, reference, tmp_path):
    broken = ["env", "KERAS_BACKEND=broken", *command(*search)]
    line = [*command(*search, ranks=2), ":", "-n", "1", *broken]
    with Job(line, tmp_path / "output") as job:
        assert job.wait() == 0, job.output
    assert "Giving up on worker 2" in job.output
    assert answer(run) == answer(reference)


def test_the_work_of_a_frozen_rank_goes_elsewhere(start, run, reference):
    with start("--hang-time", "10s", ranks=3) as job:
        wait_until(lambda: journal(run, "result"))
        job.trainers()[0].parent().suspend()
        assert job.wait() == 0, job.output
    assert "lost" in causes(run)
    assert answer(run) == answer(reference)


def test_idle_ranks_sleep(finished, start):
    with start("--final-steps", 10**7, ranks=2) as job:
        wait_until(lambda: len(journal(finished, "start")) > 1)
        ranks = [p for p in job.descendants("bonsma search") if "hydra" not in p.name()]
        for rank in ranks:
            rank.cpu_percent()
        with suppress(psutil.TimeoutExpired):
            job.process.wait(5)
        assert len(ranks) == 2 and max(rank.cpu_percent() for rank in ranks) < 15


def test_a_gpu_that_does_not_work_stops_the_job(search, run):
    done = bonsma(*search, "--device", "auto", env={"CUDA_VISIBLE_DEVICES": "GPU-absent"})
    assert done.returncode == 1
    assert "A test step failed on GPU GPU-absent" in done.stderr and "--device cpu" in done.stderr
    assert journal(run, "result") == []


def test_networks_that_diverge_are_recorded_and_the_search_goes_on(tones, run, tmp_path):
    with h5py.File(shutil.copy(tones, tmp_path / "loud.h5"), "r+") as file:
        file["X"][:] *= 1e20  # Unscaled, this overflows in any block that multiplies.
    options = ["--preset", "paper", "--generations", 1, "--steps", 2, "--final-steps", 0]
    options += ["--population", 4, "--max-parameters", 2000, "--workers", 1]
    succeed("search", run, "--data", tmp_path / "loud.h5", *options)
    status = status_of(run)
    diverged = {failure["id"] for failure in status["diverged"]}
    assert diverged and all("not finite" in failure["reason"] for failure in status["diverged"])
    assert status["front"] and not diverged & {member["id"] for member in status["front"]}


@pytest.mark.skipif(os.geteuid() != 0, reason="mounts a small disk")
def test_a_full_disk_loses_nothing(start, search, run, reference):
    run.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", run], check=True)
    try:
        with start() as job:
            wait_until(lambda: len(journal(run, "result")) >= 3)
            with suppress(OSError):
                (run / "ballast").write_bytes(bytes(2**21))
            assert job.wait() == 1
        assert "The disk is full" in job.output and "Traceback" not in job.output
        kept = journal(run, "result")
        (run / "ballast").unlink()
        succeed(*search, "--workers", 1)
        assert journal(run, "result")[: len(kept)] == kept
        assert answer(run) == answer(reference)
    finally:
        subprocess.run(["umount", run], check=True)
