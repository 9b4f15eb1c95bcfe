"""What came of one search: all that a study's tables and figures are made from."""

from pathlib import Path

from pydantic import BaseModel

from bonsma_hpc.keys import digest
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.status import FrontMember, Member
from bonsma_hpc.settings.schema import Settings


class Totals(BaseModel):
    """How far a search has come. Its final trainings are not counted."""

    trainings: int = 0
    work: int = 0
    hypervolume: float = 0.0


class GenerationRecord(Totals):
    generation: int
    hausdorff_distance: float | None
    population: list[Member]


class Outcome(BaseModel):
    reason: str | None = None
    """Why the search ended."""
    failure: str | None = None
    """Why it has no network to show, and what to change."""
    tallies: list[Totals] = [Totals()]
    """At the start, and after each batch."""
    seconds: float = 0.0
    """Of the trainings that the tallies count, whichever search had them done."""
    milestones: list[GenerationRecord] = []
    front: list[FrontMember] = []
    """Smallest first. After the final training, the networks so trained."""


def outcome_path(layout: Layout, settings: Settings) -> Path:
    """Named by what decides it, so that it is never out of date."""
    name = digest(settings.model_dump(mode="json", exclude_defaults=True))[:16]
    return layout.outcomes / f"{name}.json"
