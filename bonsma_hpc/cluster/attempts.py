"""What the scheduler remembers, in order to tell a broken worker from an impossible training."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.trials.messages import Fault, Ready
from bonsma_hpc.trials.trial import Trial

ATTEMPTS = 3


@dataclass(eq=False)
class TrainerState:
    """A slot and the state of the trainer in it."""

    slot: Slot
    ready: Ready | None = None
    starting: bool = True
    task: "Task | None" = None
    holds_memory: bool = False
    uncapped: bool = False
    failed_starts: int = 0
    successes: int = 0
    strikes: int = 0
    """Trainings that have failed here since its last success, and succeeded elsewhere."""


@dataclass(frozen=True)
class FailedAttempt:
    trainer: TrainerState
    fault: Fault
    successes_before: int
    was_fair: bool
    """False if memory ran out on a device that others shared, which is no fault of the trainer."""


@dataclass(eq=False)
class Task:
    trial: Trial
    rank: tuple[int, float]
    """Of its batch. The lowest goes first."""
    step: int = 0
    failures: list[FailedAttempt] = field(default_factory=list)
    """Since it last saved a checkpoint."""
    alone: bool = False

    @property
    def hosts(self) -> set[str]:
        return {failure.trainer.slot.host for failure in self.failures}

    def failed_in(self, trainer: TrainerState) -> bool:
        return any(failure.trainer is trainer for failure in self.failures)

    def is_hopeless(self, trainers: Iterable[TrainerState]) -> bool:
        """It has failed everywhere, on too many nodes, or in trainers that have worked since."""
        if len(self.hosts) > ATTEMPTS or all(map(self.failed_in, trainers)):
            return len(self.failures) >= ATTEMPTS
        return sum(f.trainer.successes > f.successes_before for f in self.failures) >= ATTEMPTS
