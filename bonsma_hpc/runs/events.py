"""What the journal records. Each event is one line, and `type` says which it is."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.status import FinishedModel, RunState
from bonsma_hpc.settings.schema import FinalSettings
from bonsma_hpc.trials.messages import Cause
from bonsma_hpc.trials.trial import Recipe, Result, Stage


class Stamped(BaseModel):
    time: float = 0.0
    device_seconds: float = 0.0
    """What all of the run's jobs had used by then."""


class TrainerFacts(BaseModel):
    worker: int
    host: str
    gpu: str | None
    hardware: str
    backend: str


class JobStarted(Stamped):
    type: Literal["start"] = "start"
    workers: list[TrainerFacts]
    software: dict[str, str]


class JobEnded(Stamped):
    type: Literal["end"] = "end"
    state: RunState
    reason: str | None


class Usage(Stamped):
    """Only its stamp matters: a kill then leaves little of the device time uncounted."""

    type: Literal["usage"] = "usage"


class CapSet(Stamped):
    type: Literal["cap"] = "cap"
    hours: float


class TrialEnded(Result, Stamped):
    type: Literal["result"] = "result"
    key: str
    id: str
    parameters: int
    macs: int
    stage: Stage | None = None
    """None before format 3. `StoredRun` then works it out."""
    host: str
    worker: int
    recipe: Recipe
    network: Network

    def finished_model(self) -> FinishedModel:
        assert self.model
        names = "id", "parameters", "macs", "validation_accuracy", "test_accuracy", "test_share"
        figures = {name: getattr(self, name) for name in names}
        return FinishedModel(**figures, model=self.model.file, steps=self.recipe.steps)


class TrainerFailed(Stamped):
    type: Literal["fault"] = "fault"
    key: str | None
    """Of the trial that it had, if any."""
    cause: Cause
    summary: str
    host: str
    worker: int


class SearchEvent(Stamped):
    """Of one search. What is None was not recorded before format 3."""

    arm: str | None = None
    seed: int | None = None
    settings: str | None = None
    """A hash of those that a resume cannot change, since an arm may be dropped and made anew."""


class BatchAsked(SearchEvent):
    type: Literal["batch"] = "batch"
    number: int
    generations: int
    """The limit at the time, which decides a search's last batches."""
    keys: list[str]


class SearchEnded(SearchEvent):
    type: Literal["plan"] = "plan"
    limits: tuple[float | None, int, dict[str, Any]]
    """--max-gpu-hours, search.generations and [final]. It stands for as long as they do."""
    batches: int
    reason: str | None = None
    ids: list[str]
    """Of the networks that get a final training."""


class CarriedOver(SearchEvent):
    """What a search had reached when it could no longer be replayed."""

    type: Literal["inheritance"] = "inheritance"
    generations: int
    final: FinalSettings
    gpu_hours: float | None
    """The cap under which its final trainings were chosen."""
    outcome: Outcome
    """Without a reason if the search had not ended."""
    ids: list[str] = []
    """Of its finalists, unless the outcome has them."""
    keys: list[str]
    """Its trials. In format 1, all with its recipes, which other arms may have asked for."""
    own: list[str]
    """Those that are known to be its own."""


Event = Annotated[
    JobStarted | JobEnded | Usage | CapSet | TrialEnded | TrainerFailed
    | BatchAsked | SearchEnded | CarriedOver,
    Field(discriminator="type"),
]  # fmt: skip
