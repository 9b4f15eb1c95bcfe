"""The one reader of a run folder, for the report, export and the API. Safe while its job runs."""

from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bonsma_hpc.logs import Log
from bonsma_hpc.runs.events import JobStarted, TrainerFailed, TrialEnded
from bonsma_hpc.runs.journal import read_events
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import GenerationRecord
from bonsma_hpc.runs.record import read_record
from bonsma_hpc.runs.status import FrontMember, read_status, smallest_first

_COLUMNS = (
    *("parameters", "macs", "validation_accuracy", "test_accuracy", "test_share", "diverged"),
    *("seconds", "host", "worker", "key"),
)

log = Log(__name__)


class StoredRun:
    def __init__(self, root: Path) -> None:
        self.layout = Layout(root)
        self.status = read_status(root)  # First: whatever it names is in the journal by then.
        self.record = record = read_record(self.layout)
        """None until the first job's trainers have started."""
        self.events = list(read_events(self.layout.journal)) if record else []
        self.trials = [event for event in self.events if isinstance(event, TrialEnded)]
        self.starts = [event for event in self.events if isinstance(event, JobStarted)]
        self.faults = [event for event in self.events if isinstance(event, TrainerFailed)]
        self.models = {trial.model.file: trial for trial in self.trials if trial.model}
        """The final trials, by the path of their model in the folder."""
        # The status file may be of an earlier format, or have been written before a kill.
        present = (trial for file, trial in self.models.items() if (root / file).is_file())
        self.status.models = smallest_first(trial.finished_model() for trial in present)
        if record:
            self.status.mark_dominated(record.settings.search.objective)
            full_steps = record.data.recipes(record.settings, record.precision).search.steps
            for trial in (trial for trial in self.trials if not trial.stage):
                is_short = trial.recipe.steps < full_steps
                trial.stage = "final" if trial.recipe.final else "short" if is_short else "full"

    @cached_property
    def generations(self) -> list[GenerationRecord]:
        return read_generations(self.layout)

    def trial_of(self, member: FrontMember) -> TrialEnded | None:
        """None if its line in the journal is damaged."""
        if member.model:
            return self.models.get(member.model)
        return next((t for t in self.trials if t.id == member.id and not t.model), None)

    def trial_rows(self) -> list[dict[str, Any]]:
        return [
            {"id": t.id, "stage": t.stage, "steps": t.recipe.steps, "seed": t.recipe.seed}
            | {name: getattr(t, name) for name in _COLUMNS}
            | {"ended": datetime.fromtimestamp(t.time, UTC).isoformat(timespec="seconds")}
            # A network that diverged has no accuracy, though the search ranks it as 0.
            | ({"validation_accuracy": None} if t.diverged else {})
            for t in self.trials
        ]


def read_generations(layout: Layout) -> list[GenerationRecord]:
    generations = []
    for path in layout.generations.glob("[0-9]*.json"):
        try:
            generations.append(GenerationRecord.model_validate_json(path.read_bytes()))
        except (FileNotFoundError, ValidationError):
            log.warning("%s is damaged and is left out; resuming the run mends it", path)
    return sorted(generations, key=lambda stored: stored.generation)
