"""How fast batches come from a file that is not in memory, shuffled whole and in windows.

    python -m benchmarks.speed.large_data FILE

FILE is any file of over 4 GiB, taken for frames of 1,024 samples. Run this under a memory limit.
"""

import mmap
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.trials.trial import Recipe
from bonsma_hpc.trials.windows import window_frames

LENGTH, BATCH, STEPS, STEPS_PER_CALL = 1024, 32, 2000, 25
FRAME_BYTES = LENGTH * 8


def measure(path: Path, window: int) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapped.madvise(mmap.MADV_RANDOM)
    count = len(mapped) // FRAME_BYTES
    frames = np.ndarray((count, LENGTH, 2), np.float32, mapped)
    rows = np.flatnonzero(np.random.default_rng(0).random(count) < 0.8)
    recipe = Recipe(seed=0, steps=STEPS, batch_size=BATCH, learning_rate=1, window_frames=window)
    batches = Batches(Part(frames, np.zeros(count, np.int32), rows), recipe)

    before, began = resource.getrusage(resource.RUSAGE_SELF), time.monotonic()
    for steps in np.arange(STEPS).reshape(-1, STEPS_PER_CALL).tolist():
        batches.frames(np.stack([batches.places(step) for step in steps]))
    after, seconds = resource.getrusage(resource.RUSAGE_SELF), time.monotonic() - began
    used = STEPS * BATCH
    print(
        f"window {window}: {used / seconds:,.0f} frames a second, "
        f"{(after.ru_majflt - before.ru_majflt) / used:.3f} page faults a frame, "
        f"{(after.ru_inblock - before.ru_inblock) * 512 / (used * FRAME_BYTES):.2f} bytes read "
        "for each used"
    )


if __name__ == "__main__":
    path = Path(sys.argv[1])
    for window in (0, window_frames(path.stat().st_size // FRAME_BYTES, LENGTH)):
        measure(path, window)
