"""All that a run's page shows, read from the run folder alone."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from bonsma_hpc.networks.network import Network
from bonsma_hpc.report.intervals import accuracy_interval
from bonsma_hpc.runs.journal import Entry, read_entries
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import RunRecord
from bonsma_hpc.runs.status import FrontMember, Member, Status
from bonsma_hpc.trials.trial import Assessment, OffsetScore, Result

Stage = Literal["short", "full", "final"]

log = logging.getLogger(__name__)


class StoredGeneration(BaseModel):
    generation: int
    population: list[Member]
    hausdorff_distance: float | None = None
    hypervolume: float | None = None
    trainings: int | None = None
    work: float | None = None


@dataclass(frozen=True)
class Pick:
    """A network of the front."""

    number: int
    member: FrontMember
    network: Network | None
    """None if its lines in the journal are damaged."""
    assessment: Assessment | None
    validation_interval: tuple[float, float]
    test_interval: tuple[float, float] | None

    @property
    def relies_on_phase(self) -> bool:
        return bool(self.assessment and _falls(self.assessment.by_phase))

    @property
    def relies_on_timing(self) -> bool:
        return bool(self.assessment and _falls(self.assessment.by_time_shift))


class StoredRun:
    def __init__(self, layout: Layout, status: Status, record: RunRecord) -> None:
        self.status, self.record = status, record
        self.settings, self.data = settings, data = record.settings, record.data
        self.recipes = data.recipes(settings, record.precision)
        self._full_steps = self.recipes.search.steps
        available = data.split_frames[1]
        self.validation_frames = min(
            settings.training.max_validation_frames or available, available
        )
        self.entries = read_entries(layout.journal)
        self.results = self.of_type("result")
        self.generations = _read_generations(layout.generations)
        self.front = [self._pick(*numbered) for numbered in enumerate(status.front, 1)]

    @property
    def is_search(self) -> bool:
        return self.settings.network is None

    @property
    def best(self) -> Pick:
        return max(self.front, key=lambda pick: pick.member.validation_accuracy)

    @property
    def assessed(self) -> list[tuple[Pick, Assessment]]:
        return [(pick, pick.assessment) for pick in self.front if pick.assessment]

    @property
    def has_time_shifts(self) -> bool:
        return any(found.by_time_shift for _, found in self.assessed)

    def of_type(self, entry_type: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["type"] == entry_type]

    def stage(self, result: Entry) -> Stage:
        if result["recipe"]["final"]:
            return "final"
        return "short" if result["recipe"]["steps"] < self._full_steps else "full"

    def _pick(self, number: int, member: FrontMember) -> Pick:
        own = [entry for entry in self.results if entry["id"] == member.id]
        # With other [final] settings, the same network has had other final trainings.
        kept = [entry for entry in own if entry["model"] and entry["model"]["file"] == member.model]
        test = member.test_accuracy
        return Pick(
            number,
            member,
            TypeAdapter(Network).validate_python(own[0]["network"]) if own else None,
            Result.model_validate(kept[-1]).assessment if kept else None,
            _interval(member.validation_accuracy, self.validation_frames),
            None if test is None else _interval(test, self.data.split_frames[2]),
        )


def _falls(scores: list[OffsetScore]) -> bool:
    """Whether some offset costs more than chance would explain."""
    intervals = [accuracy_interval(score.correct, score.frames) for score in scores]
    return any(high < intervals[0][0] for _, high in intervals)


def _interval(accuracy: float, frames: int) -> tuple[float, float]:
    return accuracy_interval(round(accuracy * frames), frames)


def _read_generations(folder: Path) -> list[StoredGeneration]:
    generations = []
    for path in folder.glob("[0-9]*.json"):
        try:
            generations.append(StoredGeneration.model_validate_json(path.read_bytes()))
        except (FileNotFoundError, ValidationError):
            log.warning("%s is damaged and is left out; resuming the run mends it", path)
    return sorted(generations, key=lambda stored: stored.generation)
