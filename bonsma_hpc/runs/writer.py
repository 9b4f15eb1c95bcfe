"""The one writer of a run folder's journal and results, and what a job needs to recall of them."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from bonsma_hpc.files import PARTIAL_PREFIX, sha256_of, sync, write_text
from bonsma_hpc.runs.events import CapSet, SearchEvent, Stamped, TrainerFailed, TrialEnded
from bonsma_hpc.runs.journal import append_event, open_journal, read_events
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import GenerationRecord
from bonsma_hpc.runs.status import FinishedModel, Status, smallest_first
from bonsma_hpc.trials.trial import Result, SavedModel, Trial


class RunWriter:
    def __init__(
        self, layout: Layout, check_lease: Callable[[], None], job_seconds: Callable[[], float]
    ) -> None:
        """`job_seconds` gives the device time that this job has used so far."""
        self.layout = layout
        self.results: dict[str, Result] = {}
        """By key. Without their networks, which would fill the memory in a large study."""
        self._models: dict[str, FinishedModel] = {}
        self.faults: list[TrainerFailed] = []
        self.gpu_hours_cap: float | None = None
        self._searches: dict[tuple[str | None, int | None], list[SearchEvent]] = defaultdict(list)
        self._check_lease = check_lease
        self._job_seconds = job_seconds
        self._earlier_seconds = 0.0
        for folder in (layout.generations, layout.checkpoints, layout.models, layout.logs):
            folder.mkdir(exist_ok=True)
        open_journal(layout.journal)
        for event in read_events(layout.journal):
            self._earlier_seconds = max(self._earlier_seconds, event.device_seconds)
            self._remember(event)
        self.results = {key: result for key, result in self.results.items() if self._whole(result)}
        self._sweep()
        self.saved_steps: dict[str, int] = {}
        """How far the unfinished trials had come when this job last looked."""
        self.look_at_checkpoints()

    @property
    def device_seconds(self) -> float:
        """Over all of the run's jobs."""
        return self._earlier_seconds + self._job_seconds()

    @property
    def models(self) -> list[FinishedModel]:
        return smallest_first(model for key, model in self._models.items() if key in self.results)

    @cached_property
    def earlier_trials(self) -> dict[str, Trial]:
        """By key. Read again from the journal, for the rare job that needs their networks."""
        ended = (e for e in read_events(self.layout.journal) if isinstance(e, TrialEnded))
        return {event.key: Trial(event.network, event.recipe) for event in ended}

    def look_at_checkpoints(self) -> None:
        self.saved_steps = {p.stem: _step_of(p) for p in self.layout.checkpoints.glob("*.npz")}

    def events_of(self, arm: str | None, seed: int | None) -> list[SearchEvent]:
        return self._searches[arm, seed if arm else None]

    def missing(self, trials: Sequence[Trial]) -> list[Trial]:
        return list({t.key: t for t in trials if t.key not in self.results}.values())

    def record(self, event: Stamped) -> None:
        event.time, event.device_seconds = round(time.time(), 3), round(self.device_seconds, 3)
        self._check_lease()
        append_event(self.layout.journal, event)
        self._remember(event)

    def record_result(self, trial: Trial, result: Result, host: str, worker: int) -> None:
        network = trial.network
        if result.model:
            self._check_lease()
            kept = self.layout.models / f"{network.id}-{trial.key[:6]}.keras"
            (self.layout.root / result.model.file).replace(kept)
            sync(self.layout.models)
            file = str(kept.relative_to(self.layout.root))
            result.model = SavedModel(file=file, sha256=result.model.sha256)
        asked = vars(trial) | {
            name: getattr(network, name) for name in ("id", "parameters", "macs")
        }
        self.record(
            TrialEnded(**dict(result), **asked | {"key": trial.key}, host=host, worker=worker)
        )
        self.layout.checkpoint(trial.key).unlink(missing_ok=True)

    def write_generation(self, record: GenerationRecord, genes: Sequence[dict[str, Any]]) -> None:
        members = zip(record.population, genes or [{}] * len(record.population), strict=True)
        population = [member.model_dump() | passed_on for member, passed_on in members]
        path = self.layout.generation(record.generation)
        self.write_derived(path, dict(record) | {"population": population})

    def write_derived(self, path: Path, content: object) -> None:
        """A replay mends the file if it is missing or damaged, and otherwise leaves it alone."""
        text = json.dumps(to_jsonable_python(content, fallback=repr)) + "\n"
        if not path.exists() or path.read_bytes() != text.encode():
            self._check_lease()
            path.parent.mkdir(exist_ok=True)
            write_text(path, text)

    def drop_generations_from(self, first: int) -> None:
        """They are left from a higher limit, and the journal can always give them again."""
        self._check_lease()
        for path in self.layout.generations.glob("[0-9]*.json"):
            if path.stem.isdigit() and int(path.stem) >= first:
                path.unlink()

    def write_status(self, status: Status) -> None:
        self._check_lease()
        write_text(self.layout.status, status.model_dump_json(indent=1) + "\n")

    def _remember(self, event: Stamped) -> None:
        match event:
            case TrialEnded():
                self.results[event.key] = Result(**dict(event))
                if event.model:
                    self._models[event.key] = event.finished_model()
            case TrainerFailed():
                self.faults.append(event)
            case CapSet():
                self.gpu_hours_cap = event.hours
            case SearchEvent():
                self.events_of(event.arm, event.seed).append(event)

    def _whole(self, result: Result) -> bool:
        if result.model is None:
            return True
        path = self.layout.root / result.model.file
        return path.exists() and sha256_of(path) == result.model.sha256

    def _sweep(self) -> None:
        """Remove what killed processes left half done."""
        layout = self.layout
        derived = layout.generations, layout.networks, layout.outcomes, layout.report
        for folder in (layout.root, layout.checkpoints, *derived):
            for path in folder.glob(f"{PARTIAL_PREFIX}*"):
                path.unlink(missing_ok=True)
        for path in layout.checkpoints.iterdir():
            if path.suffix == ".keras" or path.stem in self.results:
                path.unlink(missing_ok=True)


def _step_of(checkpoint: Path) -> int:
    try:
        with np.load(checkpoint) as archive:
            return int(archive["step"])
    except Exception:  # Its trainer will find it damaged too, and start over.
        return 0
