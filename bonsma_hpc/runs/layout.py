"""Where things are in a run folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def record(self) -> Path:
        return self.root / "run.json"

    @property
    def study(self) -> Path:
        return self.root / "study.json"

    @property
    def split(self) -> Path:
        return self.root / "split.npy"

    @property
    def journal(self) -> Path:
        return self.root / "journal.jsonl"

    @property
    def status(self) -> Path:
        return self.root / "status.json"

    @property
    def lease(self) -> Path:
        """Made before anything else, so it also marks the folder as ours."""
        return self.root / ".bonsma-lease"

    @property
    def generations(self) -> Path:
        return self.root / "generations"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def networks(self) -> Path:
        return self.root / "networks"

    @property
    def outcomes(self) -> Path:
        return self.root / "outcomes"

    @property
    def report(self) -> Path:
        return self.root / "report"

    @property
    def page(self) -> Path:
        return self.root / "report.html"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def generation(self, number: int) -> Path:
        return self.generations / f"{number:04d}.json"

    def network(self, network_id: str) -> Path:
        return self.networks / f"{network_id}.json"

    def checkpoint(self, key: str) -> Path:
        return self.checkpoints / f"{key}.npz"
