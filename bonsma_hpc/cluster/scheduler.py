"""Hands trials to trainers, and sees each one through whatever faults it meets."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable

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
from bonsma_hpc.networks.layers import Gru, Lstm
from bonsma_hpc.trials.messages import (
    Dismiss,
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
        self._trainers = {slot: TrainerState(slot, slot.memory_share) for slot in pool.slots}
        self._waiting: list[Task] = []
        self._pausing = False
        self._compile_from: int | None = None
        self._failed_compiles = 0

    @property
    def workers(self) -> int:
        return len(self._trainers)

    @property
    def tasks(self) -> list[Task]:
        return [trainer.task for trainer in self._trainers.values() if trainer.task] + self._waiting

    @property
    def steps_taken(self) -> dict[str, int]:
        return {t.task.trial.key: t.task.step for t in self._trainers.values() if t.task}

    @property
    def ready(self) -> dict[Slot, Ready]:
        return {slot: trainer.ready for slot, trainer in self._trainers.items() if trainer.ready}

    def start_trainers(self, setup: PoolSetup, tick: Tick) -> dict[Slot, Ready]:
        self._compile_from = setup.compile_from
        self._pool.start(setup, tick)
        while any(trainer.starting for trainer in self._trainers.values()):
            tick()
            self.advance()
        return self.ready

    def submit(self, trials: list[Trial], seconds: Callable[[Trial], float], wave: int = 0) -> None:
        """Within a wave the longest go first, so that it does not end with one worker busy.

        A trial that is waiting already may so move up; none is trained twice.
        """
        running = self.steps_taken
        batch = sorted((t for t in trials if t.key not in running), key=seconds, reverse=True)
        rank = wave, -seconds(batch[0]) if batch else 0.0
        waiting = {task.trial.key: task for task in self._waiting}
        for trial in batch:
            new = Task(trial, rank, self._on_result, self.would_compile(trial))
            task = waiting[trial.key] = waiting.pop(trial.key, new)
            task.rank = min(task.rank, rank)
        self._waiting = sorted(waiting.values(), key=lambda task: task.rank)

    def withdraw(self, keys: Container[str]) -> None:
        """Drop those of these trials that no trainer has begun."""
        self._waiting = [task for task in self._waiting if task.trial.key not in keys]

    def would_compile(self, trial: Trial) -> bool:
        """Not a recurrent layer: on a GPU Keras takes cuDNN's, which XLA cannot compile."""
        is_recurrent = any(isinstance(node.layer, Gru | Lstm) for node in trial.network.nodes)
        return trial.recipe.steps >= (self._compile_from or math.inf) and not is_recurrent

    def time(
        self, trials: Iterable[tuple[Trial, bool]], tick: Tick, may_fail: bool = False
    ) -> list[tuple[Trial, Result]]:
        """Train these now, each compiled or not, and keep nothing but how long they took."""
        timed: list[tuple[Trial, Result]] = []

        def note(trial: Trial, result: Result, slot: Slot) -> None:
            timed.append((trial, result))

        self._waiting += (
            Task(trial, (0, 0.0), note, compiled, only_timed=True, may_fail=may_fail)
            for trial, compiled in trials
        )
        while self.tasks:
            tick()
            self.advance()
        return timed

    def advance(self) -> None:
        self._dispatch()
        for slot, report in self._pool.receive():
            if slot in self._trainers:
                self._take(self._trainers[slot], report)

    def keep_busy(self) -> None:
        """For a master that is at other work, and will not call again soon."""
        if self._waiting:
            self.advance()
            self._dispatch()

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
        for idle in (t for t in self._trainers.values() if not (t.task or t.starting)):
            if idle.memory_share < self._due_share(idle):
                self._restart(idle)
        reserved = {t.slot.device for t in self._trainers.values() if t.task and t.task.alone}
        for task in list(self._waiting):
            free = [t for t in self._trainers.values() if not (t.task or t.slot.device in reserved)]
            if not free:
                return
            untried = any(not task.failed_in(trainer) for trainer in self._trainers.values())
            suitable = (t for t in free if not (untried and task.failed_in(t)))
            # One that must be alone waits for the trainer that is being restarted for it.
            usable = [t for t in suitable if not t.starting or (task.alone and t.uncapped)]
            load = Counter(t.slot.device for t in self._trainers.values() if t.task and t.slot.gpu)
            trainer = max(
                usable,
                key=lambda t: (t.uncapped, t.slot.host not in task.hosts, -load[t.slot.device]),
                default=None,
            )
            if trainer and task.alone:
                reserved.add(trainer.slot.device)
                trainer = trainer if self._clear_device(trainer) else None
            if trainer:
                self._waiting.remove(task)
                trainer.task, trainer.holds_memory = task, True
                # On a CPU, XLA would change the last bits of a result.
                task.compiled &= trainer.slot.on_gpu and self._failed_compiles < ATTEMPTS
                order = Train(trial=task.trial, compiled=task.compiled, only_timed=task.only_timed)
                self._pool.send(trainer.slot, order)

    def _due_share(self, trainer: TrainerState) -> float:
        return 1 / (1 + len(self._neighbours(trainer))) if trainer.slot.on_gpu else 1.0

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
        if trainer.memory_share < 1:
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
            case Done() if task and task.compiled and report.result.diverged:
                # Only the plain kernels' word counts against a network.
                trainer.task, task.compiled = None, False
                if report.worn or trainer.uncapped:
                    self._restart(trainer)
                if not task.may_fail:
                    self._requeue(task)
            case Done() if task:
                if task.compiled:
                    self._failed_compiles = 0
                trainer.task, trainer.strikes = None, 0
                trainer.successes += 1
                task.on_result(task.trial, report.result, trainer.slot)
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
        is_shared = bool(self._neighbours(trainer))
        could_crowd = fault.cause == "memory" or (trainer.starting and fault.cause != "lost")
        has_made_room = could_crowd and self._make_room(trainer, bool(task and task.alone))
        if trainer.slot in self._trainers:
            trainer.failed_starts += trainer.starting and not (trainer.slot.on_gpu and is_shared)
            self._replace(trainer, fault)
        if not task or fault.cause == "lost":
            self._requeue(task)
        elif task.may_fail and fault.cause != "memory":
            return
        elif task.compiled and not task.may_fail:
            self._stop_compiling(task)
        else:
            was_fair = not (fault.cause == "memory" and is_shared and not task.alone)
            if not has_made_room:
                task.failures.append(FailedAttempt(trainer, fault, trainer.successes, was_fair))
            task.alone |= fault.cause == "memory" or len(task.failures) >= ATTEMPTS - 1
            if not task.is_hopeless(self._trainers.values()):
                self._requeue(task)
            elif not task.may_fail:
                raise CommandError(cannot_train(task.trial, trainer.slot, fault))

    def _requeue(self, task: Task | None) -> None:
        if task and not self._pausing:
            self._waiting.insert(0, task)

    def _replace(self, trainer: TrainerState, fault: Fault) -> None:
        if fault.cause != "lost" and trainer.failed_starts < ATTEMPTS:
            self._restart(trainer)
        elif trainer.slot.on_gpu and not trainer.ready and fault.cause != "lost":
            raise CommandError(cannot_start(trainer.slot, fault))
        else:
            self._retire(trainer, fault)

    def _stop_compiling(self, task: Task) -> None:
        task.compiled = False
        self._failed_compiles += 1
        log.warning("%s is trained again without compiling", task.trial.network.id)
        if self._failed_compiles == ATTEMPTS:
            log.warning("Compiling keeps failing, and the job goes on without it")
        self._requeue(task)

    def _make_room(self, failed: TrainerState, was_alone: bool) -> bool:
        """Halve the trainers on its GPU, or if it had that to itself, on each GPU of its node."""
        if not failed.slot.on_gpu or failed.memory_share < self._due_share(failed):
            return False  # Room has been made since it started.
        was_alone |= not (failed.starting or self._neighbours(failed))
        before, near = self.workers, [s for s in self._trainers if s.host == failed.slot.host]
        for device in {slot.device for slot in near} if was_alone else {failed.slot.device}:
            company = [self._trainers[slot] for slot in near if slot.device == device]
            # Those with the least to lose go.
            company.sort(key=lambda t: (t is not failed, t.task.step if t.task else -t.starting))
            for trainer in company[: len(company) // 2]:
                self._requeue(trainer.task)
                self._pool.send(trainer.slot, Dismiss())
                del self._trainers[trainer.slot]
            if len(company) > 1:
                left = len(company) - len(company) // 2
                log.warning("Trainers on GPU %s of %s from now on: %d", *device[::-1], left)
        return self.workers < before

    def _blame(self, finished: Task, innocent: TrainerState) -> None:
        fair = {failure.trainer: failure.fault for failure in finished.failures if failure.was_fair}
        for trainer, fault in fair.items():
            if trainer is not innocent and trainer.slot in self._trainers:
                trainer.strikes += 1
                if trainer.strikes >= ATTEMPTS:
                    self._requeue(trainer.task)
                    self._pool.send(trainer.slot, Dismiss())
                    self._retire(trainer, fault)

    def _restart(self, trainer: TrainerState, whole_device: bool = False) -> None:
        trainer.starting, trainer.holds_memory, trainer.uncapped = True, False, whole_device
        trainer.memory_share = 1.0 if whole_device else self._due_share(trainer)
        self._pool.send(trainer.slot, Restart(memory_share=trainer.memory_share))

    def _retire(self, trainer: TrainerState, fault: Fault) -> None:
        del self._trainers[trainer.slot]
        log.warning("Giving up on %s; its work goes to the others", trainer.slot)
        if self._trainers:
            return
        if fault.cause == "lost":
            raise Stopped("Every worker was lost. The same command goes on from here.")
        raise CommandError(cannot_start(trainer.slot, fault))
