"""`bonsma doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from bonsma_hpc.cli.options import DeviceOption, WorkersOption
from bonsma_hpc.errors import CommandError


def doctor(
    run: Annotated[Path, typer.Argument(help="Where the run folder will be.")] = Path(),
    device: DeviceOption = "auto",
    workers: WorkersOption = None,
) -> None:
    """Check that a search can run here. Start it as you would the search."""
    from bonsma_hpc.cluster.doctor import examine
    from bonsma_hpc.cluster.launch import Hiring, launch
    from bonsma_hpc.master.stopping import StopConditions

    def lead(hiring: Hiring) -> None:
        tick = StopConditions().tick
        failures = 0
        for finding in examine(hiring.pool(1, tick), run, tick):
            print(f"{'ok    ' if finding.passed else 'FAILED'} {finding.text}", flush=True)
            failures += not finding.passed
        if failures:
            raise CommandError(f"{failures} of the checks failed.")

    launch(lead, device, workers)
