"""What a search keeps when it can no longer be replayed, because its space has changed.

The first job on a folder of format 1 journals this for each search in the `radio` space, before it
overwrites the files that tell how far they came.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter, ValidationError

from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.journal import Entry, read_entries
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import Finalist, GenerationRecord, Outcome
from bonsma_hpc.runs.record import RunRecord
from bonsma_hpc.runs.status import read_status
from bonsma_hpc.runs.study_record import read_outcome, read_study
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.settings.schema import FinalSettings, Settings
from bonsma_hpc.trials.trial import Recipe, Trial

SearchName = tuple[str | None, int]
"""Its arm, if it is part of a study, and its seed."""

_ENTRY_TYPE = "inheritance"
_ENDED = "it had ended under an earlier release"


class _Stored(BaseModel):
    arm: str | None
    seed: int
    generations: int
    final: FinalSettings
    gpu_hours: float | None
    """The cap under which its final trainings were chosen."""
    outcome: Outcome
    """Without a reason if the search had not ended."""
    keys: list[str]
    """The search trainings with its recipes, which other arms may have asked for."""
    own: list[str]
    """The keys of the full trainings that are known to be its own."""


@dataclass(frozen=True)
class Inheritance:
    stored: _Stored
    trainings: dict[str, Trial]

    @property
    def competitors(self) -> list[Trial]:
        """For the front. Those that were on it come first, and so win their ties again."""
        own = (self.trainings[key] for key in self.stored.own if key in self.trainings)
        front = {member.id for member in self.stored.outcome.front}
        return sorted(own, key=lambda training: training.network.id not in front)

    def chosen(self, final: FinalSettings) -> list[Trial]:
        """Of an ended search: the front that it had, unless finalists are now chosen otherwise."""
        before, front = self.stored.final, {member.id for member in self.stored.outcome.front}
        alike = all(
            getattr(final, n) == getattr(before, n) for n in ("networks", "wanted_parameters")
        )
        return [t for t in self.competitors if alike and t.network.id in front] or self.competitors

    def has_ended(self, settings: Settings) -> bool:
        """A higher limit reopens only a search that the limit had ended."""
        limit, outcome = self.stored.generations, self.stored.outcome
        reached = outcome.milestones[-1].generation if outcome.milestones else limit
        return bool(outcome.reason) and (settings.search.generations <= limit or reached < limit)


def record_inheritances(ledger: RunWriter, record: RunRecord) -> None:
    """`record` and the folder must be as format 1 left them. Does nothing a second time."""
    layout, study = ledger.layout, read_study(ledger.layout)
    everything = study.searches() if study else [(None, record.settings)]
    searches = {(arm, s.seed): s for arm, s in everything if s.network is None}
    done = {(entry["arm"], entry["seed"]) for entry in ledger.of_type(_ENTRY_TYPE)}
    recipes = {name: record.data.recipes(s, record.precision) for name, s in searches.items()}
    users = Counter(recipe for each in recipes.values() for recipe in {each.search, each.short})
    results = [entry for entry in read_entries(layout.journal) if entry["type"] == "result"]
    ids_by_key: dict[Recipe, dict[str, str]] = defaultdict(dict)
    for entry in results:
        ids_by_key[Recipe.model_validate(entry["recipe"])][entry["key"]] = entry["id"]
    finalists = {(e["recipe"]["seed"], e["id"]) for e in results if e["recipe"]["final"]}
    study_is_finishing = read_status(layout.root).phase == "final"
    plans = ledger.of_type("plan")

    for (arm, seed), settings in searches.items():
        if settings.space.kind != "radio" or (arm, seed) in done:
            continue
        full, short = recipes[arm, seed].search, recipes[arm, seed].short
        if not study:
            outcome = _outcome_so_far(layout, settings, results)
        elif found := read_outcome(layout, settings):
            outcome = found
        else:
            is_finishing = study_is_finishing or any(
                (seed, id_) in finalists for id_ in ids_by_key[full].values()
            )
            outcome = Outcome(reason=_ENDED if is_finishing and users[full] == 1 else None)
        # The journal does not say which arm asked, and none may be credited with another's finds.
        named = {m.id for m in outcome.front} | {
            m.id for milestone in outcome.milestones for m in milestone.population
        }
        stored = _Stored(
            arm=arm,
            seed=seed,
            generations=settings.search.generations,
            final=settings.final,
            gpu_hours=plans[-1]["limits"][0] if plans else None,
            outcome=outcome,
            keys=[*ids_by_key[full], *ids_by_key[short]],
            own=[key for key, id_ in ids_by_key[full].items() if users[full] == 1 or id_ in named],
        )
        ledger.record(_ENTRY_TYPE, **stored.model_dump())


def read_inheritances(ledger: RunWriter) -> Mapping[SearchName, Inheritance]:
    searches = [_Stored.model_validate(entry) for entry in ledger.of_type(_ENTRY_TYPE)]
    keys, networks = {key for stored in searches for key in stored.keys}, TypeAdapter(Network)
    trainings = {
        e["key"]: Trial(networks.validate_python(e["network"]), Recipe(**e["recipe"]))
        for e in (read_entries(ledger.layout.journal) if keys else [])
        if e["type"] == "result" and e["key"] in keys
    }
    return {
        (s.arm, s.seed): Inheritance(s, {key: trainings[key] for key in s.keys if key in trainings})
        for s in searches
    }


def _outcome_so_far(layout: Layout, settings: Settings, results: list[Entry]) -> Outcome:
    """Of a lone search. Its status may be lost, or a little out of date."""
    outcome, status, limit = Outcome(), read_status(layout.root), settings.search.generations
    for number in range(limit + 1):
        with suppress(FileNotFoundError, ValidationError):
            text = layout.generation(number).read_bytes()
            outcome.milestones.append(GenerationRecord.model_validate_json(text))
    if status.phase == "final" and status.generations == limit:
        outcome.reason = status.reason if status.state == "finished" else _ENDED
        outcome.front = [Finalist(**dict(member)) for member in status.front]
    elif layout.generation(limit).exists() or (
        status.phase == "starting" and results and results[-1]["recipe"]["final"]
    ):
        outcome.reason = _ENDED
    return outcome
