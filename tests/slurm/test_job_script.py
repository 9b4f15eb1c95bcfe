"""The script's own decisions, under real Slurm, with a few lines of shell in Python's place."""

import pytest
from cluster_harness import ONE_WORKER, SCRIPT, SEARCH, Job, waiting_job

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.xdist_group("cluster"),
    pytest.mark.slow,
    pytest.mark.usefixtures("stub"),
]


@pytest.fixture
def no_grace_time(slurm):
    slurm("scontrol", "update", "PartitionName=main", "GraceTime=0")
    yield
    slurm("scontrol", "update", "PartitionName=main", "GraceTime=10")


@pytest.mark.parametrize(
    ("flags", "ranks"),
    [
        ("", "n1:0,1 n1:0,1 n1:0,1"),
        ("--gpus=4", "n1:0,1 n1:0,1 n1:0,1 n2:0,1 n2:0,1"),
        ("--gres=none --gpus=4", "n1:0,1 n1:0,1 n1:0,1 n2:0,1 n2:0,1"),
        ("--gres=none --gpus=4 -p quad", " ".join(["n4:0,1,2,3"] * 5)),
        ("--gres=gpu:4 -p quad", " ".join(["n4:0,1,2,3"] * 5)),
        ("-n5 --time=10", "n1:0,1 n1:0,1 n1:0,1"),
        ("-N2 --gres=gpu:1 --ntasks-per-node=3 -c2", "n1:0 n1:0 n2:0"),
        ("-N2 --gres=none --gpus=3", "n1:0,1 n1:0,1 n1:0,1 n2:0"),
        ("-N2 --gres=none --gpus-per-task=1 -n3 --mincpus=1", "n1:0,1 n1:0,1 n1:0,1 n2:0"),
        ("-N2 --gres=none --ntasks-per-node=2 --mincpus=1", "n1: n1: n2: n2:"),
        ("-N2 --gres=none --mincpus=2", "n1: n1: n1: n2: n2:"),
        ("--gres=none -n1 -c2 --mincpus=1", "n1: n1: n1:"),
    ],
)
def test_ranks_follow_the_allocation(slurm, flags, ranks):
    assert slurm.submit(flags.split(), *SEARCH).outcome() == ("COMPLETED", 0, 0)
    assert slurm.stub_ranks() == ranks


def test_without_arguments_it_runs_the_papers_search_on_generated_data(slurm):
    runs = slurm.folder / "runs"
    assert slurm.submit([]).outcome() == ("COMPLETED", 0, 0)
    assert (runs / "baseline.h5").read_text().startswith("data generate")
    (runs / "baseline.h5").write_text("kept")
    assert slurm.submit([]).outcome() == ("COMPLETED", 0, 0)
    assert (runs / "baseline.h5").read_text() == "kept"
    command = f"search {runs}/default --data {runs}/baseline.h5 --preset paper\n"
    assert (runs / "default" / "starts").read_text() == command * 2


def test_the_script_is_found_through_a_link_and_from_another_folder(slurm):
    (slurm.folder / "my search.sh").symlink_to(SCRIPT)
    (slurm.folder / "other").mkdir()
    command = "sbatch", "--parsable", "--chdir=other", "my search.sh", "a b", "--data", "../stub"
    assert Job(slurm, slurm(*command).strip()).outcome() == ("COMPLETED", 0, 0)
    assert (slurm.folder / "other" / "a b" / "starts").exists()


@pytest.mark.parametrize(
    ("arguments", "variables", "reason"),
    [
        (["--data", "stub"], {}, "the run folder comes first"),
        (["run", "--data", "missing.h5"], {}, "--data missing.h5: there is no"),
        (["stub", "--data", "stub"], {}, "cannot create the run folder"),
        (SEARCH, {"BONSMA_PYTHON": "", "BONSMA_IMAGE": "no.sif"}, "no image at no.sif"),
        (SEARCH, {"BONSMA_SILENCE_SECONDS": "10m"}, "must be a whole number"),
    ],
)
def test_mistakes_end_the_job_at_once(slurm, arguments, variables, reason):
    job = slurm.submit([], *arguments, **variables)
    assert job.outcome() == ("FAILED", 2, 0)
    assert reason in job.log
    assert slurm.job_folders() == []


def test_a_doctor_that_runs_out_of_time_does_not_say_that_a_check_failed(slurm):
    job = slurm.submit([], "--doctor", "run", WAIT=1)
    job.wait_for_file("progress")
    job.warn_of_time_limit()
    assert job.outcome() == ("FAILED", 75, 0)
    assert "the job ended before the checks did; raise --time" in job.log


def test_a_step_that_hangs_until_the_time_limit_is_called_silent(slurm):
    slurm.install(
        "stub", '#!/bin/sh\nsleep 15; touch "$BONSMA_JOB_DIR/late"; sleep 999\n', slurm.folder
    )
    job = slurm.submit([], "--doctor")
    job.wait_for_file("late")
    job.warn_of_time_limit()
    assert job.outcome() == ("FAILED", 75, 0)
    assert "the step was silent" in job.log.splitlines()[-1]


