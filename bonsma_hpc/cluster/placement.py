"""Which worker gets which GPU, and how many trainers share it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from bonsma_hpc.cluster.host import Host
from bonsma_hpc.errors import BadInput

Device = Literal["auto", "gpu", "cpu"]

# Estimates. A trainer on a CPU holds 0.5 GB at first, and CUDA's libraries come on top of that.
_HOST_BYTES_PER_TRAINER = _HOST_BYTES_RESERVED = 2 * 10**9
# A fifth of this is left for the trainer's CUDA context.
_GPU_BYTES_PER_TRAINER = 25 * 10**8
_MOST_TRAINERS_PER_GPU = 8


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
    cores: float = 1.0
    """Its worker's share of the job's."""
    room: int = 1
    """The trainers that its GPU's memory holds, and its worker's share of the job's."""

    @property
    def gpu(self) -> str | None:
        return self.allotted_gpu if self.on_gpu else None

    @property
    def device(self) -> tuple[str, str | None]:
        """Slots with the same device compete for its memory."""
        return self.host, self.gpu

    @property
    def number(self) -> str:
        return f"{self.worker}.{self.place}" if self.place else str(self.worker)

    def __str__(self) -> str:
        return f"worker {self.number} on {self.host}"

    def describe(self) -> str:
        if self.allotted_gpu is None:
            return f"{self}: CPU"
        return (
            f"{self}: GPU {self.allotted_gpu}{'' if self.on_gpu else ', but training on the CPU'}"
        )


def place_ranks(hosts: Sequence[Host], device: Device) -> list[Slot]:
    """Slots for ranks 1 and up. Each takes a GPU that it can see and no neighbour has taken."""
    on_gpu = _use_gpus(hosts, device)
    neighbours = Counter(host.name for host in hosts)
    bound_together = Counter((host.name, host.first_core) for host in hosts)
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
        cores = host.cores / bound_together[host.name, host.first_core]
        room = _room(host, neighbours[host.name])
        slots.append(Slot(worker, host.name, gpu, on_gpu, cores=cores, room=room))
    return slots


def place_locally(host: Host, device: Device, workers: int | None, threads: int) -> list[Slot]:
    """Slots without a launcher: one for each GPU, or else core, unless `workers` says."""
    on_gpu = _use_gpus([host], device)
    gpus = host.gpus or (None,)
    count = workers or (len(gpus) if on_gpu else max(1, host.cores // threads))
    cores, room = host.cores / count, _room(host, count)
    return [
        Slot(at + 1, host.name, gpus[at % len(gpus)], on_gpu, cores=cores, room=room)
        for at in range(count)
    ]


def _room(host: Host, workers: int) -> int:
    on_device = (
        gpu.memory_bytes // _GPU_BYTES_PER_TRAINER if gpu.is_shareable else 1
        for gpu in host.gpu_facts
    )
    on_host = (host.memory_bytes - _HOST_BYTES_RESERVED) // (workers * _HOST_BYTES_PER_TRAINER)
    return max(1, min(on_host, min(on_device, default=1)))


def _use_gpus(hosts: Sequence[Host], device: Device) -> bool:
    found = any(host.gpus for host in hosts)
    if device != "cpu" and (foreign := [host.name for host in hosts if host.has_foreign_gpus]):
        raise BadInput(
            f"The job's GPUs on {foreign[0]} are not NVIDIA's, and no others can be used. "
            "Ask for other nodes, or pass --device cpu."
        )
    if device == "gpu" and not found:
        raise BadInput(
            "--device gpu was given, but no GPU is visible. Under Slurm, ask for one with --gres."
        )
    if device == "auto" and (idle := [host.name for host in hosts if host.has_withheld_gpus]):
        raise BadInput(
            f"{idle[0]} has GPUs, but Slurm gave this job none. Ask for them, set "
            "CUDA_VISIBLE_DEVICES if the node is all yours, or pass --device cpu."
        )
    return found and device != "cpu"


def share_gpus(slots: Sequence[Slot], trainers_per_gpu: int | None, threads: int = 1) -> list[Slot]:
    """Multiply the slots on GPUs, by default as far as they fit, and divide each GPU's memory."""

    def count(slot: Slot) -> int:
        if not slot.on_gpu:
            return 1
        if not trainers_per_gpu:
            return min(max(1, int(slot.cores // threads)), slot.room, _MOST_TRAINERS_PER_GPU)
        # --workers may already have put several on this GPU.
        peers = [other for other in slots if other.device == slot.device]
        return max(1, len(range(peers.index(slot), trainers_per_gpu, len(peers))))

    places = [replace(slot, place=at) for slot in slots for at in range(count(slot))]
    company = Counter(slot.device for slot in places)
    return [replace(s, memory_share=1 / company[s.device]) if s.on_gpu else s for s in places]


def count_devices(slots: Sequence[Slot]) -> int:
    """What a job is charged for: each GPU once, however many trainers share it; or CPU workers."""
    return len({slot.device if slot.on_gpu else slot for slot in slots})
