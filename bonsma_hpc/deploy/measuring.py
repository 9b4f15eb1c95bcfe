"""Measures the bytes, RAM and latency of a run's models, once, for its report."""

import select
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from bonsma_hpc.cluster.host import python_running
from bonsma_hpc.cluster.trainer_handle import trainer_environment
from bonsma_hpc.deploy.formats import usable_format
from bonsma_hpc.errors import CommandError
from bonsma_hpc.logs import Log
from bonsma_hpc.runs.export_costs import ExportCost, read_export_costs, write_export_costs
from bonsma_hpc.runs.reader import StoredRun

_POLL_SECONDS = 0.2

log = Log(__name__)


def measure_models(root: Path, tick: Callable[[], None] = lambda: None) -> None:
    """Those that the report lists and that have no figures yet. `tick` may raise to stop it.

    TensorFlow's converter runs in another process, where no crash can harm the job.
    """
    run = StoredRun(root)
    costs = read_export_costs(run.layout)
    trials = map(run.trial_of, [*run.status.front, *run.status.other_models])
    models = {trial.model.sha256: trial.model.file for trial in trials if trial and trial.model}
    missing = {checksum: file for checksum, file in models.items() if checksum not in costs}
    if not missing or run.layout.study.exists():
        return
    usable_format(Path("model.tflite"), writing=True)
    log.info("Measuring the bytes, RAM and latency of %d of the run's models", len(missing))
    command = [*python_running("bonsma_hpc.deploy.measuring_process"), str(root), *missing.values()]
    with tempfile.TemporaryFile() as messages:
        child = subprocess.Popen(
            command, 0, stdout=subprocess.PIPE, stderr=messages, env=trainer_environment(None)
        )
        with child:
            try:
                for checksum in missing:
                    if not (line := _next_line(child, tick)):
                        child.wait()
                        messages.seek(0)
                        *_, cause = b"", *messages.read().splitlines()
                        raise CommandError(f"Measuring failed: {cause.decode(errors='replace')}")
                    costs[checksum] = ExportCost.model_validate_json(line)
                    write_export_costs(run.layout, costs)
            finally:
                child.kill()


def _next_line(child: subprocess.Popen[bytes], tick: Callable[[], None]) -> bytes:
    assert child.stdout
    while not select.select([child.stdout], [], [], _POLL_SECONDS)[0]:
        tick()
    return child.stdout.readline()
