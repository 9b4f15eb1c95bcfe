"""`bonsma doctor`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bonsma_hpc.cli.flags import stop_signal, with_flags
from bonsma_hpc.errors import CommandError
from bonsma_hpc.master.options import PoolOptions, job_options


@with_flags(PoolOptions)
def doctor(
    run: Annotated[Path, typer.Argument(help="Where the run folder will be.")] = Path(),
    **options: Any,
) -> None:
    """Check that a search can run here. Start it as you would the search."""
    from bonsma_hpc.cluster.doctor import examine
    from bonsma_hpc.cluster.launch import as_master, make_pool
    from bonsma_hpc.master.stopping import StopConditions

    tick, failures = StopConditions(should_stop=stop_signal()).tick, 0
    with as_master():
        job = job_options(options)
        for finding in examine(make_pool(job["device"], job["workers"], tick), run, tick):
            print(f"{'ok    ' if finding.passed else 'FAILED'} {finding.text}", flush=True)
            failures += not finding.passed
    if failures:
        raise CommandError(f"{failures} of the checks failed.")
