"""What a job holds on this node: its GPUs, cores and memory."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bonsma_hpc.cores import usable_cores
from bonsma_hpc.cuda_driver import GpuFacts

_DRIVER_SECONDS = 60
_DRIVER_FILE = "proc/driver/nvidia/version"


@dataclass(frozen=True)
class Host:
    """A node, as one process sees it."""

    name: str
    gpus: tuple[str, ...]
    cores: int
    memory_bytes: int = 0
    gpu_facts: tuple[GpuFacts, ...] = ()
    """Empty if the driver does not answer, which a trainer's test step will explain."""
    first_core: int = 0
    """A launcher may bind each rank to cores of its own."""
    has_withheld_gpus: bool = False
    """The node has GPUs, and Slurm has not said whether any are the job's."""
    has_foreign_gpus: bool = False
    """Slurm gave the job GPUs here, of another maker than NVIDIA."""

    @classmethod
    def here(cls, root: Path = Path("/")) -> "Host":
        present = tuple(str(at) for at, _ in enumerate(root.glob("dev/nvidia[0-9]*")))
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        withheld = bool(present) and listed is None and "SLURM_JOB_ID" in os.environ
        foreign = not present and listed is None and _from_slurm("GPUS_ON_NODE") > 0
        if listed is None:
            gpus = () if withheld else present
        else:
            entries = (entry.strip() for entry in listed.split(","))
            gpus = tuple(entry for entry in entries if entry not in ("", "-1", "NoDevFiles"))
        cores = min(usable_cores(), _from_slurm("CPUS_ON_NODE") or usable_cores())
        first_core = min(os.sched_getaffinity(0)) if sys.platform == "linux" else 0
        facts = _ask_driver() if gpus else ()
        name, memory = socket.gethostname(), usable_memory(root)
        return cls(name, gpus, cores, memory, facts, first_core, withheld, foreign)


def python_running(module: str) -> list[str]:
    """Without the working folder on its path, where a user's file could shadow a library."""
    return [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", module]


def usable_memory(root: Path = Path("/")) -> int:
    """Bytes: the least of the node's, what Slurm has granted, and the control groups' limits."""
    granted = _from_slurm("MEM_PER_NODE") or (
        _from_slurm("MEM_PER_CPU") * _from_slurm("CPUS_ON_NODE")
        or _from_slurm("MEM_PER_GPU") * _from_slurm("GPUS_ON_NODE")
    )
    limits = [psutil.virtual_memory().total, granted << 20, *_cgroup_limits(root)]
    return min(limit for limit in limits if limit)


def driver_version(root: Path = Path("/")) -> str | None:
    with suppress(OSError):
        if found := re.search(r"\s(\d{3,}\.[\d.]+)\s", (root / _DRIVER_FILE).read_text()):
            return found[1]
    return None


def _from_slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0


def _cgroup_limits(root: Path) -> list[int]:
    """A group's limit binds all below it, and Slurm sets one some levels above a task."""
    limits, listing = [], root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):  # Version 2, and version 1.
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):
                with suppress(OSError, ValueError):  # No limit is written "max".
                    path = root / "sys/fs/cgroup" / controllers / level / name
                    limits.append(int(path.read_text()))
    return limits


def _ask_driver() -> tuple[GpuFacts, ...]:
    """In a process of its own, since a sick driver can hang or kill its caller."""
    try:
        printed = subprocess.check_output(
            python_running("bonsma_hpc.cuda_driver"),
            stderr=subprocess.DEVNULL,
            timeout=_DRIVER_SECONDS,
        )
    except subprocess.SubprocessError:
        return ()
    return tuple(GpuFacts(*each) for each in json.loads(printed))
