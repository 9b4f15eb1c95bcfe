from pathlib import Path

import psutil
import pytest

from bonsma_hpc.cluster.host import Host, driver_version, usable_memory
from bonsma_hpc.cluster.placement import place_locally, place_ranks
from bonsma_hpc.cluster.trainer_handle import trainer_environment
from bonsma_hpc.errors import BadInput


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(("listed", "gpus"), [("3, 5", ("3", "5")), ("", ()), ("NoDevFiles", ())])
def test_visible_devices(monkeypatch, listed, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert Host.here().gpus == gpus


@pytest.mark.parametrize("quirk", ["", "exclusive"])
def test_the_driver_is_asked_for_each_gpus_memory_and_mode(monkeypatch, quirk):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "fake_gpu"), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    monkeypatch.setenv("FAKE_GPU", quirk)
    assert Host.here().gpu_facts == ((16 * 10**9, not quirk),) * 2


def test_a_job_on_a_gpu_node_trains_on_cpus_only_if_asked(tmp_path, monkeypatch):
    write(tmp_path, {"dev/nvidia0": "", "dev/nvidiactl": ""})
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    assert Host.here(tmp_path).gpus == ("0",)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    with pytest.raises(BadInput, match="has GPUs, but Slurm gave this job none"):
        place_ranks([Host.here(tmp_path)], "auto")
    assert not place_ranks([Host.here(tmp_path)], "cpu")[0].on_gpu
    for listed, gpu in (("", None), ("0", "0")):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
        assert place_locally(Host.here(tmp_path), "auto", None, 1)[0].gpu == gpu


def test_a_job_that_holds_another_makers_gpus_trains_on_cpus_only_if_asked(tmp_path, monkeypatch):
    """For AMD's, Slurm sets ROCR_VISIBLE_DEVICES alone."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "2")
    for device in ("auto", "gpu"):
        with pytest.raises(BadInput, match="are not NVIDIA's"):
            place_ranks([Host.here(tmp_path)], device)
    assert not place_ranks([Host.here(tmp_path)], "cpu")[0].on_gpu
    monkeypatch.delenv("SLURM_GPUS_ON_NODE")
    assert not place_ranks([Host.here(tmp_path)], "auto")[0].on_gpu


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job_7/step_0\n",
            "sys/fs/cgroup/job_7/step_0/memory.max": "max\n",
            "sys/fs/cgroup/job_7/memory.max": "123456\n",
        },
        {
            "proc/self/cgroup": "5:cpuset:/other\n4:memory:/job_7/step_0\n0::/\n",
            "sys/fs/cgroup/memory/job_7/step_0/memory.limit_in_bytes": "9223372036854771712\n",
            "sys/fs/cgroup/memory/job_7/memory.limit_in_bytes": "123456\n",
        },
    ],
)
def test_a_limit_on_any_control_group_above_binds(tmp_path, files):
    assert usable_memory(write(tmp_path, files)) == 123456


@pytest.mark.parametrize(
    ("granted", "expected"),
    [
        ({"MEM_PER_NODE": "600"}, 600 * 2**20),
        ({"MEM_PER_CPU": "100", "CPUS_ON_NODE": "6"}, 600 * 2**20),
        ({"MEM_PER_GPU": "300", "GPUS_ON_NODE": "2"}, 600 * 2**20),
        ({"MEM_PER_NODE": "0"}, psutil.virtual_memory().total),
    ],
)
def test_the_memory_that_slurm_grants_binds(tmp_path, monkeypatch, granted, expected):
    for name, value in granted.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert usable_memory(tmp_path) == expected


@pytest.mark.parametrize("module", ["x86_64 Kernel Module", "Open Kernel Module for x86_64"])
def test_the_drivers_version(tmp_path, module):
    assert driver_version(tmp_path) is None
    text = f"NVRM version: NVIDIA UNIX {module}  535.161.08  Tue Mar  5\nGCC version:  12.2.0 \n"
    assert driver_version(write(tmp_path, {"proc/driver/nvidia/version": text})) == "535.161.08"


def test_tuning_is_off_on_a_gpu_unless_the_user_says(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_cuda_data_dir=/cuda")
    found = trainer_environment("0")
    assert found["TF_CUDNN_USE_AUTOTUNE"] == "0"
    assert found["XLA_FLAGS"] == "--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir=/cuda"
    own = {"TF_CUDNN_USE_AUTOTUNE": "1", "XLA_FLAGS": "--xla_gpu_autotune_level=4"}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    assert own.items() <= trainer_environment("0").items()
