"""`bonsma report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    run: Annotated[Path, typer.Argument(help="The run folder.")],
    measure: Annotated[
        bool,
        typer.Option("--measure", help="First measure the bytes, RAM and latency that it lacks."),
    ] = False,
) -> None:
    """Write RUN/report.html, with its figures as PDF and tables as CSV. Safe while its job runs."""
    from bonsma_hpc.report.run_report import write_report

    if measure:
        from bonsma_hpc.deploy.measuring import measure_models

        measure_models(run)
    print(write_report(run))
