"""Real searches under real Slurm, without a container, meeting one fault each."""

import json
import os
import sysconfig

import pytest
from cluster_harness import (
    ONE_WORKER,
    WORKER_ON_EACH_NODE,
    assert_same_outcome,
    results,
    status,
    wait_until,
)

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("cluster"), pytest.mark.slow]


@pytest.fixture
def folder(slurm):
    return slurm.folder / "run"


def test_it_stops_ahead_of_the_time_limit_and_goes_on(slurm, folder, tiny, uninterrupted):
    # Each start has 30 to 60 s, which on a busy machine may pass without progress.
    flags = *WORKER_ON_EACH_NODE, "--time=2"
    job = slurm.submit(flags, folder, *tiny, BONSMA_MAX_IDLE_RESTARTS=10)
    job.hold_midway()
    state, _, restarts = job.outcome()
    assert state == "COMPLETED"
    assert restarts >= 1
    assert "work is left: Stopped at the job script's request" in job.log
    assert "DUE TO TIME LIMIT" not in job.log
    assert_same_outcome(folder, uninterrupted)


def test_it_goes_on_after_preemption(slurm, folder, tiny, uninterrupted):
    job = slurm.submit(WORKER_ON_EACH_NODE, folder, *tiny)
    job.hold_midway()
    slurm.preempt_everything()
    assert job.outcome() == ("COMPLETED", 0, 1)
    assert_same_outcome(folder, uninterrupted)


def test_it_goes_on_after_losing_a_rank(slurm, folder, tiny, uninterrupted):
    job = slurm.submit(WORKER_ON_EACH_NODE, folder, *tiny)
    job.hold_midway()
    job.ranks()[-1].kill()
    assert job.outcome() == ("COMPLETED", 0, 1)
    assert_same_outcome(folder, uninterrupted)


@pytest.mark.parametrize("node", ["n1", "n2"], ids=["the master's", "a worker's"])
def test_it_goes_on_after_a_node_dies(slurm, power, folder, tiny, uninterrupted, node):
    job = slurm.submit(WORKER_ON_EACH_NODE, folder, *tiny)
    job.hold_midway()
    power("crash", node)
    # What Slurm does by itself after SlurmdTimeout, which is minutes.
    slurm("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=dead")
    power("boot", node)
    assert job.outcome() == ("COMPLETED", 0, 1)
    assert_same_outcome(folder, uninterrupted)


@pytest.mark.skipif(not os.environ.get("TESTBED_CGROUPS"), reason="needs TESTBED_CGROUPS=1")
def test_too_little_memory_ends_the_job_with_advice(slurm, folder, tiny):
    job = slurm.submit([*ONE_WORKER, "--mem=400M"], folder, *tiny)
    assert job.outcome()[:2] == ("FAILED", 1)
    assert "--mem" in job.log.partition("giving up")[2]


def test_a_silent_step_is_killed_and_the_search_goes_on(slurm, folder, tiny, uninterrupted):
    job = slurm.submit(WORKER_ON_EACH_NODE, folder, *tiny, BONSMA_SILENCE_SECONDS=20)
    job.hold_midway()
    frozen = job.ranks() + job.trainers()
    for process in frozen:
        process.suspend()
    assert job.outcome() == ("COMPLETED", 0, 1)
    assert "work is left: the step was silent for 20 s" in job.log
    assert not any(process.is_running() and process.status() != "zombie" for process in frozen)
    assert_same_outcome(folder, uninterrupted)


def test_eight_requeues_in_a_row(slurm, folder, tiny, uninterrupted):
    job = slurm.submit(ONE_WORKER, folder, *tiny)
    for restarts in range(8):
        job.wait_for_start(restarts)
        # Only every third start makes progress, which is just enough not to be given up on.
        if restarts % 3 == 2:
            job.hold_midway()
        else:
            job.wait_for_file("heartbeat")
        job.warn_of_time_limit()
    assert job.outcome() == ("COMPLETED", 0, 8)
    assert_same_outcome(folder, uninterrupted)


