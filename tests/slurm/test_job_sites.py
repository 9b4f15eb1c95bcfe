"""What differs between clusters, under real Slurm, with a few lines of shell in Python's place."""

import shutil

import pytest
from cluster_harness import BARE_SCRIPT, SCRIPT, SEARCH, Job, waiting_job

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.xdist_group("cluster"),
    pytest.mark.slow,
    pytest.mark.usefixtures("stub"),
]

THREE_GPUS = '#!/bin/sh\nfor n in 0 1 2; do echo "GPU $n: A100 (UUID: GPU-$n)"; done\n'
# A site's submit filter, which reads the flags and the script's header.
FILTER = """\
#!/bin/bash
for word; do [[ $word != *.sh ]] || header=$(grep ^#SBATCH "$word"); done
! grep -E -- '--({forbidden})=' <<<"$* $header" >&2 && exec {sbatch} "$@"
"""
SCONTROL_26_05 = """\
#!/bin/bash
set -o pipefail
{scontrol} "$@" | sed 's/Subscribe=NO/& Exclusive=NODE/; s/Subscribe=OK/Subscribe=NO Exclusive=NO/'
"""
RESOURCES = "NumNodes NumCPUs MinMemoryNode MinMemoryCPU MemPerTres TresPerNode TresPerJob"


def wrap(slurm, program, text, **names):
    real = shutil.which(program, path=slurm.environment["PATH"])
    slurm.install(program, text.format(**{program: real}, **names))


def resources(job):
    record = job.record
    return {name: record.get(name) for name in (*RESOURCES.split(), "OverSubscribe")}


def assert_succeeded_in_kind(job):
    job.wait_for_file("progress")
    job.warn_of_time_limit()
    successor = job.successor()
    assert successor.outcome() == ("COMPLETED", 0, 0)
    assert resources(successor) == resources(job)


def test_the_two_scripts_differ_only_in_what_they_ask_for():
    search, bare = (
        script.read_text().partition("#SBATCH --time")[2].replace(script.name, "")
        for script in (SCRIPT, BARE_SCRIPT)
    )
    assert search == bare != ""


@pytest.mark.parametrize(
    ("flags", "gpus"), [("", "2"), ("--gres=gpu:1", "1"), ("--gres=none -n5", "")]
)
def test_the_default_is_one_node_with_8_cpus_and_16_gb(slurm, flags, gpus):
    job = slurm.submit(flags.split(), *SEARCH)
    assert job.outcome() == ("COMPLETED", 0, 0)
    got = resources(job)
    assert (got["NumNodes"], got["MinMemoryNode"]) == ("1", "16000M")
    assert job.record["MinCPUsNode"] == "8"
    assert (got["TresPerNode"] or "")[-1:] == gpus


@pytest.mark.parametrize(
    ("flags", "forbidden", "ranks"),
    [
        ("--gpus=1 --mem-per-cpu=100", "gres|mem", "n1:0 n1:0"),
        ("--gpus-per-node=1 --mem-per-gpu=1G", "gres|mem", "n1:0 n1:0"),
        ("--gpus-per-task=1 -n2 -c2 --mincpus=1", "gres", "n1:0,1 n1:0,1 n1:0,1"),
        ("--gres=gpu:2 --mem=1G", "gpus|mem-per-cpu", "n1:0,1 n1:0,1 n1:0,1"),
        ("-p plain --exclusive", "gres|gpus|mem|mem-per-cpu", "n3:0,1,2 " * 4),
    ],
)
def test_a_site_that_forbids_flags_takes_the_bare_script_and_its_successor(
    slurm, flags, forbidden, ranks
):
    wrap(slurm, "sbatch", FILTER, forbidden=forbidden)
    slurm.install("nvidia-smi", THREE_GPUS)
    assert_succeeded_in_kind(waiting_job(slurm, *flags.split(), "--no-requeue", script=BARE_SCRIPT))
    assert slurm.stub_ranks() == ranks.strip()


@pytest.mark.parametrize(
    ("flags", "remedy", "ranks"),
    [
        ("-p main", "--gpus=1", "n1:0 n1:0"),
        ("-p plain --mincpus=2", "--exclusive", "n3:0,1,2 " * 4),
    ],
)
def test_a_job_on_a_gpu_node_trains_on_cpus_only_if_asked(slurm, flags, remedy, ranks):
    slurm.install("nvidia-smi", THREE_GPUS)
    job = slurm.submit(flags.split(), *SEARCH, script=BARE_SCRIPT)
    assert job.outcome() == ("FAILED", 2, 0)
    assert "has GPUs, but this job has none" in job.log
    assert remedy.partition("=")[0] in job.log
    assert slurm.stub_ranks() == ""

    job = slurm.submit([*flags.split(), "-n2"], *SEARCH, "--device=cpu", script=BARE_SCRIPT)
    assert job.outcome() == ("COMPLETED", 0, 0)
    assert slurm.stub_ranks() == f"{ranks[:3]} {ranks[:3]}"

    job = slurm.submit([*flags.split(), remedy], *SEARCH, script=BARE_SCRIPT)
    assert job.outcome() == ("COMPLETED", 0, 0)
    assert slurm.stub_ranks() == ranks.strip()


@pytest.mark.parametrize(("flag", "told"), [("--mem=900", "NODE"), ("--mem-per-cpu=900", "CPU")])
def test_the_ranks_are_told_of_the_jobs_memory(slurm, flag, told):
    job = slurm.submit(["--gpus=1", flag], "--doctor", "run", "--speed", script=BARE_SCRIPT)
    assert job.outcome() == ("COMPLETED", 0, 0)
    assert (slurm.folder / "run/memory").read_text() == f"SLURM_MEM_PER_{told}=900\n"
    assert (slurm.folder / "run/starts").read_text() == f"doctor {slurm.folder}/run --speed\n"


def test_a_node_without_gpus_needs_no_flag(slurm):
    job = slurm.submit(["-p", "plain", "--mincpus=2"], *SEARCH, script=BARE_SCRIPT)
    assert job.outcome() == ("COMPLETED", 0, 0)
    assert slurm.stub_ranks() == "n3: n3: n3:"


@pytest.mark.parametrize(
    ("flags", "script", "ranks"),
    [
        ("--gres=gpu:1", SCRIPT, "n1:0 n1:0"),
        ("--gres=none --mincpus=2", SCRIPT, "n1: n1: n1:"),
        ("--gres=gpu:1 --mem-per-gpu=1G", BARE_SCRIPT, "n1:0 n1:0"),
    ],
)
def test_a_job_submitted_from_an_interactive_one_takes_nothing_from_it(slurm, flags, script, ranks):
    interactive = "srun", "-w", "n2", "-n1", "-c3", "--gpus=2", "--mem-per-cpu=100"
    submit = "sbatch", "--parsable", "--no-requeue", "-w", "n1", *flags.split(), script, *SEARCH
    assert_succeeded_in_kind(Job(slurm, slurm(*interactive, *submit, WAIT=1).strip()))
    assert slurm.stub_ranks() == ranks


@pytest.mark.parametrize("sharing", [[], ["--exclusive"]])
def test_a_successor_shares_nodes_like_its_job_on_slurm_26_05(slurm, sharing):
    wrap(slurm, "scontrol", SCONTROL_26_05)
    job = waiting_job(slurm, "--no-requeue", "--gres=gpu:1", "--mincpus=2", *sharing)
    assert job.record["Exclusive"] == ("NODE" if sharing else "NO")
    assert_succeeded_in_kind(job)
    assert job.successor().record["Exclusive"] == job.record["Exclusive"]
