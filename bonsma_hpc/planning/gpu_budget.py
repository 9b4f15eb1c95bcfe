"""`--max-gpu-hours`: ends the search while there is still enough left for the final training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bonsma_hpc.errors import CommandError
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.trials.trial import Trial

# The search ends on the larger margin, so that what it saved for still fits under the smaller.
_SAVING_MARGIN = 1.4
_SPENDING_MARGIN = 1.15


@dataclass(frozen=True)
class GpuBudget:
    hours: float | None
    writer: RunWriter
    costs: CostModel
    workers: Callable[[], int]
    """Asked each time, since a GPU keeps fewer trainers after running out of memory."""
    devices: int

    def enforce(self) -> None:
        if self._left() <= 0:
            raise CommandError(
                f"The run has used its {self.hours:g} GPU-hours with work left. "
                "Raise --max-gpu-hours and run the command again."
            )

    def affords(self, batch: Sequence[Trial], finals: Sequence[Trial]) -> bool:
        return self._price(batch) + _SAVING_MARGIN * self._price(finals) <= self._left()

    def trim(self, finals: Sequence[Trial]) -> list[Trial]:
        """As many as fit, in their order of priority."""
        kept: list[Trial] = []
        for trial in finals:
            if _SPENDING_MARGIN * self._price([*kept, trial]) <= self._left():
                kept.append(trial)
        if finals and not kept:
            raise CommandError(
                f"What is left of {self.hours:g} GPU-hours cannot pay for one final training. "
                "Raise --max-gpu-hours or lower --final-steps, and run the command again."
            )
        return kept

    def _left(self) -> float:
        cap = float("inf") if self.hours is None else self.hours * 3600
        return cap - self.writer.device_seconds

    def _price(self, trials: Sequence[Trial]) -> float:
        """Idle devices are paid for too."""
        unpaid = self.writer.missing(trials)
        return self.costs.makespan(unpaid, self.workers(), self.writer.saved_steps) * self.devices
