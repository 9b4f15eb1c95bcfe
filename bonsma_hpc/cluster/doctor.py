"""`bonsma doctor`: tries, on every rank, what a search will need."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bonsma_hpc.cluster.faults import cannot_start
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.files import write_text
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.trials.messages import Fault, Ready


class Finding(NamedTuple):
    passed: bool
    text: str


def examine(pool: Pool, run: Path, tick: Tick) -> Iterator[Finding]:
    """Works in a scratch folder inside `run`, or where `run` will be made."""
    hosts = sorted({slot.host for slot in pool.slots})
    yield Finding(True, f"workers that answer: {len(pool.slots)}, on {', '.join(hosts)}")
    run = run.absolute()
    folder = next(path for path in (run, *run.parents) if path.exists())
    try:
        with tempfile.TemporaryDirectory(
            prefix=".bonsma-doctor-", dir=folder, ignore_cleanup_errors=True
        ) as scratch:
            layout = Layout(Path(scratch))
            layout.logs.mkdir()
            write_text(layout.status, "{}")
            with closing(pool):
                yield from _try_trainers(pool, layout, tick)
    except OSError as error:
        yield Finding(False, f"cannot write in {folder}: {error.strerror}")
    else:
        yield Finding(True, f"the master and every worker can write in {folder}")


def _try_trainers(pool: Pool, layout: Layout, tick: Tick) -> Iterator[Finding]:
    # Each worker opens its log in the folder, which shows that the nodes share it.
    pool.start(PoolSetup(run_folder=layout.root), tick)
    unheard: set[Slot] = set(pool.slots)
    while unheard:
        tick()
        for slot, report in pool.receive():
            if slot not in unheard:
                continue
            unheard.remove(slot)
            if isinstance(report, Ready):
                how = f"{report.hardware} with {report.backend} in {report.best_precision}"
                yield Finding(True, f"{slot.describe()}; a test training ran on {how}")
            elif isinstance(report, Fault):
                yield Finding(False, cannot_start(slot, report))
