"""What a trainer process is told and what it answers, one JSON object a line."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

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
    emulates_bfloat16: bool = False
    """On a CPU that lacks it. Otherwise float32 takes its place there, as it does on such a GPU."""


class Train(BaseModel):
    kind: Literal["train"] = "train"
    trial: Trial
    compiled: bool = False
    """With XLA."""
    only_timed: bool = False
    """Nothing of it is read from the run folder, or written there."""


class Pause(BaseModel):
    """Save a checkpoint and leave the training."""

    kind: Literal["pause"] = "pause"


class Restart(BaseModel):
    """Replace the trainer with a new process."""

    kind: Literal["restart"] = "restart"
    memory_share: float = 1.0
    """Of its GPU."""


class Dismiss(BaseModel):
    """End the trainer, to free its memory."""

    kind: Literal["dismiss"] = "dismiss"


class Ready(BaseModel):
    """A test training has run on the device."""

    kind: Literal["ready"] = "ready"
    hardware: str
    backend: str
    bfloat16: bool
    """Whether the hardware has it."""
    on_gpu: bool = False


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
    driver: str | None = None
    """The version of NVIDIA's, on the trainer's node."""


Order = Train | Pause | Restart | Dismiss
Report = Ready | Progress | Done | Paused | Fault
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
REPORTS: TypeAdapter[Report] = TypeAdapter(Annotated[Report, Field(discriminator="kind")])
