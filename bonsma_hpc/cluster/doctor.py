"""The first check of `bonsma doctor`: a test training on every worker."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bonsma_hpc.cluster.faults import cannot_start
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.pool import Pool, PoolSetup, Tick
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.trials.messages import Fault, Ready


class Finding(NamedTuple):
    passed: bool
    text: str


def try_trainers(pool: Pool, folder: Path, tick: Tick) -> Iterator[Finding]:
    """Each worker opens its log in the folder, which shows that the nodes share it."""
    Layout(folder).logs.mkdir()
    with closing(pool):
        pool.start(PoolSetup(run_folder=folder), tick)
        unheard: set[Slot] = set(pool.slots)
        while unheard:
            tick()
            for slot, report in pool.receive():
                if slot not in unheard:
                    continue
                unheard.remove(slot)
                if isinstance(report, Ready):
                    how = f"{report.hardware} with {report.backend}"
                    yield Finding(True, f"{slot.describe()}; a test training ran on {how}")
                elif isinstance(report, Fault):
                    yield Finding(False, cannot_start(slot, report))
