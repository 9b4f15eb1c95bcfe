"""What the user asked for, checked in full before anything is written or trained."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bonsma_hpc.cluster.defaults import CHECKPOINT_STEPS, HANG_SECONDS
from bonsma_hpc.cluster.pool import PoolSetup, SplitData, Tick
from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.entrant import Entrant
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import (
    DataFacts,
    RunRecord,
    presets_of,
    read_record,
    require_same_settings,
)
from bonsma_hpc.runs.run_data import load_run_data
from bonsma_hpc.runs.study_record import read_study, require_same_arms
from bonsma_hpc.settings.loading import Choices, resolve
from bonsma_hpc.settings.schema import Precision, Settings
from bonsma_hpc.settings.study import Study
from bonsma_hpc.trials.messages import Ready

Command = Literal["search", "train", "compare"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    run: Path
    data: Path
    choices: Choices
    """In a study, those that its arms share."""
    test_data: Path | None = None
    study: Study | None = None
    max_gpu_hours: float | None = None
    checkpoint_steps: int = CHECKPOINT_STEPS
    hang_seconds: float = HANG_SECONDS


@dataclass(frozen=True)
class Preflight:
    request: Request
    layout: Layout
    stored: RunRecord | None
    settings: Settings
    data: SplitData
    facts: DataFacts

    def entrants(self, precision: Precision) -> list[Entrant]:
        facts, study = self.facts, self.request.study
        return [
            Entrant(facts.recipes(settings, precision), len(facts.classes), arm)
            for arm, settings in (study.searches() if study else [(None, self.settings)])
        ]

    def setup(self, run_folder: Path | None) -> PoolSetup:
        request, threads = self.request, self.settings.training.threads
        return PoolSetup(
            self.data, run_folder, threads, request.checkpoint_steps, request.hang_seconds
        )

    def precision(self, trainers: list[Ready]) -> Precision:
        chosen = self.stored.precision if self.stored else self.settings.training.precision
        if chosen != "auto":
            return chosen
        agreed = all(trainer.best_precision == "bfloat16" for trainer in trainers)
        return "bfloat16" if agreed else "float32"


def check_request(request: Request, tick: Tick) -> Preflight:
    layout = Layout(request.run.absolute())
    stored = read_record(layout)
    # A study's file says everything, so that its arms and what they share cannot drift apart.
    earlier = stored.settings if stored and not request.study else None
    settings = resolve(request.choices, earlier, presets_of(stored))
    if stored:
        _require_same_job(request, settings, layout, stored)
    dataset, split, facts = load_run_data(
        request.data, request.test_data, settings, layout, stored.data if stored else None, tick
    )
    intake = Preflight(request, layout, stored, settings, SplitData(dataset, split), facts)
    # A migrated search met its limits in the space that it had, and may need no other.
    is_migrated = stored and stored.migrated_from
    for entrant in intake.entrants("float32"):
        tick()
        if not (is_migrated and entrant.settings.network is None):
            entrant.check()
    log.info(
        "%s: %d classes, frames of %d samples; %d for training, %d for validation, %d for the test",
        request.data,
        len(facts.classes),
        facts.frame_length,
        *facts.split_frames,
    )
    return intake


def _require_same_job(
    request: Request, settings: Settings, layout: Layout, stored: RunRecord
) -> None:
    study = read_study(layout)
    made_by = _command(study, stored.settings.network)
    if made_by != _command(request.study, request.choices.get("network")):
        raise BadInput(
            f"{request.run} was made by `bonsma {made_by}`. Resume it so, or give a new folder."
        )
    require_same_settings(stored.settings, settings)
    if study and request.study:
        require_same_arms(study, request.study)


def _command(study: Study | None, network: object) -> Command:
    return "compare" if study else "train" if network else "search"
