"""Carries over the searches of formats 1 and 2 whose space or algorithm has changed since.

Their journals do not say how far a search had come, or which arm asked for a trial. So the
first job on such a folder works it out, before it overwrites the files that tell.
"""

from collections import Counter

from bonsma_hpc.runs.events import CarriedOver, SearchEnded
from bonsma_hpc.runs.history import ENDED_EARLIER
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.study_record import read_outcome, read_study
from bonsma_hpc.runs.writer import RunWriter


def carry_over_early_searches(writer: RunWriter) -> None:
    """The folder must be as such a format left it. Does nothing a second time."""
    run, study = StoredRun(writer.layout.root), read_study(writer.layout)
    record = run.record
    assert record
    everything = study.searches() if study else [(None, record.settings)]
    searches = {(arm, s.seed): s for arm, s in everything if s.network is None}
    recipes = {name: record.data.recipes(s, record.precision) for name, s in searches.items()}
    users = Counter(recipe for each in recipes.values() for recipe in {each.search, each.short})
    ids_by_key: dict[object, dict[str, str]] = {recipe: {} for recipe in users}
    for trial in run.trials:
        ids_by_key.get(trial.recipe, {})[trial.key] = trial.id
    finalists = {(trial.recipe.seed, trial.id) for trial in run.trials if trial.recipe.final}

    for (arm, seed), settings in searches.items():
        events = writer.events_of(arm, seed)
        is_screened = settings.algorithm == "bonsma" and settings.search.is_screened
        has_changed = is_screened or settings.space.kind == "radio"
        if not has_changed or any(isinstance(e, CarriedOver) for e in events):
            continue
        full, short = recipes[arm, seed].search, recipes[arm, seed].short
        if not study:
            outcome = _outcome_so_far(run, settings.search.generations)
        elif found := read_outcome(run.layout, settings):
            outcome = found
        else:
            is_finishing = run.status.phase == "final" or any(
                (seed, id_) in finalists for id_ in ids_by_key[full].values()
            )
            outcome = Outcome(reason=ENDED_EARLIER if is_finishing and users[full] == 1 else None)
        # No arm may be credited with another's finds.
        named = {m.id for m in outcome.front} | {
            m.id for generation in outcome.milestones for m in generation.population
        }
        caps = [event.limits[0] for event in events if isinstance(event, SearchEnded)]
        carried = CarriedOver(
            arm=arm,
            seed=seed,
            generations=settings.search.generations,
            final=settings.final,
            gpu_hours=caps[-1] if caps else None,
            outcome=outcome,
            keys=[*ids_by_key[full], *ids_by_key[short]],
            own=[key for key, id_ in ids_by_key[full].items() if users[full] == 1 or id_ in named],
        )
        writer.record(carried)


def _outcome_so_far(run: StoredRun, limit: int) -> Outcome:
    """Of a lone search. Its status may be lost, or a little out of date."""
    outcome = Outcome(milestones=[each for each in run.generations if each.generation <= limit])
    status = run.status
    if status.phase == "final" and status.generations == limit:
        outcome.reason = status.reason if status.state == "finished" else ENDED_EARLIER
        outcome.front = status.front
    elif run.layout.generation(limit).exists() or (
        status.phase == "starting" and run.trials and run.trials[-1].recipe.final
    ):
        outcome.reason = ENDED_EARLIER
    return outcome
