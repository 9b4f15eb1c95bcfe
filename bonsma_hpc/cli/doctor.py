"""`bonsma doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonsma_hpc.cli import display
from bonsma_hpc.cli.flags import stop_signal, with_flags
from bonsma_hpc.errors import CommandError
from bonsma_hpc.master.options import PoolOptions

if TYPE_CHECKING:
    from bonsma_hpc.api.doctor import SpeedTable
    from bonsma_hpc.planning.speed import Speed


@with_flags(PoolOptions)
def doctor(
    run: Annotated[Path, typer.Argument(help="Where the run folder will be.")] = Path(),
    speed: Annotated[
        bool,
        typer.Option("--speed", help="Also time each way to train, and name the best flags."),
    ] = False,
    **options: Any,
) -> None:
    """Check that a search can run here. Start it as you would the search."""
    from bonsma_hpc.api.doctor import SpeedTable, examine
    from bonsma_hpc.master.stopping import StopConditions

    failures, stop = 0, StopConditions(should_stop=stop_signal(), keeps_nothing=True)
    for found in examine(run, options, speed, stop):
        if isinstance(found, SpeedTable):
            _print_speeds(found)
        else:
            print(f"{'ok    ' if found.passed else 'FAILED'} {found.text}", flush=True)
            failures += not found.passed
    if failures:
        raise CommandError(f"{failures} of the checks failed.")


def _print_speeds(table: "SpeedTable") -> None:
    def row(speed: "Speed") -> list[str]:
        where = f"{speed.trainers} on CPUs{'*' if speed.timed_trainers else ''}"
        if speed.gpus:
            where = f"{speed.trainers_per_gpu} a GPU"
        figures = [
            f"{speed.setup_seconds:.1f} s",
            f"{1000 * speed.step_seconds:.1f} ms",
            f"{speed.per_hour(table.steps):,.0f}",
        ]
        way = [where, speed.precision, "yes" if speed.compiled else "no"]
        return way + (["-", "-", "failed"] if speed.has_failed else figures)

    print()
    for gpus, hardware in dict.fromkeys((speed.gpus, speed.hardware) for speed in table.speeds):
        print(f"GPUs: {gpus} of {hardware}" if gpus else f"CPUs: {hardware}")
    headings = ["Trainers", "Precision", "Compiled", "Set-up", "Step", "Trainings an hour"]
    display.print_table(headings, map(row, table.speeds))
    print(f"A training here is {table.steps:,} steps of a typical network.")
    if timed := max(speed.timed_trainers or 0 for speed in table.speeds):
        print(f"* One for each of the job's cores, scaled up from {timed} that ran.")
    print("", *table.advice.reasons, sep="\n")
    print(f"Flags to use: {' '.join(table.advice.flags) or 'none'}", flush=True)
