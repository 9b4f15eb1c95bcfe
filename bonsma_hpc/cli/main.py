"""The `bonsma` command. Commands import what they need when run, so `--help` answers at once."""

import io
import sys

import typer

from bonsma_hpc.cli import compare, data, doctor, export, predict, report, search, status, train
from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.errors import BadInput, RankExit, announce
from bonsma_hpc.logs import start_logging

app = typer.Typer(
    help="Find small, accurate neural networks that classify radio modulations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(data.app, name="data")
app.command()(search.search)
app.command()(train.train)
app.command()(compare.compare)
app.command()(status.status)
app.command()(report.report)
app.command()(export.export)
app.command()(predict.predict)
app.command()(doctor.doctor)


def main() -> None:
    start_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name must print in any locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="bonsma")
    except RankExit:
        raise
    except SystemExit as end:
        if end.code == BadInput.exit_status:
            SlurmScript().give_verdict(
                BadInput.exit_status, "The options are not valid: see above."
            )
        elif not end.code:
            SlurmScript().give_verdict(0, "")
        raise
    except Exception as error:
        exit_status, message = announce(error)
        SlurmScript().give_verdict(exit_status, message)
        sys.exit(exit_status)
