"""Time and memory of one small search, on the baseline set, ten times that, and beyond memory."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

from benchmarks.common import bonsma_command, generated, parser, print_table
from bonsma_hpc.files import replacing
from bonsma_hpc.runs.reader import StoredRun

SMALL = ["--population", 2, "--generations", 0, "--steps", 300, "--final-steps", 0]


def larger_than_memory(folder: Path) -> Path:
    """Part of the extended set over and over, each copy with a gain of its own."""
    path = folder / "larger-than-memory.h5"
    if not path.exists():
        with h5py.File(generated(folder, 40, "extended")) as source:
            frames, labels = source["X"][:], source["Y"][:]
        copies = int(1.1 * psutil.virtual_memory().total / frames.nbytes)
        with replacing(path) as partial, h5py.File(partial, "w") as file:
            file["Y"] = np.concatenate([labels] * copies)
            stored = file.create_dataset("X", (copies * len(frames), *frames.shape[1:]), "float32")
            for copy in range(copies):
                stored[copy * len(frames) : (copy + 1) * len(frames)] = frames * (1 + copy / copies)
    return path


def measure(run: Path, data: Path, workers: int) -> list[object]:
    """Private memory leaves out the mapped frames, which the kernel shares and can drop."""
    line = bonsma_command("search", run, "--data", data, *SMALL, "--workers", workers)
    began, job = time.time(), psutil.Popen(line, stdout=subprocess.DEVNULL)
    peaks: dict[int, int] = {}
    while job.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for process in (job, *job.children()):
                memory = process.memory_info()
                peaks[process.pid] = max(peaks.get(process.pid, 0), memory.rss - memory.shared)
        time.sleep(0.05)
    assert job.returncode == 0
    stored = StoredRun(run)
    ready, ended, master = stored.starts[0].time, stored.events[-1].time, peaks.pop(job.pid)
    trainer = sorted(peaks.values())[-1]
    sizes = (f"{size / 1e6:,.0f} MB" for size in (data.stat().st_size, master, trainer))
    return [*sizes, f"{ready - began:.0f} s", f"{ended - ready:.0f} s"]


def main() -> None:
    options = parser(__doc__)
    arguments = options.parse_args()
    folder, rows = arguments.folder, []
    for data in (generated(folder), generated(folder, 10_000), larger_than_memory(folder)):
        rows.append(measure(folder / f"scale-{time.time():.0f}", data, arguments.workers))
    print_table(["File", "Master's peak", "A trainer's peak", "Start", "Training"], rows)


if __name__ == "__main__":
    main()
