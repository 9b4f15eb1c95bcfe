"""What the benchmarks share: their options, and trainings through the real journal and trainers."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.algorithms.rehearsal import rehearse
from bonsma_hpc.cluster.launch import Hiring
from bonsma_hpc.data.generate import generate
from bonsma_hpc.logs import start_logging
from bonsma_hpc.master.evaluator import Batch, Evaluator, Job
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.forecast import Plan, plan_of
from bonsma_hpc.runs.journal import read_entries
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import read_record
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.settings.loading import Choices
from bonsma_hpc.trials.trial import Result, Trial


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("folder", type=Path, help="for data and results; run again to resume")
    options.add_argument("--workers", type=int, default=1)
    return options


def generated(folder: Path, per_cell: int = 1000, set_name: str = "baseline") -> Path:
    path = folder / f"{set_name}-{per_cell}.h5"
    if not path.exists():
        generate(path, set_name=set_name, per_cell=per_cell, seed=0)
    return path


class Lab:
    """Trains chosen networks on one data set, and never the same one twice."""

    def __init__(self, folder: Path, data: Path, workers: int, choices: Choices | None = None):
        start_logging()
        self._watch = StopConditions()
        self._workers = workers
        self.intake = check_request(Request(folder / "none", data, choices or {}), self._watch.tick)
        self.recipes = self.intake.entrants("float32")[0].recipes
        self._layout = Layout(folder.absolute() / f"trainings-{data.stem}")
        self._layout.root.mkdir(parents=True, exist_ok=True)

    def train(self, trainings: Sequence[Trial]) -> list[Result]:
        results = self.work([(batch for batch in [Batch(trainings)])])
        return [results[training.key] for training in trainings]

    def work(self, jobs: Sequence[Job]) -> Mapping[str, Result]:
        ledger = RunWriter(self._layout, lambda: None, lambda: 0.0)
        tick = self._watch.tick
        with closing(Hiring(None, "auto", self._workers).pool(1, tick)) as pool:
            workshop = Evaluator(pool, self.intake.setup(self._layout.root), ledger)
            workshop.work(jobs, tick)
        return ledger.results


class RecordedRun:
    """A finished run, read back from its folder."""

    def __init__(self, folder: Path) -> None:
        layout = Layout(folder)
        record = read_record(layout)
        assert record, f"{folder} holds no run"
        self.settings, self.facts = record.settings, record.data
        self.entries = read_entries(layout.journal)
        self._results = {e["key"]: e for e in self.entries if e["type"] == "result"}
        self.recipes = self.facts.recipes(self.settings, record.precision)

    def result(self, training: Trial) -> Result:
        return Result.model_validate(self._results[training.key])

    def score(self, network: Network, short: bool) -> Scored:
        result = self.result(Trial(network, self.recipes.short if short else self.recipes.search))
        return Scored(network, result.validation_accuracy, result.diverged is not None, short)

    def plan(self) -> Plan:
        search = start_search(self.settings, self.facts.frame_length, len(self.facts.classes))
        return plan_of(rehearse(search, self.score), self.recipes)


def bonsma_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "bonsma_hpc", *map(str, arguments)]


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()
