"""A run as Python objects: its front, its trials and its models."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bonsma_hpc.api.arrays import as_path
from bonsma_hpc.cluster.host import python_running
from bonsma_hpc.cluster.trainer_handle import trainer_environment
from bonsma_hpc.deploy.export import Exported
from bonsma_hpc.deploy.trained import trained_network
from bonsma_hpc.errors import BadInput, CommandError
from bonsma_hpc.master.options import File
from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.status import FrontMember


@dataclass(frozen=True)
class FoundNetwork:
    """A network of a run. Accuracies are fractions, in which each class counts equally."""

    id: str
    parameters: int
    macs: int
    """Multiply-accumulates for one frame."""
    validation_accuracy: float
    test_accuracy: float | None
    """None, like `model`, until it has had its final training."""
    test_share: float | None = field(repr=False)
    """Where the classes are unequal, the share of the test frames that are right."""
    model: Path | None = field(repr=False)
    network: Network = field(repr=False)
    """Its layers, without weights."""
    dominated_by: str | None = None
    """The name of a model of the run that is no larger, and no less accurate on validation."""

    def load_model(self) -> Any:
        """The Keras model, from (n, frame length, 2) frames to (n, classes) probabilities."""
        model = self._model()
        file = trained_network(model.parents[1], model.stem).file
        import keras

        return keras.saving.load_model(file, compile=False)

    def export(
        self,
        out: File,
        *,
        int8: bool = False,
        data: File | None = None,
        test_data: File | None = None,
        force: bool = False,
    ) -> Exported:
        """Write a .keras, .onnx or .tflite file and check it, as `bonsma export` does."""
        model = self._model()
        request = {"run": model.parents[1], "network": model.stem, "int8": int8, "force": force}
        request["out"] = as_path(out, "out")
        paths = {"data": data, "test_data": test_data}
        request |= {name: as_path(path, name) for name, path in paths.items() if path is not None}
        child = subprocess.run(
            python_running("bonsma_hpc.api.export_process"),
            input=pickle.dumps(request),
            capture_output=True,
            env=trainer_environment(None),
        )
        errors = child.stderr.decode(errors="replace")
        if child.returncode:
            raise CommandError(f"The export failed:\n{errors}")
        sys.stderr.write(errors)
        answer: Exported | CommandError = pickle.loads(child.stdout)
        if isinstance(answer, CommandError):
            raise answer
        return answer

    def _model(self) -> Path:
        if self.model is None:
            raise BadInput(f"Network {self.id} has no model: it has had no final training.")
        return self.model


class Run:
    """A run folder as it was when it was read. `load_run` reads it again."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self.path = stored.layout.root
        self.status = stored.status
        """What `bonsma status --json` prints, as attributes."""
        self.settings = stored.record.settings if stored.record else None
        self.classes = stored.record.data.classes if stored.record else ()
        """In the order of a model's outputs."""
        self.status.front = [member for member in self.status.front if stored.trial_of(member)]
        self.front = [self._found(member) for member in self.status.front]
        """The networks that the search has kept, smallest first. See their `dominated_by`."""
        self.models = [self._found(model) for model in self.status.models]
        """Every finished model, smallest first, also those that are no longer on the front."""

    @property
    def best(self) -> FoundNetwork:
        """The most accurate on validation: of the models or, if there are none, of the front."""
        if not (self.front or self.models):
            raise BadInput(f"{self.path} has no front yet: it is {self.status.state}.")
        return self._found(self.status.best)

    @property
    def trials(self) -> list[dict[str, Any]]:
        """A row for each training, as `pandas.DataFrame` takes them."""
        return self._stored.trial_rows()

    @property
    def searches(self) -> list[dict[str, Any]]:
        """Of a study: a row for each finished arm and seed, with its most accurate network."""
        from bonsma_hpc.report.study_results import read_arms, search_rows

        return search_rows(read_arms(self.path)) if self._stored.layout.study.exists() else []

    def write_report(self) -> Path:
        """Write report.html, with its figures and tables, and give its path."""
        from bonsma_hpc.report.run_report import write_report

        return write_report(self.path)

    def _found(self, member: FrontMember) -> FoundNetwork:
        trial = self._stored.trial_of(member)
        assert trial
        model = self.path / member.model if member.model else None
        return FoundNetwork(
            **member.model_dump(exclude={"model", "steps"}), model=model, network=trial.network
        )

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status.state}, {len(self.front)} networks on its front>"


def load_run(run: File) -> Run:
    """Read a run folder or a study. It changes nothing, and is safe while the job runs."""
    return Run(StoredRun(as_path(run, "run").absolute()))
