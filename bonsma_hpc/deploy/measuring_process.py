"""Exports a run's models for their figures alone, and prints a line of JSON for each."""

import os
import platform
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from bonsma_hpc.deploy.calibration import Samples, draw_samples
from bonsma_hpc.deploy.export import export_model
from bonsma_hpc.deploy.trained import Trained, trained_in
from bonsma_hpc.errors import CommandError, explain
from bonsma_hpc.runs.export_costs import ExportCost
from bonsma_hpc.runs.reader import StoredRun


def measure(trained: Trained, samples: Samples | None) -> ExportCost:
    """In int8 if there are `samples`."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "model.tflite")
            exported = export_model(trained.file, trained.about, out, samples, bool(samples))
    except CommandError as error:
        return ExportCost(refusal=str(error))
    assert exported.micro
    run = exported.micro.run
    return ExportCost(
        flash=exported.micro.flash,
        arena=run.arena if run else None,
        seconds_per_frame=(run or exported).seconds_per_frame,
        measured_with=f"{'TFLite Micro' if run else 'LiteRT'} on one core of {_cpu()}",
        accuracies=exported.agreement.accuracies,
    )


def _cpu() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return f"an {platform.machine()} CPU"


def main(root: str, *files: str) -> None:
    run = StoredRun(Path(root))
    models = [trained_in(run, Path(root, file)) for file in files]
    has_target = models[0].record.settings.search.target
    samples = draw_samples(models[0], None, None) if has_target else None
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        for trained in models:
            print(measure(trained, samples).model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except CommandError as error:
        sys.exit(explain(error).partition("\n")[0])