def test_a_successor_goes_on_where_requeueing_is_forbidden(slurm, folder, tiny, uninterrupted):
    # JobRequeue=0 is only a default, which the script's header overrides. A site that forbids
    # requeueing does so in a submit filter, to the same effect as this flag.
    job = slurm.submit([*WORKER_ON_EACH_NODE, "--no-requeue"], folder, *tiny)
    job.hold_midway()
    job.warn_of_time_limit()
    assert job.successor().outcome() == ("COMPLETED", 0, 0)
    assert job.outcome() == ("FAILED", 75, 0)
    assert slurm.job_folders() == []
    assert_same_outcome(folder, uninterrupted)


def test_a_second_job_is_refused_and_the_first_stays_cancelled(slurm, folder, tiny):
    first = slurm.submit([*ONE_WORKER, "--nodelist=n1"], folder, *tiny)
    first.hold_midway()
    second = slurm.submit([*ONE_WORKER, "--nodelist=n2"], folder, *tiny)
    assert second.outcome() == ("FAILED", 2, 0)
    assert f"giving up: {folder} is in use by process {first.ranks()[0].pid} on n1" in second.log
    assert status(folder)["state"] == "running"

    slurm("scancel", first.id)
    state, _, restarts = first.outcome()
    assert (state, restarts) == ("CANCELLED", 0)
    assert slurm.queue() == slurm.job_folders() == []
    wait_until(lambda: not first.ranks() + first.trainers(), "its processes are gone")


def test_an_array_gives_one_run_for_each_seed(slurm, folder, tiny, uninterrupted):
    job = slurm.submit([*ONE_WORKER, "--array=0,7"], folder, *tiny)
    for seed in (0, 7):
        assert job.task(seed).outcome() == ("COMPLETED", 0, 0)
        record = json.loads((folder / f"seed-{seed}" / "run.json").read_text())
        assert record["settings"]["seed"] == seed
    assert_same_outcome(folder / "seed-0", uninterrupted)
    assert status(folder / "seed-7")["population"] != status(uninterrupted)["population"]


def test_the_sites_own_mpi(slurm, folder, tiny, uninterrupted):
    library = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libmpi.so.40"
    job = slurm.submit(WORKER_ON_EACH_NODE, folder, *tiny, BONSMA_MPI="pmix", MPI4PY_LIBMPI=library)
    job.wait_for_file("heartbeat")
    assert any("libmpi.so.40" in region.path for region in job.ranks()[-1].memory_maps())
    assert job.outcome() == ("COMPLETED", 0, 0)
    assert_same_outcome(folder, uninterrupted)


def test_a_pmi_mismatch_is_refused_with_nothing_written(slurm, folder, tiny):
    job = slurm.submit(WORKER_ON_EACH_NODE, folder, *tiny, BONSMA_MPI="none")
    assert job.outcome() == ("FAILED", 2, 0)
    assert "giving up: 3 ranks were started, but MPI sees a world of 1" in job.log
    assert list(folder.iterdir()) == []


def test_gpus_that_do_not_work_stop_the_job(slurm, folder, data, settings):
    job = slurm.submit(ONE_WORKER, folder, "--data", data, "--config", settings)
    assert job.outcome() == ("FAILED", 1, 0)
    assert "giving up: A test step failed on GPU 0 of n1" in job.log
    assert results(folder) == []


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--data", "truncated.h5"], "truncated.h5"),
        (["--data", "truncated.h5", "--no-such-option"], "The options are not valid"),
    ],
)
def test_it_gives_up_on_bad_input(slurm, folder, data, options, reason):
    (slurm.folder / "truncated.h5").write_bytes(data.read_bytes()[:5000])
    job = slurm.submit(ONE_WORKER, folder, *options)
    assert job.outcome() == ("FAILED", 2, 0)
    assert reason in job.log.partition("giving up: ")[2]
    assert slurm.queue() == slurm.job_folders() == []


def test_it_gives_up_after_three_starts_without_progress(slurm, folder, tiny):
    job = slurm.submit(ONE_WORKER, folder, *tiny, "--time-limit", "0.01s")
    assert job.outcome() == ("FAILED", 1, 2)
    assert "3 starts in a row without progress; the last: Stopped at the time limit" in job.log
    assert slurm.job_folders() == []
