"""A worker's hold on its trainer process: starts it, talks to it, notices its death or silence."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from typing import IO

from bonsma_hpc.cluster.host import driver_version, python_running
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.cluster.watchdog import Watchdog
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.trials.messages import (
    REPORTS,
    USABLE_GPU_MEMORY,
    Dismiss,
    Fault,
    FrameSource,
    Launch,
    Order,
    Progress,
    Report,
    Restart,
    Train,
)

_LAUNCHER_VARIABLES = ("PMI_", "PMIX_", "OMPI_", "PRTE_", "HYDRA_", "HYDI_", "MPI_", "MPIR_")
# Importing TensorFlow from a busy shared file system can take minutes.
_START_SECONDS = 300.0
_DEATH_SECONDS = 5.0
_XLA_TUNING = "--xla_gpu_autotune_level"


class TrainerHandle:
    def __init__(self, slot: Slot, setup: PoolSetup, source: FrameSource | None) -> None:
        self._slot = slot
        self._hang_seconds = setup.hang_seconds
        self._launch = Launch(
            parent=os.getpid(),
            gpu=slot.gpu,
            memory_share=slot.memory_share,
            threads=setup.threads,
            source=source,
            run_folder=setup.run_folder,
            checkpoint_steps=setup.checkpoint_steps,
            emulates_bfloat16=setup.emulates_bfloat16,
        )
        self._log = _open_log(slot, setup)
        self._process: subprocess.Popen[bytes] | None = None
        self._unread = b""
        self._watchdog = Watchdog()
        self._start()

    def send(self, order: Order) -> None:
        if isinstance(order, Restart):
            self._kill()
            self._launch.memory_share = order.memory_share
            self._start()
        elif isinstance(order, Dismiss):
            self._kill()
        elif self._process and self._process.stdin:
            if isinstance(order, Train):
                self._expect_word_within(self._hang_seconds)
            with suppress(BrokenPipeError):  # The next poll reports the death.
                self._process.stdin.write(order.model_dump_json().encode() + b"\n")
                self._process.stdin.flush()

    def poll(self) -> list[Report]:
        """After a Fault there is no trainer until a Restart."""
        if not self._process or not self._process.stdout:
            return []
        status = self._process.poll()  # Before reading, so that its last words are not missed.
        *lines, self._unread = (self._unread + (self._process.stdout.read() or b"")).split(b"\n")
        reports = [REPORTS.validate_json(line) for line in lines]
        if reports:
            self._expect_word_within(
                self._hang_seconds if isinstance(reports[-1], Progress) else None
            )
        elif status is not None:
            reports.append(self._explain_death(status))
        elif self._patience and self._watchdog.exceeds(self._patience):
            reports.append(Fault(cause="hang", detail=f"no step for {self._patience:.0f} s"))
        if reports and isinstance(reports[-1], Fault):
            reports[-1].driver = driver_version()
            self._kill()
        return reports

    def close(self) -> None:
        self._kill()
        self._log.close()

    def _expect_word_within(self, seconds: float | None) -> None:
        self._patience = seconds
        self._watchdog.reset()

    def _start(self) -> None:
        source = self._launch.source
        self._log_start = self._log.seek(0, os.SEEK_END)
        self._process = subprocess.Popen(
            [*python_running("bonsma_hpc.training.process"), self._launch.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=trainer_environment(self._launch.gpu, self._launch.memory_share),
            pass_fds=(source.frames_descriptor, source.index_descriptor) if source else (),
            start_new_session=True,  # Ctrl-C is for the master, which first asks for checkpoints.
        )
        assert self._process.stdout
        os.set_blocking(self._process.stdout.fileno(), False)
        self._unread = b""
        self._expect_word_within(max(self._hang_seconds, _START_SECONDS))

    def _kill(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            # A process stuck in a GPU driver may never end.
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_DEATH_SECONDS)

    def _explain_death(self, status: int) -> Fault:
        if status == -signal.SIGKILL:
            return Fault(cause="memory", detail="killed, as happens when memory runs out")
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(max(self._log_start, self._log.seek(0, os.SEEK_END) - 300))
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return Fault(cause="crash", detail=f"{how}{last_words and '; last output: '}{last_words}")


def _open_log(slot: Slot, setup: PoolSetup) -> IO[bytes]:
    if setup.run_folder is None:
        return tempfile.TemporaryFile("a+b", buffering=0)
    return (Layout(setup.run_folder).logs / f"trainer-{slot.number}.log").open("a+b", 0)


def trainer_environment(gpu: str | None, memory_share: float = 1.0) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_LAUNCHER_VARIABLES)}
    defaults = {
        "KERAS_BACKEND": "tensorflow",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Keep freed tensors' pages, where glibc would hand them back and fault them in each step.
        "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    }
    if gpu is not None:
        # Timing every algorithm for each new shape pays in a long training, and a search has none.
        defaults["TF_CUDNN_USE_AUTOTUNE"] = "0"
        if _XLA_TUNING not in (flags := inherited.get("XLA_FLAGS", "")):
            inherited["XLA_FLAGS"] = f"{_XLA_TUNING}=0 {flags}".strip()
    fixed = {
        "CUDA_VISIBLE_DEVICES": "-1" if gpu is None else gpu,
        # TensorFlow leaves oneDNN off on CPUs without AVX-512, where it is faster too.
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": str(USABLE_GPU_MEMORY * memory_share),
        # Without this, a trainer with a capped share takes all of it at once.
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return defaults | inherited | fixed
