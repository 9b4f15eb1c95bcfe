"""The real script, in the image built from the real Apptainerfile."""

import json
import re
import shutil

import numpy as np
import pytest
from cluster_harness import (
    ONE_WORKER,
    WORKER_ON_EACH_NODE,
    Job,
    assert_same_outcome,
    results,
    status,
)
from cluster_image import (
    CHECKOUT,
    ROOT_ENVIRONMENT,
    USER,
    copy_for_user,
    run,
    run_as_user,
    user_environment,
)

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.xdist_group("cluster"),
    pytest.mark.usefixtures("in_image"),
]


def test_a_cancelled_search_resumes_when_submitted_again(
    slurm, data, settings, uninterrupted_in_image
):
    awkward = slurm.folder / """a b,c:"d" 'e' $f"""
    (awkward / "inner").mkdir(parents=True)
    shutil.copy(data, awkward)
    shutil.copy(settings, awkward)
    (slurm.folder / "link").symlink_to(awkward / "inner")
    folder = awkward / "run"
    arguments = ["link/../run", "--data", f"link/../{data.name}", "--device", "cpu"]
    arguments.append(f"--config={awkward / settings.name}")

    first = slurm.submit(["--nodes=2"], *arguments)
    first.wait_for(
        lambda: {result["host"] for result in results(folder)} == {"n1", "n2"}, "both nodes train"
    )
    slurm("scancel", first.id)
    state, _, restarts = first.outcome()
    assert (state, restarts) == ("CANCELLED", 0)
    assert slurm.queue() == []
    assert sorted(re.findall(r"worker (\d) on (n\d): GPU (\d)", first.log)) == [
        ("1", "n1", "0"),
        ("2", "n1", "1"),
        ("3", "n2", "0"),
        ("4", "n2", "1"),
    ]
    before = results(folder)
    assert len(before) < len(results(uninterrupted_in_image))

    assert slurm.submit(WORKER_ON_EACH_NODE, *arguments).outcome() == ("COMPLETED", 0, 0)
    assert results(folder)[: len(before)] == before
    assert_same_outcome(folder, uninterrupted_in_image)
    for member in status(folder)["front"]:
        assert member["test_accuracy"] is not None
        assert (folder / member["model"]).is_file()
    # Slurm kills a script whose ranks outlast KillWait, which leaves it no time to tidy up.
    killed = [] if "search.sh: cancelled" in first.log else [f".bonsma-job-{first.id}"]
    assert [path.name for path in slurm.job_folders()] == killed


@pytest.mark.slow
def test_a_study_and_a_training_are_submitted_like_a_search(slurm, data, uninterrupted_in_image):
    network = next((uninterrupted_in_image / "networks").iterdir())
    (beside := slurm.folder / "beside").mkdir()
    shutil.copy(network, beside / "found.json")
    (beside / "study.toml").write_text(
        "seeds = 2\nfinal.steps = 20\n[[arms]]\nname = 'Found'\nnetwork = 'found.json'"
    )
    common = "--data", data, "--device", "cpu"
    study = "--compare", "study", *common, "--config", "beside/study.toml"
    training = "--train", "trained", *common, "--network", network, "--steps", "20", "--seed", "1"
    for arguments in (study, training):
        assert slurm.submit(ONE_WORKER, *arguments).outcome() == ("COMPLETED", 0, 0)
    assert status(slurm.folder / "study")["searches_done"] == 2
    (alone,) = results(slurm.folder / "trained")
    assert alone["key"] in {result["key"] for result in results(slurm.folder / "study")}
    assert network.stem in (slurm.folder / "study/report/table-3.csv").read_text()


def write_capture(path, seed, phases):
    rng = np.random.default_rng(seed)
    symbols = np.exp(2j * np.pi * rng.integers(phases, size=4096) / phases).repeat(4)
    noise = rng.normal(0, 0.05, (len(symbols), 2)) @ [1, 1j]
    path.parent.mkdir(parents=True, exist_ok=True)
    (symbols + noise).astype(np.complex64).tofile(path)


@pytest.mark.slow
def test_a_model_is_fine_tuned_on_captures_that_are_links(slurm, uninterrupted_in_image):
    here = slurm.folder
    for day in range(3):
        write_capture(here / f"captures/BPSK/{day}.cfile", day, 2)
        write_capture(here / f"lustre/old/four/{day}.cfile", 10 + day, 4)
    write_capture(here / "store/blob", 20, 2)
    (here / "scratch").symlink_to("lustre")
    (here / "captures/QPSK").symlink_to(here / "scratch/old/four")
    (here / "index").mkdir()
    (here / "index/latest").symlink_to("../store/blob")
    (here / "captures/BPSK/3.cfile").symlink_to("../../index/latest")
    model = uninterrupted_in_image / status(uninterrupted_in_image)["front"][-1]["model"]

    options = "--data", "captures", "--steps", "20", "--device", "cpu"
    origins = {"of-run": uninterrupted_in_image, "of-model": model}
    jobs = [
        slurm.submit(ONE_WORKER, "--train", name, *options, f"--from={origin}")
        for name, origin in origins.items()
    ]
    for name, job in zip(origins, jobs, strict=True):
        assert job.outcome() == ("COMPLETED", 0, 0)
        facts = json.loads((here / name / "run.json").read_text())["data"]
        assert facts["classes"] == ["BPSK", "QPSK"]
        assert facts["frames"] * facts["frame_length"] == 7 * 4096 * 4


