"""A stored run, with what its page adds: numbers for the front's networks, and their intervals."""

from dataclasses import dataclass
from pathlib import Path

from bonsma_hpc.networks.network import Network
from bonsma_hpc.report.intervals import accuracy_interval
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.status import FrontMember, most_accurate
from bonsma_hpc.trials.trial import Assessment, OffsetScore


@dataclass(frozen=True)
class Pick:
    """A network of the front."""

    number: int
    member: FrontMember
    network: Network | None
    """None if its line in the journal is damaged."""
    assessment: Assessment | None
    validation_interval: tuple[float, float]
    test_interval: tuple[float, float] | None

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
        self.front = [self._pick(*numbered) for numbered in enumerate(self.status.front, 1)]

    @property
    def is_search(self) -> bool:
        return self.settings.network is None

    @property
    def best(self) -> Pick:
        return self.front[self.status.front.index(most_accurate(self.status.front))]

    @property
    def assessed(self) -> list[tuple[Pick, Assessment]]:
        return [(pick, pick.assessment) for pick in self.front if pick.assessment]

    @property
    def has_time_shifts(self) -> bool:
        return any(found.by_time_shift for _, found in self.assessed)

    def _pick(self, number: int, member: FrontMember) -> Pick:
        trial, test = self.trial_of(member), member.test_accuracy
        return Pick(
            number,
            member,
            trial.network if trial else None,
            trial.assessment if trial else None,
            accuracy_interval(member.validation_accuracy, self.validation_frames),
            None if test is None else accuracy_interval(test, self.data.split_frames[2]),
        )


def _falls(scores: list[OffsetScore]) -> bool:
    """Whether some offset costs more than chance would explain."""
    intervals = [accuracy_interval(score.accuracy, score.frames) for score in scores]
    return any(high < intervals[0][0] for _, high in intervals)
