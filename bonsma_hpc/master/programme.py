"""What a job does with its workers: one search, or all the searches of a study at once."""

import logging
from collections.abc import Mapping
from operator import attrgetter
from typing import Protocol

from bonsma_hpc.algorithms.protocol import Generation
from bonsma_hpc.cluster.pool import Tick
from bonsma_hpc.errors import CommandError
from bonsma_hpc.master.entrant import Entrant
from bonsma_hpc.master.evaluator import Evaluator
from bonsma_hpc.master.search_run import Campaign, Waiting
from bonsma_hpc.planning.gpu_budget import GpuBudget
from bonsma_hpc.runs.outcome import GenerationRecord, outcome_path
from bonsma_hpc.runs.status import Failure, FrontMember, Status
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.trials.trial import Trial

log = logging.getLogger(__name__)


class Programme(Protocol):
    def run(self, tick: Tick) -> None: ...

    def status(self) -> Status: ...


class Solo:
    def __init__(
        self, entrant: Entrant, workshop: Evaluator, ledger: RunWriter, allowance: GpuBudget
    ) -> None:
        self._workshop = workshop
        self._ledger = ledger
        workers = workshop.scheduler.workers
        self._campaign = Campaign(entrant, workshop, ledger, allowance, workers, self._record)

    def run(self, tick: Tick) -> None:
        self._workshop.work([self._campaign.run()], tick)
        outcome = self._campaign.outcome
        if outcome.reason:
            log.info("The search ended because %s", outcome.reason)
        self._ledger.drop_generations_from(
            outcome.milestones[-1].generation + 1 if outcome.milestones else 0
        )
        if outcome.failure:
            raise CommandError(outcome.failure)
        _save_networks(self._campaign, self._ledger)

    def status(self) -> Status:
        campaign = self._campaign
        status = _progress(campaign.asked, self._ledger)
        status.reason = campaign.outcome.reason
        status.phase = campaign.phase
        status.seconds_left = campaign.seconds_left()
        status.front = [FrontMember(**dict(member)) for member in campaign.outcome.front]
        if campaign.settings.network is None:
            status.generations = campaign.settings.search.generations
        for latest in campaign.outcome.milestones[-1:]:
            status.generation, status.population = latest.generation, latest.population
        return status

    def _record(self, generation: Generation, milestone: GenerationRecord) -> None:
        is_new = not self._ledger.layout.generation(generation.number).exists()
        self._ledger.record_generation(milestone, generation.heritage)
        if is_new:
            best = max(generation.population, key=lambda scored: scored.accuracy)
            log.info(
                "Generation %d is complete; its best has %.1f%% on validation with %s parameters",
                generation.number,
                100 * best.accuracy,
                f"{best.parameters:,}",
            )


class Comparison:
    def __init__(
        self, entrants: list[Entrant], workshop: Evaluator, ledger: RunWriter, allowance: GpuBudget
    ) -> None:
        self._workshop = workshop
        self._ledger = ledger
        # Cutting some searches short would be unfair, so the cap can only stop the whole job.
        uncapped = allowance.lifted()
        self._campaigns = [Campaign(e, workshop, ledger, uncapped, workers=1) for e in entrants]
        self._names = [f"{entrant.arm}, seed {entrant.settings.seed}" for entrant in entrants]
        self._finished: list[Campaign] = []

    def run(self, tick: Tick) -> None:
        self._workshop.work(list(map(self._run_and_record, self._campaigns, self._names)), tick)

    def status(self) -> Status:
        asked = {key: t for campaign in self._campaigns for key, t in campaign.asked.items()}
        status = _progress(asked, self._ledger)
        running = [campaign for campaign in self._campaigns if campaign not in self._finished]
        status.phase = "search" if any(c.phase == "search" for c in running) else "final"
        status.searches, status.searches_done = len(self._campaigns), len(self._finished)
        estimates = [campaign.seconds_left() for campaign in running]
        if None not in estimates:
            workers = max(1, self._workshop.scheduler.workers)
            status.seconds_left = sum(filter(None, estimates)) / workers
        # In the order of the study, since the order of finishing depends on the workers.
        fronts = (c.outcome.front for c in self._campaigns if c in self._finished)
        members = [FrontMember(**dict(member)) for front in fronts for member in front]
        best = {m.id: m for m in sorted(members, key=attrgetter("validation_accuracy"))}
        status.front = sorted(best.values(), key=attrgetter("parameters"))
        return status

    def _run_and_record(self, campaign: Campaign, name: str) -> Waiting[None]:
        yield from campaign.run()
        self._finished.append(campaign)
        _save_networks(campaign, self._ledger)
        is_new = not outcome_path(self._ledger.layout, campaign.settings).exists()
        self._ledger.record_outcome(campaign.settings, campaign.outcome)
        if campaign.outcome.failure:
            log.warning("%s has no result. %s", name, campaign.outcome.failure)
        elif is_new:
            log.info("Finished: %s", name)


def _progress(asked: Mapping[str, Trial], ledger: RunWriter) -> Status:
    done = {key: ledger.results[key] for key in asked if key in ledger.results}
    diverged = [
        Failure(id=asked[key].network.id, reason=result.diverged)
        for key, result in done.items()
        if result.diverged
    ]
    return Status(trainings=len(asked), trainings_done=len(done), diverged=diverged)


def _save_networks(campaign: Campaign, ledger: RunWriter) -> None:
    networks = {training.network.id: training.network for training in campaign.asked.values()}
    for member in campaign.outcome.front:
        ledger.record_network(networks[member.id])