@pytest.mark.slow
@pytest.mark.parametrize("sees_home", [False, True])
def test_links_are_followed_through_a_link_in_the_home_folder(slurm, image, sees_home):
    home, far = slurm.folder / "home", slurm.folder / "lustre"
    for file in (far / "class/a", far / "files/b", far / "files/b.sigmf-meta"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(file.name)
    (home / "data").mkdir(parents=True)
    links = {"../scratch": far, "class": home / "scratch/class", "b": "../scratch/files/b"}
    for name, target in (links | {"root": "/", "loop": "loop", "up": ".."}).items():
        (home / "data" / name).symlink_to(target)
    code = 'source "$0"; bind_input "$1"; apptainer exec "${mounts[@]}" "${@:2}"'
    command = "bash", "-c", code, CHECKOUT / "slurm/lib/arguments.sh"
    read = *[f"--bind={home}"] * sees_home, image, "cat"
    assert slurm(*command, home / "data", *read, home / "data/class/a", home / "data/b") == "ab"
    assert slurm(*command, far / "files/b", *read, far / "files/b.sigmf-meta") == "b.sigmf-meta"


@pytest.mark.slow
def test_a_search_starts_from_a_run_and_a_file(slurm, tiny, uninterrupted_in_image):
    network = next((uninterrupted_in_image / "networks").iterdir())
    (slurm.folder / "kept").mkdir()
    shutil.copy(network, slurm.folder / "kept/found.json")
    shutil.copytree(uninterrupted_in_image, slurm.folder / "earlier")
    sources = "--start-from", "earlier", "--start-from=kept/found.json"
    job = slurm.submit(ONE_WORKER, "run", *tiny, *sources, "--final-steps=0")
    assert job.outcome() == ("COMPLETED", 0, 0)
    assert (slurm.folder / "run/networks" / network.name).exists()


@pytest.mark.slow
@pytest.mark.parametrize(("inherited", "used"), [("verbs", "None"), ("", "None"), ("tcp", "tcp")])
def test_mpi_starts_whatever_network_the_host_names(slurm, inherited, used):
    code = "import os; from mpi4py import MPI; print(os.getenv('FI_PROVIDER')); MPI.Finalize()"
    # The script's own command, with that code in place of `-m bonsma_hpc`.
    start = 'source "$0"; bonsma_command; srun --mpi=pmi2 -n2 "${bonsma[@]::${#bonsma[@]}-2}" "$@"'
    command = "bash", "-c", start, CHECKOUT / "slurm/lib/launch.sh", "-c", code
    assert slurm(*command, FI_PROVIDER=inherited).split() == [used] * 2


def test_the_pins_cover_all_that_is_installed(image):
    def normalised(text):
        pins = (line.partition("==") for line in text.lower().splitlines() if "==" in line)
        return {f"{name.replace('_', '-').replace('.', '-')}=={number}" for name, _, number in pins}

    frozen = run("apptainer", "exec", image, "pip", "freeze", env=ROOT_ENVIRONMENT)
    pins = (CHECKOUT / "containers" / "requirements.txt").read_text()
    assert "mpich==4.3.2" in normalised(frozen)
    assert normalised(frozen) - normalised(pins) == set(), "run containers/pin.sh"


@pytest.mark.slow
def test_doctor_checks_every_worker_whatever_the_hosts_python_settings(slurm):
    (slurm.folder / "numpy.py").write_text("raise SystemExit('the host leaked in')")
    arguments = "--doctor", "--device", "cpu"
    job = slurm.submit(WORKER_ON_EACH_NODE, *arguments, PYTHONPATH=slurm.folder)
    assert job.outcome() == ("COMPLETED", 0, 0)
    tested = re.findall(r"ok +worker \d on (n\d): GPU 0.*a test training ran", job.log)
    assert sorted(tested) == ["n1", "n2"]
    assert f"can write in {slurm.folder}\n" in job.log


@pytest.mark.slow
def test_an_ordinary_user_submits_the_job_and_it_requeues(
    slurm, image, tiny, uninterrupted_in_image
):
    copy_for_user(slurm.folder, "slurm")
    # This user built the image. Unpacked, it runs even where /dev/fuse is closed to users.
    run_as_user("apptainer", "build", "--sandbox", "bonsma.sif", image, cwd=slurm.folder)
    # The image is found by the default in site.sh.
    environment = user_environment() | {"PATH": slurm.environment["PATH"]}
    command = "sbatch", "--parsable", *WORKER_ON_EACH_NODE, "slurm/search.sh", "run", *tiny
    job = Job(slurm, run("as-user", USER, *command, env=environment, cwd=slurm.folder).strip())
    job.hold_midway()
    job.warn_of_time_limit()
    assert job.outcome() == ("COMPLETED", 0, 1)
    assert (slurm.folder / "run" / "journal.jsonl").owner() == USER
    assert_same_outcome(slurm.folder / "run", uninterrupted_in_image)
