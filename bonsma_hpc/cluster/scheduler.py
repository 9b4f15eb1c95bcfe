"""Hands trials to trainers, and sees each one through whatever faults it meets."""

from collections.abc import Callable

from bonsma_hpc.cluster.faults import (
    ATTEMPTS,
    FailedAttempt,
    Task,
    TrainerState,
    cannot_start,
    cannot_train,
)
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.cluster.watchdog import Watchdog
from bonsma_hpc.errors import OUT_OF_SPACE_REMEDY, CommandError, Stopped
from bonsma_hpc.logs import Log
from bonsma_hpc.trials.messages import (
    Done,
    Fault,
    Pause,
    Paused,
    Progress,
    Ready,
    Report,
    Restart,
    Train,
)
from bonsma_hpc.trials.trial import Result, Trial

_PAUSE_SECONDS = 8.0

log = Log(__name__)


class Scheduler:
    def __init__(
        self,
        pool: Pool,
        on_result: Callable[[Trial, Result, Slot], None],
        on_fault: Callable[[Trial | None, Fault, Slot], None],
        on_checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self._pool = pool
        self._on_result, self._on_fault, self._on_checkpoint = on_result, on_fault, on_checkpoint
        self._trainers = {slot: TrainerState(slot) for slot in pool.slots}
        self._waiting: list[Task] = []
        self._pausing = False

    @property
    def workers(self) -> int:
        return len(self._trainers)

    @property
    def tasks(self) -> list[Task]:
        return [trainer.task for trainer in self._trainers.values() if trainer.task] + self._waiting

    @property
    def steps_taken(self) -> dict[str, int]:
        return {t.task.trial.key: t.task.step for t in self._trainers.values() if t.task}

    def start_trainers(self, setup: PoolSetup, tick: Tick) -> dict[Slot, Ready]:
        self._pool.start(setup, tick)
        while any(trainer.starting for trainer in self._trainers.values()):
            tick()
            self.advance()
        return {slot: trainer.ready for slot, trainer in self._trainers.items() if trainer.ready}

    def submit(self, trials: list[Trial], seconds: Callable[[Trial], float], wave: int = 0) -> None:
        """Within a wave the longest go first, so that it does not end with one worker busy."""
        batch = sorted(trials, key=seconds, reverse=True)
        rank = wave, -seconds(batch[0]) if batch else 0.0
        self._waiting += (Task(trial, rank) for trial in batch)
        self._waiting.sort(key=lambda task: task.rank)

    def advance(self) -> None:
        self._dispatch()
        for slot, report in self._pool.receive():
            if slot in self._trainers:
                self._take(self._trainers[slot], report)

    def pause(self) -> None:
        """Have the trainings in flight save checkpoints, and drop every task."""
        self._pausing = True
        self._waiting.clear()
        for trainer in self._trainers.values():
            if trainer.task:
                self._pool.send(trainer.slot, Pause())
        watchdog = Watchdog()
        while self.tasks and not watchdog.exceeds(_PAUSE_SECONDS):
            self.advance()
        self._pausing = False

    def _dispatch(self) -> None:
        reserved = {t.slot.device for t in self._trainers.values() if t.task and t.task.alone}
        for task in list(self._waiting):
            free = [t for t in self._trainers.values() if not (t.task or t.slot.device in reserved)]
            if not free:
                return
            untried = any(not task.failed_in(trainer) for trainer in self._trainers.values())
            suitable = (t for t in free if not (untried and task.failed_in(t)))
            # One that must be alone waits for the trainer that is being restarted for it.
            usable = [t for t in suitable if not t.starting or (task.alone and t.uncapped)]
            trainer = max(
                usable, key=lambda t: (t.uncapped, t.slot.host not in task.hosts), default=None
            )
            if trainer and task.alone:
                reserved.add(trainer.slot.device)
                trainer = trainer if self._clear_device(trainer) else None
            if trainer:
                self._waiting.remove(task)
                trainer.task, trainer.holds_memory = task, True
                self._pool.send(trainer.slot, Train(trial=task.trial))

    def _neighbours(self, trainer: TrainerState) -> list[TrainerState]:
        return [
            t
            for t in self._trainers.values()
            if t is not trainer and t.slot.device == trainer.slot.device
        ]

    def _clear_device(self, trainer: TrainerState) -> bool:
        """Whether it has its device to itself. Idle neighbours are restarted to free the memory."""
        others = self._neighbours(trainer)
        for other in others:
            if other.holds_memory and not other.task:
                self._restart(other)
        if any(other.task for other in others):
            return False
        if trainer.slot.memory_share < 1 and not trainer.uncapped:
            self._restart(trainer, whole_device=True)
        return not trainer.starting

    def _take(self, trainer: TrainerState, report: Report) -> None:
        task = trainer.task
        match report:
            case Ready():
                trainer.ready, trainer.starting, trainer.failed_starts = report, False, 0
            case Progress() if task:
                task.step = report.step
                if report.saved:
                    task.failures.clear()
                    self._on_checkpoint()
            case Paused():
                trainer.task = None
            case Done() if task:
                trainer.task, trainer.strikes = None, 0
                trainer.successes += 1
                self._on_result(task.trial, report.result, trainer.slot)
                if report.worn or trainer.uncapped:
                    self._restart(trainer)
                self._blame(task, innocent=trainer)
            case Fault() if self._pausing and report.cause != "lost":
                trainer.task = None  # Slurm's signal has reached the trainers too.
                self._restart(trainer)
            case Fault():
                self._recover(trainer, report)

    def _recover(self, trainer: TrainerState, fault: Fault) -> None:
        task, trainer.task = trainer.task, None
        if fault.cause == "storage":
            raise CommandError(f"The disk is full: {fault.detail}. {OUT_OF_SPACE_REMEDY}")
        self._on_fault(task.trial if task else None, fault, trainer.slot)
        trainer.failed_starts += trainer.starting
        if fault.cause == "lost" or trainer.failed_starts >= ATTEMPTS:
            if trainer.slot.on_gpu and not trainer.ready and fault.cause != "lost":
                raise CommandError(cannot_start(trainer.slot, fault))
            self._retire(trainer, fault)
        else:
            self._restart(trainer)
        if task and not self._pausing:
            if fault.cause != "lost":
                shared = self._neighbours(trainer) and not task.alone
                was_fair = not (fault.cause == "memory" and shared)
                task.failures.append(FailedAttempt(trainer, fault, trainer.successes, was_fair))
                task.alone |= fault.cause == "memory" or len(task.failures) >= ATTEMPTS - 1
            if task.is_hopeless(self._trainers.values()):
                raise CommandError(cannot_train(task.trial, trainer.slot, fault))
            self._waiting.insert(0, task)

    def _blame(self, finished: Task, innocent: TrainerState) -> None:
        fair = {failure.trainer: failure.fault for failure in finished.failures if failure.was_fair}
        for trainer, fault in fair.items():
            if trainer is not innocent and trainer.slot in self._trainers:
                trainer.strikes += 1
                if trainer.strikes >= ATTEMPTS:
                    if trainer.task and not self._pausing:
                        self._waiting.insert(0, trainer.task)
                    self._restart(trainer)
                    self._retire(trainer, fault)

    def _restart(self, trainer: TrainerState, whole_device: bool = False) -> None:
        trainer.starting, trainer.holds_memory, trainer.uncapped = True, False, whole_device
        self._pool.send(trainer.slot, Restart(whole_device=whole_device))

    def _retire(self, trainer: TrainerState, fault: Fault) -> None:
        del self._trainers[trainer.slot]
        log.warning("Giving up on %s; its work goes to the others", trainer.slot)
        if self._trainers:
            return
        if fault.cause == "lost":
            raise Stopped("Every worker was lost. The same command goes on from here.")
        raise CommandError(cannot_start(trainer.slot, fault))
