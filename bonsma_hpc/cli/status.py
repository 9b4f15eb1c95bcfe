"""`bonsma status`."""

from pathlib import Path
from typing import Annotated

import typer

from bonsma_hpc.cli.display import print_status
from bonsma_hpc.runs.status import read_status


def status(
    run: Annotated[Path, typer.Argument(help="The run folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a run's progress, front and failures. Safe while its job runs."""
    found = read_status(run)
    if as_json:
        print(found.model_dump_json())
    else:
        print_status(found, run)
