"""How the scheduler tells a broken worker from an impossible trial, and what it then advises."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.trials.messages import Fault, Ready
from bonsma_hpc.trials.trial import Result, Trial

ATTEMPTS = 3
_BY_CAUSE = {
    "memory": (
        "Ask for more memory (sbatch --mem) or a larger GPU, or use fewer workers, and run the "
        "command again. Failing that, start a new run with a lower training.batch_size or "
        "search.max_activations."
    ),
    "hang": "If a step can rightly take that long, raise --hang-time; then run the command again.",
}
_OTHERWISE = "See logs/trainer-*.log in the run folder, try other nodes, and run the command again."
# For the newest GPUs, TensorFlow has some kernels only as PTX 8.5, which the driver must compile.
# If it cannot, launching such a kernel finds an invalid handle.
_OLD_DRIVER, _FIRST_DRIVER = re.compile("PTX|unsupported toolchain|INVALID_HANDLE"), 555


@dataclass(eq=False)
class TrainerState:
    """A slot and the state of the trainer in it."""

    slot: Slot
    memory_share: float
    """Of its GPU, as its process was started."""
    ready: Ready | None = None
    starting: bool = True
    task: "Task | None" = None
    holds_memory: bool = False
    uncapped: bool = False
    failed_starts: int = 0
    successes: int = 0
    strikes: int = 0
    """Trainings that have failed here since its last success, and succeeded elsewhere."""


@dataclass(frozen=True)
class FailedAttempt:
    trainer: TrainerState
    fault: Fault
    successes_before: int
    was_fair: bool
    """False if memory ran out on a device that others shared, which is no fault of the trainer."""


@dataclass(eq=False)
class Task:
    trial: Trial
    rank: tuple[int, float]
    """Of its batch. The lowest goes first."""
    on_result: Callable[[Trial, Result, Slot], None]
    compiled: bool = False
    """If a GPU takes it."""
    only_timed: bool = False
    may_fail: bool = False
    """It tries out a way to train, and is dropped if that does not work."""
    step: int = 0
    failures: list[FailedAttempt] = field(default_factory=list)
    """Since it last saved a checkpoint."""
    alone: bool = False

    @property
    def hosts(self) -> set[str]:
        return {failure.trainer.slot.host for failure in self.failures}

    def failed_in(self, trainer: TrainerState) -> bool:
        return any(failure.trainer is trainer for failure in self.failures)

    def is_hopeless(self, trainers: Iterable[TrainerState]) -> bool:
        """It has failed everywhere, on too many nodes, or in trainers that have worked since."""
        if len(self.hosts) > ATTEMPTS or all(map(self.failed_in, trainers)):
            return len(self.failures) >= ATTEMPTS
        return sum(f.trainer.successes > f.successes_before for f in self.failures) >= ATTEMPTS


def cannot_train(trial: Trial, slot: Slot, fault: Fault) -> str:
    network = trial.network
    return (
        f"Network {network.id} ({network.parameters:,} parameters) could not be trained anywhere, "
        f"even alone on a device. Last fault, {slot}: {fault.detail}.\n"
        f"Nothing is lost. {_BY_CAUSE.get(fault.cause, _OTHERWISE)}"
    )


def cannot_start(slot: Slot, fault: Fault) -> str:
    if fault.cause == "memory":
        return f"A test step failed for {slot}: {fault.detail}.\n{_BY_CAUSE['memory']}"
    if not slot.on_gpu:
        return f"No worker can run a test step. Last fault, {slot}: {fault.detail}.\n{_OTHERWISE}"
    remedy = "Use the GPU image (or install the cuda extra)"
    if (
        _OLD_DRIVER.search(fault.detail)
        and int((fault.driver or "0").split(".")[0]) < _FIRST_DRIVER
    ):
        remedy = (
            f"This GPU needs NVIDIA driver {_FIRST_DRIVER} or newer, and the node has "
            f"{fault.driver or 'an older one'}. Ask the site to upgrade it, choose an older GPU"
        )
    return (
        f"A test step failed on GPU {slot.gpu} of {slot.host}: {fault.detail}.\n"
        f"{remedy}, or avoid the node with sbatch --exclude. "
        "To train on CPUs instead, pass --device cpu."
    )
