"""Gets each search's trials done: from the journal if they are there, and otherwise by the pool."""

from collections.abc import Sequence

from bonsma_hpc.algorithms.interruption import interrupted_by
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.logs import Log
from bonsma_hpc.master.search_run import SearchRun
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.runs.events import JobStarted, TrainerFacts, TrainerFailed
from bonsma_hpc.runs.record import software_versions
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.trials.messages import Fault, Ready
from bonsma_hpc.trials.trial import Result, Trial

# With fewer in a wave, the slowest search of the last one leaves many workers idle.
_SEARCHES_PER_WORKER = 2

log = Log(__name__)


class Evaluator:
    def __init__(
        self, pool: Pool, setup: PoolSetup, writer: RunWriter, tick: Tick, check_stop: Tick
    ) -> None:
        """`tick` also counts the job as one that has worked, which `check_stop` does not."""
        self.costs = CostModel()
        self._script = script = SlurmScript()
        self.scheduler = Scheduler(pool, self._on_result, self._on_fault, script.note_progress)
        self._setup, self._writer, self._tick = setup, writer, tick
        self._check_stop = check_stop
        self._ready: list[Ready] = []
        self._has_warned = False
        self._awaited: dict[SearchRun, set[str]] = {}
        self._ahead: dict[SearchRun, set[str]] = {}

    def start_trainers(self) -> list[Ready]:
        """Only the first time that they are needed."""
        if not self._ready:
            ready = self.scheduler.start_trainers(self._setup, self._tick)
            self._ready = list(ready.values())
            facts = [
                TrainerFacts(worker=slot.worker, host=slot.host, gpu=slot.gpu, **dict(trainer))
                for slot, trainer in ready.items()
            ]
            self._writer.record(JobStarted(workers=facts, software=software_versions()))
            kinds = sorted({f"{each.hardware} with {each.backend}" for each in facts})
            log.info("Trainers ready: %d, on %s", len(facts), ", ".join(kinds))
        return self._ready

    def run(self, searches: Sequence[SearchRun]) -> None:
        """All at once: each goes on as soon as its own batch is done."""
        # In waves, so that a stopped study has results. The last is whole, since none follows it.
        size = _SEARCHES_PER_WORKER * self.scheduler.workers
        waves = {search: -(at // size) for at, search in enumerate(reversed(searches))}
        for at, search in enumerate(searches):
            if at:  # Replaying a large study takes minutes.
                self._tick()
            self._advance(search, waves[search])
        while self._awaited:
            self._tick()
            if is_halted := any(search.is_over_budget() for search in self._awaited):
                self.scheduler.pause()
            elif all(self._awaited.values()):
                self.scheduler.advance()
            for search in [s for s, keys in self._awaited.items() if is_halted or not keys]:
                del self._awaited[search]
                self._advance(search, waves[search])
        self.scheduler.pause()  # A search may have ended before what it had asked for ahead.

    def _advance(self, search: SearchRun, wave: int) -> None:
        with interrupted_by(self._while_breeding):
            missing = self._next_unanswered(search)
        if missing:
            self._submit(missing, wave)
            self._awaited[search] = {trial.key for trial in missing}
        expected, self._ahead[search] = self._ahead.get(search, set()), set()
        for distance, batch in enumerate(search.ahead, 1):
            self._submit(self._writer.missing(batch), wave + distance)
            self._ahead[search] |= {trial.key for trial in batch}
        if dropped := expected.difference(*self._awaited.values(), *self._ahead.values()):
            self.scheduler.withdraw(dropped)

    def _while_breeding(self) -> None:
        self._check_stop()
        self.scheduler.keep_busy()

    def _next_unanswered(self, search: SearchRun) -> list[Trial]:
        """What the journal lacks of the first batch that it cannot answer, if there is one."""
        for batch in search.batches:
            for trial in batch:
                if result := self._writer.results.get(trial.key):
                    self.costs.observe(trial, result)
            if missing := self._writer.missing(batch):
                return missing
            self._script.beat()  # A tick would count a mere replay as work.
        return []

    def _submit(self, trials: list[Trial], wave: int) -> None:
        lacking = [trainer for trainer in self.start_trainers() if not trainer.bfloat16]
        is_bfloat16 = any(trial.recipe.precision == "bfloat16" for trial in trials)
        if is_bfloat16 and lacking and not self._has_warned:
            self._has_warned = True
            is_emulated = self._setup.emulates_bfloat16 and not lacking[0].on_gpu
            instead = "emulates it, slowly" if is_emulated else "trains in float32 instead"
            log.warning(
                "This run is in bfloat16. %s lacks it, and %s", lacking[0].hardware, instead
            )
        self.scheduler.submit(trials, self.costs.seconds, wave)

    def _on_result(self, trial: Trial, result: Result, slot: Slot) -> None:
        self._writer.record_result(trial, result, slot.host, slot.worker)
        for keys in self._awaited.values():
            keys.discard(trial.key)
        self.costs.observe(trial, result)
        self._script.note_progress()
        log.info(
            "%s %s (%s parameters) for %s steps: %s, %s",
            "Final training of" if trial.recipe.final else "Trained",
            trial.network.id,
            f"{trial.network.parameters:,}",
            f"{trial.recipe.steps:,}",
            f"diverged, {result.diverged}"
            if result.diverged
            else f"{result.validation_accuracy:.1%} on validation",
            slot,
        )

    def _on_fault(self, trial: Trial | None, fault: Fault, slot: Slot) -> None:
        key, during = (trial.key, f" while training {trial.network.id}") if trial else (None, "")
        summary = f"{slot} failed{during}: {fault.detail}"
        log.warning("%s", summary)
        self._writer.record(
            TrainerFailed(
                key=key, cause=fault.cause, summary=summary, host=slot.host, worker=slot.worker
            )
        )
