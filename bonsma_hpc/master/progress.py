"""The status of a job's searches: of one alone, or of a study's together."""

from collections.abc import Sequence
from operator import attrgetter

from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.master.search_run import SearchRun
from bonsma_hpc.runs.status import Divergence, Status, Training
from bonsma_hpc.runs.writer import RunWriter


def status_of(searches: Sequence[SearchRun], writer: RunWriter, scheduler: Scheduler) -> Status:
    results = writer.results
    trials = {key: trial for search in searches for key, trial in search.trials.items()}
    done = {key: results[key] for key in trials if key in results}
    running = [search for search in searches if not search.is_finished]
    status = Status(
        phase="search" if any(search.phase == "search" for search in running) else "final",
        trainings=len(trials),
        trainings_done=len(done),
        diverged=[
            Divergence(id=trials[key].network.id, reason=result.diverged)
            for key, result in done.items()
            if result.diverged
        ],
    )
    first, steps_taken = searches[0], _steps_taken(writer, scheduler)
    finals = {key: trial.recipe.steps for key, trial in trials.items() if trial.recipe.final}
    if status.phase == "final" and finals:
        status.final_steps = sum(finals.values())
        status.final_steps_done = sum(
            steps if key in done else steps_taken.get(key, 0) for key, steps in finals.items()
        )
    estimates = [search.seconds_left(steps_taken) for search in running]
    if None not in estimates:  # A study's searches each reckon with one worker.
        sharing = max(1, scheduler.workers) if first.spec.arm else 1
        status.seconds_left = sum(filter(None, estimates)) / sharing
    if first.spec.arm:
        status.searches, status.searches_done = len(searches), len(searches) - len(running)
        # In the order of the study, since the order of finishing depends on the workers.
        members = (m for search in searches if search.is_finished for m in search.outcome.front)
        best = {m.id: m for m in sorted(members, key=attrgetter("validation_accuracy"))}
        status.front = sorted(best.values(), key=attrgetter("parameters"))
        return status
    status.reason, status.front = first.outcome.reason, first.outcome.front
    if first.spec.settings.network is None:
        status.generations = first.spec.settings.search.generations
    for latest in first.outcome.milestones[-1:]:
        status.generation, status.population = latest.generation, latest.population
    return status


def under_way(writer: RunWriter, scheduler: Scheduler) -> list[Training]:
    running, steps_taken = scheduler.steps_taken, _steps_taken(writer, scheduler)
    trainings = (
        Training(
            id=trial.network.id,
            parameters=trial.network.parameters,
            stage=trial.stage,
            steps=trial.recipe.steps,
            steps_done=steps_taken[trial.key],
        )
        for trial in (task.trial for task in scheduler.tasks)
        if trial.key in running
    )
    return sorted(trainings, key=lambda training: (-training.steps, training.parameters))


def _steps_taken(writer: RunWriter, scheduler: Scheduler) -> dict[str, int]:
    """Until its trainer has reported, a resumed training is where its checkpoint was."""
    saved = writer.saved_steps
    return saved | {key: max(at, saved.get(key, 0)) for key, at in scheduler.steps_taken.items()}
