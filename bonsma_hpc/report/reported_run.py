"""A stored run, with what its page adds: numbers for the front's networks, and their intervals."""

from dataclasses import dataclass
from pathlib import Path

from bonsma_hpc.networks.microcontroller import Memory, is_recurrent, memory_bound
from bonsma_hpc.networks.network import Network
from bonsma_hpc.report.intervals import accuracy_interval
from bonsma_hpc.runs.export_costs import ExportCost, read_export_costs
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.status import FrontMember
from bonsma_hpc.trials.trial import Assessment, OffsetScore, Score


@dataclass(frozen=True)
class Pick:
    """A network of the front, or another finished model."""

    number: int
    member: FrontMember
    network: Network | None
    """None if its line in the journal is damaged."""
    assessment: Assessment | None
    validation_interval: tuple[float, float]
    test_interval: tuple[float, float] | None
    cost: ExportCost
    """What was measured of its export: perhaps nothing."""
    bound: Memory | None
    """What stands in for that."""

    @property
    def relies_on_phase(self) -> bool:
        return bool(self.assessment and _falls(self.assessment.by_phase))

    @property
    def relies_on_timing(self) -> bool:
        return bool(self.assessment and _falls(self.assessment.by_time_shift))


class ReportedRun(StoredRun):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        record = self.record
        assert record
        self.settings, self.data = settings, data = record.settings, record.data
        self.recipes = data.recipes(settings, record.precision)
        available = data.split_frames[1]
        self.validation_frames = min(
            settings.training.max_validation_frames or available, available
        )
        self._costs = read_export_costs(self.layout)
        members = [*self.status.front, *self.status.other_models]
        self.picks = [self._pick(*numbered) for numbered in enumerate(members, 1)]
        self.front = self.picks[: len(self.status.front)]
        self.other_models = self.picks[len(self.front) :]

    @property
    def is_search(self) -> bool:
        return self.settings.network is None

    @property
    def best(self) -> Pick:
        return next(pick for pick in self.picks if pick.member == self.status.best)

    def dominator_of(self, pick: Pick) -> Pick | None:
        return next((p for p in self.picks if p.member.name == pick.member.dominated_by), None)

    @property
    def final_steps(self) -> list[int]:
        """The lengths that the front's final trainings had, ascending."""
        on_front = {member.model for member in self.status.front}
        return sorted({model.steps for model in self.status.models if model.model in on_front})

    @property
    def front_is_tested(self) -> bool:
        return any(pick.test_interval for pick in self.front)

    @property
    def assessed(self) -> list[tuple[Pick, Assessment]]:
        return [(pick, pick.assessment) for pick in self.picks if pick.assessment]

    @property
    def has_time_shifts(self) -> bool:
        return any(found.by_time_shift for _, found in self.assessed)

    @property
    def measured_with(self) -> list[str]:
        return sorted({pick.cost.measured_with for pick in self.picks if pick.cost.measured_with})

    def _pick(self, number: int, member: FrontMember) -> Pick:
        trial, test = self.trial_of(member), member.test_accuracy
        assessment = trial.assessment if trial else None
        validated = _independent(trial.validation if trial else None, self.validation_frames)
        tested = _independent(assessment.overall if assessment else None, self.data.split_frames[2])
        cost = self._costs.get(trial.model.sha256) if trial and trial.model else None
        bound = None
        if trial and not is_recurrent(trial.network):
            bound = memory_bound(trial.network)
        return Pick(
            number,
            member,
            trial.network if trial else None,
            assessment,
            accuracy_interval(member.validation_accuracy, validated),
            None if test is None else accuracy_interval(test, tested),
            cost or ExportCost(),
            bound,
        )


def _independent(score: Score | None, frames: int) -> float:
    return score.effective_frames if score and score.effective_frames else frames


def _falls(scores: list[OffsetScore]) -> bool:
    """Whether some offset costs more than chance would explain. All are of the same recordings."""
    intervals = [accuracy_interval(score.accuracy, score.frames) for score in scores]
    return any(high < intervals[0][0] for _, high in intervals)
