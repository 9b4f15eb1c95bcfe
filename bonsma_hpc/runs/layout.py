"""Where things are in a run folder."""

from pathlib import Path


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.record = root / "run.json"
        self.study = root / "study.json"
        self.split = root / "split.npy"
        self.origin = root / "origin.keras"
        self.journal = root / "journal.jsonl"
        self.status = root / "status.json"
        self.page = root / "report.html"
        self.lease = root / ".bonsma-lease"
        """Made before anything else, so it also marks the folder as ours."""
        self.generations = root / "generations"
        self.checkpoints = root / "checkpoints"
        self.models = root / "models"
        self.networks = root / "networks"
        self.outcomes = root / "outcomes"
        self.report = root / "report"
        self.export_costs = self.report / "export-costs.json"
        self.logs = root / "logs"

    def generation(self, number: int) -> Path:
        return self.generations / f"{number:04d}.json"

    def network(self, network_id: str) -> Path:
        return self.networks / f"{network_id}.json"

    def checkpoint(self, key: str) -> Path:
        return self.checkpoints / f"{key}.npz"