def test_a_doctor_that_slurm_requeues_starts_afresh(slurm):
    job = slurm.submit([], "--doctor", "run", WAIT=1)
    job.wait_for_file("progress")
    slurm("scontrol", "requeuehold", job.id)
    job.wait_for(lambda: job.record["JobState"] == "PENDING", "it waits")
    # What a start leaves if it is killed as it stops.
    job.folder.mkdir(exist_ok=True)
    (job.folder / "stop").touch()
    slurm.install("stub", '#!/bin/sh\n! test -e "$BONSMA_JOB_DIR/stop"\n', slurm.folder)
    slurm("scontrol", "release", job.id)
    assert job.outcome() == ("COMPLETED", 0, 1)


def test_an_array_task_requeues_itself_alone(slurm):
    array = slurm.submit([*ONE_WORKER, "--array=1-2"], *SEARCH, WAIT=1)
    other, last = array.task(1), array.task(2)
    for task in (other, last):
        task.wait_for_file("progress")
    assert last.record["JobId"] == array.id
    last.warn_of_time_limit()
    assert last.outcome() == ("COMPLETED", 0, 1)
    assert (other.record["JobState"], other.record["Restarts"]) == ("RUNNING", "0")


@pytest.mark.parametrize(
    "resources",
    [
        "-N2 --gres=gpu:1 --mincpus=3 --exclusive -p urgent",
        "-N2 --gres=none --gpus=3 -n4 -c2 --array=5",
    ],
)
def test_a_successor_has_the_same_resources_and_arguments(slurm, resources):
    flags = *resources.split(), "--no-requeue", "--time=17", "--mem=3G", "--job-name=mine"
    job = slurm.submit(flags, *SEARCH, "--preset", "it's, a b", WAIT=1)
    job = job.task(5) if "--array" in resources else job
    job.wait_for_file("progress")
    job.warn_of_time_limit()
    successor = job.successor()
    assert successor.outcome() == ("COMPLETED", 0, 0)
    names = "JobName Partition TimeLimit NumNodes NumCPUs NumTasks CPUs/Task MinCPUsNode"
    names += " MinMemoryNode TresPerJob OverSubscribe ArrayTaskId WorkDir StdOut"
    before, after = job.record, successor.record
    assert {n: after.get(n) for n in names.split()} == {n: before.get(n) for n in names.split()}
    first, second = (line for line in job.log.splitlines() if " ranks for " in line)
    assert first.partition("search.sh")[2] == second.partition("search.sh")[2]
    first, second = next(slurm.folder.glob("run/**/starts")).read_text().splitlines()
    assert first == second


def test_successors_count_their_starts_together(slurm):
    job = slurm.submit(["--no-requeue"], *SEARCH, BONSMA_PYTHON="false", BONSMA_MAX_IDLE_RESTARTS=2)
    assert job.successor().outcome() == ("FAILED", 1, 0)
    assert "giving up after 2 starts in a row without progress" in job.log
    assert slurm.queue() == slurm.job_folders() == []


@pytest.mark.usefixtures("no_grace_time")
def test_preemption_without_grace_time_requeues_once(slurm):
    job = waiting_job(slurm)
    slurm.preempt_everything()
    assert job.outcome() == ("COMPLETED", 0, 1)
    assert "requeued by Slurm" in job.log


@pytest.mark.usefixtures("no_grace_time")
def test_preemption_that_cancels_leaves_a_successor(slurm):
    job = waiting_job(slurm, "--no-requeue")
    slurm.preempt_everything()
    assert job.successor().outcome() == ("COMPLETED", 0, 0)


def test_a_job_cancelled_in_its_grace_time_stays_cancelled(slurm):
    job = waiting_job(slurm, DEAF=1)
    slurm.preempt_everything()
    job.wait_for(lambda: job.record["PreemptTime"] != "None", "it is preempted")
    preempted_at = job.record["PreemptTime"]
    # Slurm's record cannot tell the two apart within one second.
    job.wait_for(lambda: slurm("date", "+%FT%T").strip() > preempted_at, "a second has passed")
    slurm("scancel", job.id)
    state, _, restarts = job.outcome()
    assert (state, restarts) == ("CANCELLED", 0)
    assert "search.sh: cancelled" in job.log


def test_a_job_that_reaches_its_time_limit_unwarned_goes_on(slurm):
    job = waiting_job(slurm, "--signal=B:CONT")  # Replaces the warning with a harmless one.
    slurm("scontrol", "update", f"JobId={job.id}", "EndTime=now+1")
    job.wait_for_start(1)
    assert "DUE TO TIME LIMIT" in job.log
    assert job.outcome() == ("COMPLETED", 0, 1)
