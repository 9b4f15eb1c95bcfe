"""The trainer process: orders on standard input, reports on standard output."""

import ctypes
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable

from bonsma_hpc.errors import is_out_of_space
from bonsma_hpc.trials.messages import ORDERS, Cause, Fault, Launch, Report, Train

_PR_SET_PDEATHSIG = 1
_OUT_OF_MEMORY_MARKS = (
    *("MemoryError", "ResourceExhausted", "RESOURCE_EXHAUSTED", "bad_alloc"),
    *("OUT_OF_MEMORY", "out of memory", "STATUS_ALLOC_FAILED"),  # CUDA, cuDNN and cuBLAS.
    "Dst tensor is not initialized",  # TensorFlow, when a copy to the GPU finds no room.
)


def main() -> None:
    launch = Launch.model_validate_json(sys.argv[1])
    _die_with(launch.parent)
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # Whatever libraries print goes to the log.

    def report(message: Report) -> None:
        print(message.model_dump_json(), file=channel, flush=True)

    try:
        _serve(launch, report)
    except Exception as error:
        # The log is written first, since the report gets this process killed.
        try:
            traceback.print_exc()
        finally:
            summary = " ".join(f"{type(error).__name__}: {error}".split())
            if len(summary) > 500:  # TensorFlow gives a traceback first, and the cause last.
                summary = f"{summary[:100]} ... {summary[-400:]}"
            report(Fault(cause=_cause_of(error), detail=summary))
            os._exit(1)


def _serve(launch: Launch, report: Callable[[Report], None]) -> None:
    trials: queue.Queue[Train] = queue.Queue()
    pause = threading.Event()

    def listen() -> None:
        for line in sys.stdin.buffer:
            if isinstance(order := ORDERS.validate_json(line), Train):
                pause.clear()
                trials.put(order)
            else:
                pause.set()
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    # Imported here so that a broken installation is reported like any other fault.
    from bonsma_hpc.training.trainer import Trainer

    trainer = Trainer(launch, report, pause)
    report(trainer.warm_up())
    while True:
        report(trainer.train(trials.get()))


def _die_with(parent: int) -> None:
    """The end of standard input ends this process too, but not if it is stuck in a driver."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


def _cause_of(error: Exception) -> Cause:
    if is_out_of_space(error):
        return "storage"
    text = f"{type(error).__name__} {error}"
    return "memory" if any(mark in text for mark in _OUT_OF_MEMORY_MARKS) else "crash"


if __name__ == "__main__":
    main()
