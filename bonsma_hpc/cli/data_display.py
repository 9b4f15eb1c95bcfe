"""What `bonsma data` prints: a data set's facts, and progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bonsma_hpc.data.dataset import DataSet

MOST_SNRS_LISTED = 30


def facts_of(dataset: "DataSet") -> dict[str, Any]:
    import numpy as np

    from bonsma_hpc.data.selection import simultaneous_classes

    found = list(dataset.found)
    if pair := simultaneous_classes(dataset):
        found.append(f"Annotations of {pair[0]!r} and {pair[1]!r} cover the same samples")
    snrs = [] if dataset.snrs is None else np.unique(dataset.snrs).tolist()
    counts = np.bincount(dataset.labels).tolist()
    return {
        "frames": dataset.frames,
        "frame_length": dataset.frame_length,
        "classes": dataset.classes,
        "class_counts": dict(zip(dataset.classes, counts, strict=True)),
        "snrs": [int(snr) if snr.is_integer() else snr for snr in snrs],
        "recordings": None if dataset.groups is None else int(dataset.groups.max()) + 1,
        "sample_rate": dataset.sample_rate,
        "symmetries": sorted(dataset.symmetries),
        "found": found,
        "left_out": dataset.left_out,
    }


def as_text(facts: dict[str, Any]) -> str:
    snrs, recordings, rate = facts["snrs"], facts["recordings"], facts["sample_rate"]
    if len(snrs) > MOST_SNRS_LISTED:
        snr_text = f"{len(snrs):,} values from {snrs[0]:g} to {snrs[-1]:g}"
    else:
        snr_text = ", ".join(f"{snr:g}" for snr in snrs)
    width = max(len(name) for name in facts["classes"])
    lines = [
        "Found        " + "\n             ".join(facts["found"]),
        *(f"Left out     {part}" for part in facts["left_out"]),
        f"Frames       {facts['frames']:,} of {facts['frame_length']:,} samples",
        f"SNRs (dB)    {snr_text or 'not stored'}",
        f"Recordings   {f'{recordings:,}' if recordings else 'not stored'}",
        f"Sample rate  {f'{rate:,.10g} Hz' if rate else 'not stored'}",
        f"Symmetries   {', '.join(facts['symmetries']) or 'none declared'}",
        f"Classes      {len(facts['classes'])}",
        *(f"  {name:<{width}}  {count:>9,}" for name, count in facts["class_counts"].items()),
    ]
    return "\n".join(lines)


@contextmanager
def progress_of(activity: str, unit: str | None = "frames") -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal. Otherwise, for work that has a unit, a line at each tenth."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(activity, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    tenths_reported = 0

    def log(done: int, total: int) -> None:
        nonlocal tenths_reported
        if unit and 10 * done // total > tenths_reported:
            tenths_reported = 10 * done // total
            now = time.strftime("%Y-%m-%d %H:%M:%S")
            print(f"{now} {activity}: {done:,} of {total:,} {unit}", file=sys.stderr, flush=True)

    yield log
