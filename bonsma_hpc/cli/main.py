"""The `bonsma` command. Commands import what they need when run, so `--help` answers at once."""

import io
import logging
import sys
import traceback
from contextlib import suppress

import typer

from bonsma_hpc.cli import data, doctor, export, jobs, predict, report, status
from bonsma_hpc.cluster.mpi_world import World
from bonsma_hpc.cluster.slurm import SlurmScript
from bonsma_hpc.errors import BadInput, CommandError, WorkerExit, explain
from bonsma_hpc.logs import TIME_FORMAT

app = typer.Typer(
    help="Find small, accurate neural networks that classify radio modulations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(data.app, name="data")
for command in (
    *(jobs.search, jobs.train, jobs.compare, status.status, report.report),
    *(export.export, predict.predict, doctor.doctor),
):
    app.command()(command)


class _ToStandardError(logging.Handler):
    """Looks the stream up for each line, since a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk is reported once, by what it stops.
            print(self.format(record), file=sys.stderr, flush=True)


def main() -> None:
    _start_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name must print in any locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_status, message = 0, ""
    try:
        app(prog_name="bonsma")
    except SystemExit as end:
        if isinstance(end, WorkerExit) or end.code not in (None, 0, BadInput.exit_status):
            raise
        if end.code:
            exit_status, message = BadInput.exit_status, "The options are not valid: see above."
    except MemoryError:
        exit_status, message = 1, "Out of memory. Give the command more, and run it again."
        print(message, file=sys.stderr, flush=True)
    except Exception as error:
        exit_status, message = getattr(error, "exit_status", 1), explain(error)
        if isinstance(error, CommandError | OSError):
            print(message, file=sys.stderr, flush=True)
        else:
            traceback.print_exc()
    # Said before leaving MPI, which may hang or kill us.
    SlurmScript().give_verdict(exit_status, message)
    if World.joined:
        sys.stdout.flush()
        World.joined.leave(exit_status)
    sys.exit(exit_status)


def _start_logging() -> None:
    handler, logger = _ToStandardError(), logging.getLogger("bonsma_hpc")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", TIME_FORMAT))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # Where the home folder is read-only, importing matplotlib takes a temporary cache and says so.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
