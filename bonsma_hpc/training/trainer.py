"""A warm trainer: takes one training after another on its device."""

import ctypes
import gc
import mmap
import platform
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import psutil

from bonsma_hpc.data.split import TEST, TRAIN, VALIDATION
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.training import backend
from bonsma_hpc.training.batches import Part
from bonsma_hpc.training.loop import Interrupted, Splits, Surroundings, TrainingLoop
from bonsma_hpc.training.self_test import check_device
from bonsma_hpc.trials.messages import (
    Done,
    FrameSource,
    Launch,
    Paused,
    Progress,
    Ready,
    Report,
    Train,
)

_PROGRESS_SECONDS = 1.0
# TensorFlow keeps a few megabytes of compiled kernels from each network.
_GROWTH_ALLOWED = 1.75


class Trainer:
    def __init__(
        self, launch: Launch, report: Callable[[Report], None], pause: threading.Event
    ) -> None:
        self._launch = launch
        self._report = report
        layout = Layout(launch.run_folder) if launch.run_folder else None
        self._around = Surroundings(layout, launch.checkpoint_steps, self._on_step, pause.is_set)
        self._splits = _map(launch.source) if launch.source else None
        self._reported_at = 0.0
        self._first_memory = 0

    def warm_up(self) -> Ready:
        # The user's keras.json must not change how frames are read.
        keras.config.set_image_data_format("channels_last")
        keras.config.set_floatx("float32")
        gpu = backend.configure(self._launch.threads, self._launch.memory_share)
        if self._launch.gpu is not None and gpu is None:
            raise RuntimeError(f"{backend.NAME} cannot use GPU {self._launch.gpu}")
        hardware, bfloat16 = (gpu.name, gpu.bfloat16) if gpu else describe_cpu()
        check_device("float32")
        if gpu and bfloat16:
            try:
                check_device("bfloat16")
            except Exception:  # TensorFlow's errors share no narrower class with ours.
                traceback.print_exc()
                bfloat16 = False
        is_usable = bfloat16 or (self._launch.emulates_bfloat16 and not gpu)
        self._around = replace(self._around, has_bfloat16=is_usable)
        gc.freeze()  # Each collection would otherwise walk all of TensorFlow's modules.
        return Ready(hardware=hardware, backend=backend.NAME, bfloat16=bfloat16, on_gpu=bool(gpu))

    def train(self, order: Train) -> Done | Paused:
        assert self._splits, "a trainer without data was asked to train"
        layout = None if order.only_timed else self._around.layout
        around = replace(self._around, layout=layout, xla=order.compiled)
        # Of trials whose times are compared, the first must not prepare the others' batches.
        splits = self._splits.without_kept_batches() if order.only_timed else self._splits
        try:
            result = TrainingLoop(order.trial, splits, around).run()
        except Interrupted:
            return Paused()
        if result.diverged:
            check_device(around.precision_for(order.trial.recipe))
        keras.backend.clear_session(free_memory=False)
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        result.trainer_bytes = memory = _private_memory()
        self._first_memory = self._first_memory or memory
        return Done(result=result, worn=memory > self._first_memory * _GROWTH_ALLOWED)

    def _on_step(self, step: int, saved: bool) -> None:
        if saved or time.monotonic() - self._reported_at > _PROGRESS_SECONDS:
            self._report(Progress(step=step, saved=saved))
            self._reported_at = time.monotonic()


def _private_memory() -> int:
    """Resident bytes, less the mapped files that the kernel shares and can drop."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _map(source: FrameSource) -> Splits:
    mapped = mmap.mmap(source.frames_descriptor, 0, access=mmap.ACCESS_READ)
    mapped.madvise(mmap.MADV_RANDOM)  # Read-ahead would fetch mostly frames of other batches.
    frames = np.ndarray(source.shape, np.float32, mapped, source.offset)
    index = mmap.mmap(source.index_descriptor, 0, access=mmap.ACCESS_READ)
    labels, split, recordings = columns = np.ndarray((3, len(frames)), np.int32, index)
    rows = (np.flatnonzero(split == part) for part in (TRAIN, VALIDATION, TEST))
    train, validation, test = (Part(frames, labels, part, recordings) for part in rows)
    if not source.has_snrs:
        return Splits(train, validation, test)
    snrs = np.ndarray(len(frames), np.float64, index, columns.nbytes)
    return Splits(train, validation, test, snrs)


def describe_cpu() -> tuple[str, bool]:
    """Its name, and whether it has bfloat16 instructions."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    facts = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    return facts.get("model name", platform.machine()), "avx512_bf16" in facts.get("flags", "")
