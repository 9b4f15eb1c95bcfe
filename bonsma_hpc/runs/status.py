"""`status.json`: the master's summary of a run, cheap to read from a login node."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.lease import is_held

Phase = Literal["starting", "search", "final"]
RunState = Literal["running", "stopped", "finished", "failed"]


class Member(BaseModel):
    """A trained network, in brief."""

    id: str
    parameters: int
    macs: int
    validation_accuracy: float


class FrontMember(Member):
    test_accuracy: float | None = None
    test_share: float | None = None
    """Of the test frames, those that are right. Only where that is not `test_accuracy`."""
    model: str | None = None
    """Relative to the run folder."""

    @property
    def name(self) -> str:
        """For `export`. Unlike the id, it tells apart two trainings of one network."""
        return Path(self.model).stem if self.model else self.id


class FinishedModel(FrontMember):
    steps: int
    """Of its training."""


def most_accurate(members: Iterable[FrontMember]) -> FrontMember:
    """On validation, since the test split chooses nothing. Of equals, the smaller."""
    return max(members, key=lambda member: (member.validation_accuracy, -member.parameters))


def smallest_first(models: Iterable[FinishedModel]) -> list[FinishedModel]:
    return sorted(models, key=lambda model: (model.parameters, model.steps, model.name))


class Divergence(BaseModel):
    id: str
    reason: str


class Status(BaseModel):
    state: RunState = "running"
    reason: str | None = None
    """Why the search or the job ended."""
    phase: Phase = "starting"
    generation: int | None = None
    generations: int | None = None
    searches: int | None = None
    """Those of a study, each arm with each seed."""
    searches_done: int | None = None
    trainings: int = 0
    trainings_done: int = 0
    workers: int = 0
    gpu_hours: float = 0.0
    seconds_left: float | None = None
    population: list[Member] = []
    front: list[FrontMember] = []
    models: list[FinishedModel] = []
    """Every one in the folder, smallest first, also those of earlier settings."""
    diverged: list[Divergence] = []
    faults: int = 0
    last_fault: str | None = None

    @property
    def other_models(self) -> list[FinishedModel]:
        """Those that are not on the front."""
        on_front = {member.model for member in self.front}
        return [model for model in self.models if model.model not in on_front]

    @property
    def with_models(self) -> list[FrontMember]:
        """Those of the front that have one, and then the other finished models."""
        return [*(member for member in self.front if member.model), *self.other_models]

    @property
    def best(self) -> FrontMember:
        """Among the finished models or, if there are none, on the front."""
        return most_accurate(self.with_models or self.front)


def read_status(root: Path) -> Status:
    layout = Layout(root)
    if not layout.record.exists() and not layout.lease.exists():
        raise BadInput(f"{root} is not a run folder. If its job is still queued, try again later.")
    try:
        status = Status.model_validate_json(layout.status.read_bytes())
    except (FileNotFoundError, ValidationError):
        status = Status()
    if status.state == "running" and not is_held(layout.lease):
        status.state, status.seconds_left = "stopped", None
        status.reason = "The job ended abruptly. The same command resumes it."
    return status
