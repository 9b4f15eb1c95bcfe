"""`status.json`: the master's summary of a run, cheap to read from a login node."""

import json
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from typing import Literal, TypeVar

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
    dominated_by: str | None = None
    """The name of a model that is no larger and no less accurate on validation, and not its tie."""

    @property
    def name(self) -> str:
        """For `export`. Unlike the id, it tells apart two trainings of one network."""
        return Path(self.model).stem if self.model else self.id


class FinishedModel(FrontMember):
    steps: int
    """Of its training."""


_Member = TypeVar("_Member", bound=FrontMember)


def most_accurate(members: Iterable[FrontMember]) -> FrontMember:
    """On validation, since the test split chooses nothing. Of equals, the smaller."""
    return max(members, key=lambda member: (member.validation_accuracy, -member.parameters))


def smallest_first(models: Iterable[FinishedModel]) -> list[FinishedModel]:
    return sorted(models, key=lambda model: (model.parameters, model.steps, model.name))


class Divergence(BaseModel):
    id: str
    reason: str


class Training(BaseModel):
    """One that a trainer has in hand."""

    id: str
    parameters: int
    stage: str
    steps: int
    steps_done: int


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
    under_way: list[Training] = []
    """Those with the most steps first."""
    final_steps: int | None = None
    """Of all the final trainings together, once they are chosen."""
    final_steps_done: int | None = None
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

    def mark_dominated(self, objective: str) -> None:
        """Among the models, by validation alone. The search's own front has none to mark."""
        size, models = attrgetter(objective), self.with_models
        best: FrontMember | None = None
        dominators = {}
        for model in sorted(models, key=lambda m: (size(m), -m.validation_accuracy)):
            if not best or model.validation_accuracy > best.validation_accuracy:
                best = model
            elif size(best) < size(model) or best.validation_accuracy > model.validation_accuracy:
                dominators[model.model] = best.name

        def marked(member: _Member) -> _Member:
            return member.model_copy(update={"dominated_by": dominators.get(member.model)})

        self.front, self.models = list(map(marked, self.front)), list(map(marked, self.models))


def read_status(root: Path) -> Status:
    layout = Layout(root)
    if not layout.record.exists() and not layout.lease.exists():
        raise BadInput(f"{root} is not a run folder. If its job is still queued, try again later.")
    try:
        status = Status.model_validate_json(layout.status.read_bytes())
    except (FileNotFoundError, ValidationError):
        status = Status()
    if status.state == "running" and not is_held(layout.lease):
        status.state, status.seconds_left, status.under_way = "stopped", None, []
        status.reason = "The job ended abruptly. The same command resumes it."
    status.mark_dominated(objective_of(layout))  # An earlier release did not.
    return status


def objective_of(layout: Layout) -> str:
    """Without checking the whole record, so that a status shows whatever state that is in."""
    try:
        chosen = json.loads(layout.record.read_bytes())["settings"]["search"]["objective"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        chosen = None
    return "macs" if chosen == "macs" else "parameters"
