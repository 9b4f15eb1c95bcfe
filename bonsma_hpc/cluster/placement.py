"""Which worker gets which GPU."""

import os
import socket
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bonsma_hpc.cores import usable_cores
from bonsma_hpc.errors import BadInput

Device = Literal["auto", "gpu", "cpu"]


@dataclass(frozen=True)
class Host:
    """A node, as one process sees it."""

    name: str
    gpus: tuple[str, ...]
    cores: int

    @classmethod
    def here(cls) -> "Host":
        return cls(socket.gethostname(), _visible_gpus(), usable_cores())


@dataclass(frozen=True)
class Slot:
    """The place of one trainer."""

    worker: int
    host: str
    allotted_gpu: str | None
    on_gpu: bool
    place: int = 0
    """Among the trainers of its worker."""
    memory_share: float = 1.0

    @property
    def gpu(self) -> str | None:
        return self.allotted_gpu if self.on_gpu else None

    @property
    def device(self) -> tuple[str, str | None]:
        """Slots with the same device compete for its memory."""
        return self.host, self.gpu

    def __str__(self) -> str:
        return f"worker {self.worker}{f'.{self.place}' if self.place else ''} on {self.host}"

    def describe(self) -> str:
        if self.allotted_gpu is None:
            return f"{self}: CPU"
        return (
            f"{self}: GPU {self.allotted_gpu}{'' if self.on_gpu else ', but training on the CPU'}"
        )


def _visible_gpus() -> tuple[str, ...]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is not None:
        entries = (entry.strip() for entry in listed.split(","))
        return tuple(entry for entry in entries if entry not in ("", "-1", "NoDevFiles"))
    if "SLURM_JOB_ID" in os.environ:
        return ()  # Any GPU on this node belongs to another job.
    return tuple(str(index) for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*")))


def place_ranks(hosts: Sequence[Host], device: Device) -> list[Slot]:
    """Slots for ranks 1 and up. Each takes a GPU that it can see and no neighbour has taken."""
    on_gpu = _use_gpus(hosts, device)
    neighbours = Counter(host.name for host in hosts)
    slots: list[Slot] = []
    for worker, host in enumerate(hosts, 1):
        taken = {slot.allotted_gpu for slot in slots if slot.host == host.name}
        gpu = next((gpu for gpu in host.gpus if gpu not in taken), None)
        if on_gpu and gpu is None:
            raise BadInput(
                f"{host.name} has {neighbours[host.name]} workers but they see only "
                f"{len(host.gpus)} GPUs. Start one rank for each GPU and one more for the "
                "master, as slurm/search.sh does, or pass --device cpu."
            )
        slots.append(Slot(worker, host.name, gpu, on_gpu))
    return slots


def place_locally(host: Host, device: Device, workers: int | None, threads: int) -> list[Slot]:
    """Slots without a launcher. Trainers share GPUs only if more are asked for than there are."""
    on_gpu = _use_gpus([host], device)
    gpus = host.gpus or (None,)
    count = workers or (len(gpus) if on_gpu else max(1, host.cores // threads))
    return [Slot(at + 1, host.name, gpus[at % len(gpus)], on_gpu) for at in range(count)]


def _use_gpus(hosts: Sequence[Host], device: Device) -> bool:
    found = any(host.gpus for host in hosts)
    if device == "gpu" and not found:
        raise BadInput(
            "--device gpu was given, but no GPU is visible. Under Slurm, ask for one with --gres."
        )
    return found and device != "cpu"


def share_gpus(slots: Sequence[Slot], trainers_per_gpu: int) -> list[Slot]:
    """Multiply the slots on GPUs, and divide each GPU's memory among those on it."""
    places = [
        replace(s, place=at) for s in slots for at in range(trainers_per_gpu if s.on_gpu else 1)
    ]
    company = Counter(slot.device for slot in places)
    return [replace(s, memory_share=1 / company[s.device]) if s.on_gpu else s for s in places]


def count_devices(slots: Sequence[Slot]) -> int:
    """What a job is charged for: each GPU once, however many trainers share it; or CPU workers."""
    return len({slot.device if slot.on_gpu else slot for slot in slots})
