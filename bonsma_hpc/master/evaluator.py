"""Gets trainings done: from the journal if they are there, and otherwise by the workers."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.planning.cost_model import CostModel, makespan
from bonsma_hpc.runs.record import software_versions
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.settings.schema import Precision
from bonsma_hpc.trials.messages import Fault, Ready
from bonsma_hpc.trials.trial import Result, Trial

# With fewer in a wave, the slowest search of the last one leaves many workers idle.
_JOBS_PER_WORKER = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    trainings: Sequence[Trial]
    go_on: Callable[[], bool] = lambda: True
    """Once it is false, all trainings are halted."""


Results = list[Result] | None
"""In the order asked, or None after a halt."""
Job = Generator[Batch, Results, None]


class Evaluator:
    def __init__(self, pool: Pool, setup: PoolSetup, ledger: RunWriter) -> None:
        self.costs = CostModel()
        self.scheduler = Scheduler(pool, self)
        self._pool = pool
        self._setup = setup
        self._ledger = ledger
        self._script = SlurmScript()
        self._ready: dict[Slot, Ready] = {}

    def open(self, tick: Tick) -> list[Ready]:
        """Start the trainers, the first time that they are needed."""
        if not self._ready:
            self._pool.start(self._setup, tick)
            self._ready = self.scheduler.wait_until_ready(tick)
            hardware = [
                {"worker": slot.worker, "host": slot.host, "gpu": slot.gpu}
                | ready.model_dump(exclude={"kind"})
                for slot, ready in self._ready.items()
            ]
            self._ledger.record("start", workers=hardware, software=software_versions())
            kinds = sorted({f"{r.hardware} with {r.backend}" for r in self._ready.values()})
            log.info("Trainers ready: %d, on %s", len(self._ready), ", ".join(kinds))
        return list(self._ready.values())

    def missing(self, trainings: Sequence[Trial]) -> list[Trial]:
        distinct = {training.key: training for training in trainings}
        return [training for key, training in distinct.items() if key not in self._ledger.results]

    def work(self, jobs: Sequence[Job], tick: Tick) -> None:
        """See the jobs through, all at once: each goes on as soon as its own batch is done."""
        # In waves, so that a stopped study has results. The last is whole, since none follows it.
        size = _JOBS_PER_WORKER * self.scheduler.workers
        waves = {job: -(at // size) for at, job in enumerate(reversed(jobs))}
        waiting: dict[Job, Batch] = {}
        for at, job in enumerate(jobs):
            if at:  # Replaying a large study takes minutes.
                tick()
            waiting |= self._resume({job: None})
        self._submit(waiting, waves, tick)
        while waiting:
            tick()
            known = len(self._ledger.results)
            if all(batch.go_on() for batch in waiting.values()):
                self.scheduler.advance()
                ended = waiting if len(self._ledger.results) > known else {}
                answers: dict[Job, Results] = {
                    job: results for job in ended if (results := self._results(waiting[job]))
                }
            else:
                self.scheduler.pause()
                answers = dict.fromkeys(waiting)
            following = self._resume(answers)
            waiting = {job: b for job, b in waiting.items() if job not in answers} | following
            self._submit(following, waves, tick)

    def _resume(self, answers: dict[Job, Results]) -> dict[Job, Batch]:
        """Each job's next batch that the journal cannot answer. Jobs that end are left out."""
        batches = {}
        for job, answer in answers.items():
            with suppress(StopIteration):
                while (answer := self._recall(batch := job.send(answer))) is not None:
                    self._script.beat()  # A tick would count a mere replay as work.
                batches[job] = batch
        return batches

    def _recall(self, batch: Batch) -> Results:
        for training in batch.trainings:
            if result := self._ledger.results.get(training.key):
                self.costs.observe(training, result)
        return self._results(batch)

    def _results(self, batch: Batch) -> Results:
        results = self._ledger.results
        if all(training.key in results for training in batch.trainings):
            return [results[training.key] for training in batch.trainings]
        return None

    def _submit(self, batches: dict[Job, Batch], waves: dict[Job, int], tick: Tick) -> None:
        for job, batch in batches.items():
            missing = self.missing(batch.trainings)
            self.open(tick)
            self._check_precision(missing[0].recipe.precision)
            in_hand = {task.trial.key for task in self.scheduler.tasks}
            new = [training for training in missing if training.key not in in_hand]
            self.scheduler.submit(new, self.costs.seconds, waves[job])

    def _check_precision(self, precision: Precision) -> None:
        if precision == "bfloat16" and not all(t.bfloat16 for t in self._ready.values()):
            log.warning(
                "This run trains in bfloat16, which some of these workers can only emulate, "
                "slowly. Resume it on the kind of hardware that it began on."
            )

    def seconds_for(self, trainings: Sequence[Trial], workers: int) -> float:
        return makespan(map(self.costs.seconds, trainings), workers)

    def seconds_left(self, trainings: Sequence[Trial], workers: int) -> float:
        steps = self.scheduler.steps_taken
        left = (self.costs.seconds(t, steps.get(t.key, 0)) for t in self.missing(trainings))
        return makespan(left, workers)

    def on_result(self, training: Trial, result: Result, slot: Slot) -> None:
        self._ledger.record_result(training, result, host=slot.host, worker=slot.worker)
        self.costs.observe(training, result)
        self._script.note_progress()
        log.info(
            "%s %s (%s parameters) for %s steps: %s, %s",
            "Final training of" if training.recipe.final else "Trained",
            training.network.id,
            f"{training.network.parameters:,}",
            f"{training.recipe.steps:,}",
            f"diverged, {result.diverged}"
            if result.diverged
            else f"{result.validation_accuracy:.1%} on validation",
            slot,
        )

    def on_fault(self, training: Trial | None, fault: Fault, slot: Slot) -> None:
        during = f" while training {training.network.id}" if training else ""
        summary = f"{slot} failed{during}: {fault.detail}"
        log.warning("%s", summary)
        self._ledger.record(
            "fault",
            key=training.key if training else None,
            cause=fault.cause,
            summary=summary,
            host=slot.host,
            worker=slot.worker,
        )

    def on_checkpoint(self) -> None:
        self._script.note_progress()
