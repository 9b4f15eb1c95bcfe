"""What the user asked for, checked in full before anything is written or trained."""

from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from bonsma_hpc.algorithms.registry import Plugins
from bonsma_hpc.cluster.pool import PoolSetup, SplitData, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.errors import BadInput
from bonsma_hpc.logs import Log, also_logging_to
from bonsma_hpc.master.fine_tuning import checked_origin, gentler_settings
from bonsma_hpc.master.options import JobOptions, job_options
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.rehearsal import rehearse
from bonsma_hpc.planning.timing import faster_precision
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.origin import OriginFacts
from bonsma_hpc.runs.record import (
    DataFacts,
    RunRecord,
    presets_of,
    read_record,
    require_same_settings,
)
from bonsma_hpc.runs.run_data import load_run_data
from bonsma_hpc.runs.study_record import read_study, require_same_arms
from bonsma_hpc.settings.loading import Choices, overlay, resolve
from bonsma_hpc.settings.schema import Precision, Settings
from bonsma_hpc.settings.study import Study
from bonsma_hpc.trials.search_spec import SearchSpec

log = Log(__name__)


@dataclass(frozen=True)
class Request:
    run: Path
    data: Path
    choices: Choices
    """In a study, those that its arms share."""
    test_data: Path | None = None
    study: Study | None = None
    plugins: Plugins = field(default_factory=dict)
    options: JobOptions = field(default_factory=lambda: job_options({}))
    origin: OriginFacts | None = None


@dataclass(frozen=True)
class Job:
    """A request that has passed its checks."""

    request: Request
    layout: Layout
    stored: RunRecord | None
    settings: Settings
    data: SplitData
    facts: DataFacts
    first_lines: list[str]
    """What was logged before there was a run folder to keep it in."""

    def searches(self, precision: Precision = "float32") -> list[SearchSpec]:
        facts, study, plugins = self.facts, self.request.study, self.request.plugins
        origin = self.request.origin.for_classes(facts.classes) if self.request.origin else None
        return [
            SearchSpec(replace(recipes, origin=origin), len(facts.classes), arm, plugins)
            for arm, settings in (study.searches() if study else [(None, self.settings)])
            for recipes in [facts.recipes(settings, precision)]
        ]

    def pool_setup(self, run_folder: Path | None) -> PoolSetup:
        options, training = self.request.options, self.settings.training
        return PoolSetup(
            self.data,
            run_folder,
            training.threads,
            options["checkpoint_steps"],
            float(options["hang_time"]),
            options["compile_from"],
            emulates_bfloat16=training.precision == "bfloat16",
        )

    def precision(self, scheduler: Scheduler, tick: Tick) -> Precision:
        """The scheduler's trainers must have started."""
        chosen = self.stored.precision if self.stored else self.settings.training.precision
        return faster_precision(scheduler, self.searches()[0], tick) if chosen == "auto" else chosen


def check_request(request: Request, tick: Tick = lambda: None) -> Job:
    lines: list[str] = []
    with also_logging_to(lines):
        return _checked(request, tick, lines)


def _checked(request: Request, tick: Tick, lines: list[str]) -> Job:
    layout = Layout(request.run.absolute())
    stored = read_record(layout)
    # A study's file says everything, so that its arms and what they share cannot drift apart.
    earlier = stored.settings if stored and not request.study else None
    settings = resolve(request.choices, earlier, presets_of(stored))
    if stored:
        _require_same_job(request, settings, layout, stored)
    given = settings.network
    length = given.frame_length if request.origin and isinstance(given, Network) else None
    known = stored.data if stored else None
    dataset, split, facts = load_run_data(
        request.data, request.test_data, settings, layout, known, tick, length
    )
    data = SplitData(dataset, split)
    if request.origin and not stored:
        settings = resolve(overlay(gentler_settings(request.origin, facts), request.choices))
        request = replace(request, origin=checked_origin(request.origin, length, data, facts))
    job = Job(request, layout, stored, settings, data, facts, lines)
    # A migrated search met its limits in the space that it had, and may need no other.
    is_migrated = stored and stored.migrated_from
    for spec in job.searches():
        try:
            if not (spec.given_trials or is_migrated):
                _require_a_full_trial(spec, tick)
        except BadInput as error:
            raise BadInput(f"In the arm {spec.arm!r}: {error}" if spec.arm else error) from error
    log.info(
        "%s: %d classes, frames of %d samples; %d for training, %d for validation, %d for the test",
        *(request.data, len(facts.classes), facts.frame_length, *facts.split_frames),
    )
    if recordings := facts.test_recordings:
        counts = (
            f"{name} {count:,}" for name, count in zip(facts.classes, recordings, strict=True)
        )
        log.info("The recordings that each class is tested on: %s", ", ".join(counts))
    if facts.has_unequal_classes:
        log.info("The classes are unequal, and will count equally in training and in every score")
    return job


def _require_a_full_trial(spec: SearchSpec, tick: Tick) -> None:
    """Finds a size cap that no network can meet, and a budget that trains none."""
    if {known.role for known in spec.known_networks} == {"excluded"}:
        if objection := spec.settings.search.target_objection(spec.known_networks[0].network):
            raise BadInput(f"No network of --start-from is allowed. The first {objection}.")
        raise BadInput(
            "Every network of --start-from is over a size cap, or outside what [space] allows."
        )
    batches = rehearse(spec.changed(spec.settings.seed, screening=1), tick)
    # A plug-in's mistakes may show only after its first scores.
    first = list(islice(batches, 3 if spec.plugins else 0))
    if not any(trial.stage == "full" for batch in chain(first, batches) for trial in batch):
        raise BadInput(
            "search.max_work is spent before the first full training. Raise it: without it, "
            "--dry-run gives the work of a whole search."
            if spec.settings.search.max_work
            else "The algorithm ends without asking for a full training."
        )


def _require_same_job(
    request: Request, settings: Settings, layout: Layout, stored: RunRecord
) -> None:
    study = read_study(layout)
    made_by = _command(study, stored.settings.network)
    if made_by != _command(request.study, request.choices.get("network") or request.origin):
        raise BadInput(
            f"{request.run} was made by `bonsma {made_by}`. Resume it so, or give a new folder."
        )
    require_same_settings(stored.settings, settings)
    if study and request.study:
        require_same_arms(study, request.study)


def _command(study: Study | None, network: object) -> str:
    return "compare" if study else "train" if network else "search"
