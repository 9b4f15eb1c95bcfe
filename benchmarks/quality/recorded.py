"""The real trainings that the surrogate benchmark is fitted to, and their file."""

import lzma
from pathlib import Path

from pydantic import BaseModel

from bonsma_hpc.networks.network import Network

KEPT = Path(__file__).with_name("trainings.jsonl.xz")
BATCH_SIZE = 64
BRIEFEST, BRIEF, LONG, LONGEST = 150, 400, 1600, 6400
"""Steps."""


class Training(BaseModel):
    network: Network
    steps: int
    batch_size: int
    seed: int
    accuracy: float
    """On the whole validation split."""
    cpu_seconds: float


def read_trainings(path: Path = KEPT) -> list[Training]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as lines:
        return [Training.model_validate_json(line) for line in lines]
