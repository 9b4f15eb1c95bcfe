"""`bonsma search`, `train` and `compare`: each calls the API's function of its name."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bonsma_hpc
from bonsma_hpc.cli import display
from bonsma_hpc.cli.flags import stop_signal, with_flags
from bonsma_hpc.master.options import CompareOptions, SearchOptions, TrainOptions
from bonsma_hpc.runs.layout import Layout

Folder = Annotated[Path, typer.Argument(help="The run folder: a new one, or one to resume.")]
Data = Annotated[Path, typer.Option(help="A data set, or a source for `data import`.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Estimate the cost; write nothing.")]


@with_flags(SearchOptions)
def search(run: Folder, data: Data, dry_run: DryRun = False, **options: Any) -> None:
    """Search for small, accurate networks, then train and test the best. Run again to resume."""
    _call("search", run, data=data, dry_run=dry_run, **options)


@with_flags(TrainOptions)
def train(
    run: Folder,
    data: Data,
    network: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE.json",
            help="lstm, resnet, resnext or cnn (the paper's baselines), ulcnn or pet-cgdnn (recent "
            "rivals), or a file from a run's networks folder. With --from RUN, one of its models.",
        ),
    ] = None,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """Train and test one network, afresh or --from a model. Run again to resume."""
    _call("train", run, data=data, network=network, dry_run=dry_run, **options)


@with_flags(CompareOptions)
def compare(study: Folder, data: Data, dry_run: DryRun = False, **options: Any) -> None:
    """Run algorithms, ablations and baselines over several seeds, and compare them."""
    _call("compare", study, data=data, dry_run=dry_run, **options)


def _call(function: str, run: Path, **options: Any) -> None:
    with display.progress_bar() as show:
        hooks = {"should_stop": stop_signal(), "on_status": show}
        result = getattr(bonsma_hpc, function)(run, **options, **hooks)
    if options["dry_run"]:
        display.print_estimate(result)
        return
    if function == "compare":
        display.print_study(run)
    else:
        display.print_front(result.status, run)
    print(f"The report is {Layout(run).page}")
