"""What the master sees of its workers, whether they are its own children or MPI ranks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.cluster.defaults import CHECKPOINT_STEPS
from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.cluster.watchdog import HANG_SECONDS
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.trials.messages import Order, Report

Tick = Callable[[], None]
"""Called often during long work. It shows that we are alive, and raises if we must stop."""


@dataclass(frozen=True)
class SplitData:
    dataset: DataSet
    split: NDArray[np.uint8]


@dataclass(frozen=True)
class PoolSetup:
    """What workers need in order to start their trainers."""

    data: SplitData | None = None
    run_folder: Path | None = None
    threads: int = 1
    checkpoint_steps: int = CHECKPOINT_STEPS
    hang_seconds: float = HANG_SECONDS
    compile_from: int | None = None
    """On a GPU, a training of this many steps or more is compiled."""
    emulates_bfloat16: bool = False


class Pool(Protocol):
    slots: list[Slot]

    def start(self, setup: PoolSetup, tick: Tick) -> None:
        """Start a trainer in each slot. Each will report Ready or a Fault."""

    def send(self, slot: Slot, order: Order) -> None: ...

    def receive(self) -> list[tuple[Slot, Report]]:
        """Return the reports that have come in, after a short sleep if there are none."""

    def close(self) -> None: ...
