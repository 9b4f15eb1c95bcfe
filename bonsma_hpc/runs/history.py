"""What one search has asked for, so that a resume notices if its seed now asks for something else.

Such a search cannot be replayed. What it had reached is carried over, and it goes on from that.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from bonsma_hpc.keys import digest
from bonsma_hpc.runs.events import BatchAsked, CarriedOver, SearchEnded
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.reader import read_generations
from bonsma_hpc.runs.study_record import read_outcome
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.settings.schema import FinalSettings, Settings
from bonsma_hpc.trials.trial import Recipe, Trial

ENDED_EARLIER = "it had ended under an earlier release"
CUT_SHORT = "the rest of --max-gpu-hours is kept for the final training"


class History:
    def __init__(
        self, writer: RunWriter, arm: str | None, settings: Settings, gpu_hours: float | None
    ) -> None:
        self._writer, self._arm, self._settings = writer, arm, settings
        self._generations = settings.search.generations
        self._limits = gpu_hours, self._generations, settings.final.model_dump(mode="json")
        may_change: Any = {"final": True, "search": {"generations"}}
        fixed = settings.model_dump(mode="json", exclude=may_change, exclude_defaults=True)
        # An empty section is left out, as one that has only defaults is.
        fixed_hash = digest({name: value for name, value in fixed.items() if value != {}})[:12]
        self._name: dict[str, Any] = {"arm": arm, "seed": settings.seed, "settings": fixed_hash}
        self._batches: dict[int, BatchAsked] = {}
        self._ends: list[SearchEnded] = []
        self.carried: CarriedOver | None = None
        for event in writer.events_of(arm, settings.seed):
            match event:
                case _ if event.settings not in (None, fixed_hash):
                    pass
                case BatchAsked():
                    self._batches[event.number] = event
                case SearchEnded():
                    self._ends.append(event)
                case CarriedOver():
                    self.carried, self._batches = event, {}

    @property
    def end(self) -> SearchEnded | None:
        """How it ended under the limits that it has now, if it has."""
        for end in reversed(self._ends):
            # As settings, since an earlier release recorded fewer of them.
            is_same_final = FinalSettings(**end.limits[2]) == self._settings.final
            if is_same_final and end.limits[:2] == self._limits[:2]:
                return end
        return None

    def follows(self, number: int, batch: Sequence[Trial], generations_done: int) -> bool:
        """Whether this is the batch that it asked for before, if it came so far. It is recorded."""
        keys, before = {trial.key for trial in batch}, self._batches.get(number)
        if before and keys == set(before.keys):
            return True
        if before:
            # A limit may shorten a batch, and decides those that follow its last generation.
            is_closing = generations_done > min(before.generations, self._generations)
            if before.generations > self._generations:
                return is_closing or keys < set(before.keys)
            is_raised = before.generations < self._generations
            if not (is_raised and (is_closing or keys > set(before.keys))):
                return False
        self._batches[number] = asked = BatchAsked(
            **self._name, number=number, generations=self._generations, keys=sorted(keys)
        )
        self._writer.record(asked)
        return True

    def record_end(self, batches: int, reason: str | None, finals: Sequence[Trial]) -> None:
        ids = [trial.network.id for trial in finals]
        if not (end := self.end) or (end.batches, end.ids) != (batches, ids):
            limits = self._limits
            self._writer.record(
                SearchEnded(**self._name, limits=limits, batches=batches, reason=reason, ids=ids)
            )

    def carry_over(self) -> None:
        end = self.end or (self._ends[-1] if self._ends else None)
        hours, generations, final = end.limits if end else self._limits
        layout, earlier = self._writer.layout, self.carried
        asked = [key for _, batch in sorted(self._batches.items()) for key in batch.keys]
        search = self._settings.search.model_copy(update={"generations": generations})
        then = self._settings.model_copy(update={"search": search, "final": FinalSettings(**final)})
        outcome = read_outcome(layout, then) or Outcome(milestones=read_generations(layout))
        outcome.reason = (end.reason or ENDED_EARLIER) if end else None
        self.carried = CarriedOver(
            **self._name,
            generations=generations,
            final=then.final,
            gpu_hours=hours,
            outcome=outcome,
            ids=end.ids if end else [],
            keys=(earlier.keys if earlier else []) + asked,
            own=(earlier.own if earlier else []) + asked,
        )
        self._batches = {}
        self._writer.record(self.carried)

    def has_ended(self, carried: CarriedOver) -> bool:
        """A higher limit reopens only a search that the limit had ended."""
        outcome, limit = carried.outcome, carried.generations
        if outcome.reason == CUT_SHORT and (self._limits[0] or 0) > (carried.gpu_hours or 0):
            return False
        reached = outcome.milestones[-1].generation if outcome.milestones else limit
        return bool(outcome.reason) and (self._generations <= limit or reached < limit)

    def trials(self, keys: Sequence[str]) -> list[Trial]:
        known = self._writer.earlier_trials
        return [known[key] for key in dict.fromkeys(keys) if key in known]

    def competitors(self, carried: CarriedOver, full: Recipe) -> list[Trial]:
        """For the front. An ended search keeps the one that it had, if it would choose alike."""
        ids = {*carried.ids, *(member.id for member in carried.outcome.front)}
        own = [trial for trial in self.trials(carried.own) if trial.recipe == full]
        front = [trial for trial in own if trial.network.id in ids]
        choice = attrgetter("networks", "wanted_parameters")
        if (
            front
            and self.has_ended(carried)
            and choice(carried.final) == choice(self._settings.final)
        ):
            return front
        return front + own  # Coming first, they win their ties again.
