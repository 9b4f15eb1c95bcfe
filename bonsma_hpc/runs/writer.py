"""Everything that the master has recorded of a run, and the only way to record more."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.files import PARTIAL_PREFIX, sha256_of, sync, write_text
from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.journal import Entry, Journal, read_entries
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import GenerationRecord, Outcome, outcome_path
from bonsma_hpc.runs.status import Member, Status
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.trials.trial import Result, SavedModel, Trial


class RunWriter:
    def __init__(
        self, layout: Layout, check_lease: Callable[[], None], job_seconds: Callable[[], float]
    ) -> None:
        """`job_seconds` gives the device time that this job has used so far."""
        self.layout = layout
        self._check_lease = check_lease
        self._job_seconds = job_seconds
        for folder in (layout.generations, layout.checkpoints, layout.models, layout.logs):
            folder.mkdir(exist_ok=True)
        entries = read_entries(layout.journal)
        self._journal = Journal(layout.journal, check_lease)
        self._earlier_seconds = max((e["device_seconds"] for e in entries), default=0.0)
        # Without the results' entries, whose networks would fill the memory in a large study.
        self._events = [entry for entry in entries if entry["type"] != "result"]
        results = ((e["key"], Result.model_validate(e)) for e in entries if e["type"] == "result")
        self.results = {key: result for key, result in dict(results).items() if self._whole(result)}
        self._sweep()
        self.saved_steps = {path.stem: _step_of(path) for path in layout.checkpoints.glob("*.npz")}
        """How far the trainings that earlier jobs left unfinished had come."""

    @property
    def device_seconds(self) -> float:
        """Over all of the run's jobs."""
        return float(self._earlier_seconds + self._job_seconds())

    def of_type(self, entry_type: str) -> list[Entry]:
        return [entry for entry in self._events if entry["type"] == entry_type]

    def record(self, entry_type: str, **facts: Any) -> None:
        stamp = {"time": round(time.time(), 3), "device_seconds": round(self.device_seconds, 3)}
        entry = to_jsonable_python({"type": entry_type} | stamp | facts)
        self._journal.append(entry)
        if entry_type != "result":
            self._events.append(entry)

    def record_result(self, training: Trial, result: Result, **origin: Any) -> None:
        network = training.network
        if result.model:
            self._check_lease()
            kept = self.layout.models / f"{network.id}-{training.key[:6]}.keras"
            (self.layout.root / result.model.file).replace(kept)
            sync(self.layout.models)
            file = str(kept.relative_to(self.layout.root))
            result.model = SavedModel(file=file, sha256=result.model.sha256)
        self.record(
            "result",
            key=training.key,
            id=network.id,
            parameters=network.parameters,
            macs=network.macs,
            **result.model_dump(),
            **origin,
            recipe=training.recipe,
            network=network,
        )
        self.results[training.key] = result
        self.layout.checkpoint(training.key).unlink(missing_ok=True)

    def record_generation(
        self, milestone: GenerationRecord, heritage: Sequence[dict[str, Any]]
    ) -> None:
        members = zip(milestone.population, heritage, strict=True)
        population = [member.model_dump() | passed_on for member, passed_on in members]
        path = self.layout.generation(milestone.generation)
        self._derive(path, dict(milestone) | {"population": population})

    def record_network(self, network: Network) -> None:
        self._derive(self.layout.network(network.id), network)

    def record_outcome(self, settings: Settings, outcome: Outcome) -> None:
        self._derive(outcome_path(self.layout, settings), outcome)

    def _derive(self, path: Path, content: object) -> None:
        """A replay mends the file if it is missing or damaged, and otherwise leaves it alone."""
        text = json.dumps(to_jsonable_python(content)) + "\n"
        if not path.exists() or path.read_bytes() != text.encode():
            self._check_lease()
            path.parent.mkdir(exist_ok=True)
            write_text(path, text)

    def drop_generations_from(self, first: int) -> None:
        """They are left from a higher limit, and the journal can always give them again."""
        for path in self.layout.generations.glob("[0-9]*.json"):
            if path.stem.isdigit() and int(path.stem) >= first:
                path.unlink()

    def write_status(self, status: Status) -> None:
        self._check_lease()
        write_text(self.layout.status, status.model_dump_json(indent=1) + "\n")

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


def member(scored: Scored) -> Member:
    network = scored.network
    return Member(
        id=network.id,
        parameters=network.parameters,
        macs=network.macs,
        validation_accuracy=scored.accuracy,
    )
