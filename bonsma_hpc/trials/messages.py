"""What a trainer process is told and what it answers, one JSON object a line."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from bonsma_hpc.settings.schema import Precision
from bonsma_hpc.trials.trial import Result, Trial

# The rest is for the CUDA contexts of the trainers on the GPU.
USABLE_GPU_MEMORY = 0.8


class FrameSource(BaseModel):
    """Open files that the trainer inherits: raw float32 frames, and their labels and split."""

    frames_descriptor: int
    offset: int
    shape: tuple[int, int, int]
    index_descriptor: int
    has_snrs: bool
    """Whether SNRs, as float64, follow the labels, the split and the recordings, as int32."""


class Launch(BaseModel):
    """A trainer's only argument."""

    parent: int
    gpu: str | None
    memory_share: float
    threads: int
    source: FrameSource | None
    run_folder: Path | None
    """Where checkpoints and models go. Without one, nothing is written."""
    checkpoint_steps: int


class Train(BaseModel):
    kind: Literal["train"] = "train"
    trial: Trial


class Pause(BaseModel):
    """Save a checkpoint and leave the training."""

    kind: Literal["pause"] = "pause"


class Restart(BaseModel):
    """Replace the trainer with a new process."""

    kind: Literal["restart"] = "restart"
    whole_device: bool = False
    """Lift the cap on its share of the GPU's memory, until the next restart."""


class Ready(BaseModel):
    """A test training has run on the device."""

    kind: Literal["ready"] = "ready"
    hardware: str
    backend: str
    bfloat16: bool
    """Whether the hardware has it."""
    on_gpu: bool = False

    @property
    def best_precision(self) -> Precision:
        """On a CPU, a small network's casts cost more than its products save."""
        return "bfloat16" if self.bfloat16 and self.on_gpu else "float32"


class Progress(BaseModel):
    kind: Literal["progress"] = "progress"
    step: int
    saved: bool = False


class Done(BaseModel):
    kind: Literal["done"] = "done"
    result: Result
    worn: bool = False
    """The process has grown, and should be replaced."""


class Paused(BaseModel):
    kind: Literal["paused"] = "paused"


Cause = Literal["crash", "hang", "memory", "storage", "lost"]


class Fault(BaseModel):
    """The trainer is gone. This says nothing about the network."""

    kind: Literal["fault"] = "fault"
    cause: Cause
    detail: str


Order = Train | Pause | Restart
Report = Ready | Progress | Done | Paused | Fault
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
REPORTS: TypeAdapter[Report] = TypeAdapter(Annotated[Report, Field(discriminator="kind")])
