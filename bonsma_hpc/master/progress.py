"""The status of a job's searches: of one alone, or of a study's together."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.master.search_run import SearchRun
from bonsma_hpc.runs.status import Divergence, Status
from bonsma_hpc.trials.trial import Result


def status_of(
    searches: Sequence[SearchRun], results: Mapping[str, Result], scheduler: Scheduler
) -> Status:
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
    first, steps_taken = searches[0], scheduler.steps_taken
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
