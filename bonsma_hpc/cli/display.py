"""Statuses, fronts and estimates as people read them."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column, Table

from bonsma_hpc.runs.status import FrontMember, Status

if TYPE_CHECKING:
    from bonsma_hpc.planning.dry_run import Estimate

_FAILURES_LISTED = 5


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress_bar() -> Iterator[Callable[[Status], None]]:
    """Shown on a terminal only; a log has the timestamped lines."""
    bar = Progress(
        BarColumn(),
        TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task("starting", total=None)

    def show(status: Status) -> None:
        completed = 0 if status.generation is None else status.generation + 1
        total = None if status.generations is None else status.generations + 2
        bar.update(
            task,
            description=_progress(status),
            completed=status.searches_done or completed,
            total=status.searches or total,
        )

    with bar:
        yield show


def _progress(status: Status) -> str:
    if status.phase == "starting":
        return "starting the trainers"
    parts = [f"{status.trainings_done} of {status.trainings} trainings asked for are done"]
    if status.generation is not None:
        parts.insert(0, f"generation {status.generation} of {status.generations}")
    if status.searches:
        parts.insert(0, f"{status.searches_done} of {status.searches} searches have finished")
    if status.phase == "final" and status.state != "finished":
        parts.append("in the final training")
    if status.seconds_left:
        parts.append(f"about {duration(status.seconds_left)} left")
    return "; ".join(parts)


def print_status(status: Status, run: Path) -> None:
    print(f"State     {status.state}{f': {status.reason}' if status.reason else ''}")
    print(f"Progress  {_progress(status)}")
    print(f"Used      {status.gpu_hours:.3g} GPU-hours (on CPUs, worker-hours)")
    if status.faults:
        print(f"Faults    {status.faults}, the last: {status.last_fault}")
    if status.diverged:
        print(f"Diverged  {len(status.diverged)} networks")
        for failure in status.diverged[-_FAILURES_LISTED:]:
            print(f"          {failure.id}: {failure.reason}")
    if status.searches:
        print("Results   `bonsma report` shows the searches that have finished")
    elif status.front or status.models:
        print()
        print_front(status, run)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    figures = (Column(heading, justify="right") for heading in headings[1:])
    table = Table(headings[0], *figures, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False).print(table)


def print_front(status: Status, run: Path) -> None:
    others = status.other_models
    has_shares = any(member.test_share is not None for member in (*status.front, *others))
    headings = ["Parameters", "MACs", "Validation", "Test", *["Test frames right"] * has_shares]

    def figures(member: FrontMember) -> list[str]:
        accuracies = member.validation_accuracy, member.test_accuracy, member.test_share
        shares = ("-" if share is None else f"{share:.1%}" for share in accuracies)
        return [f"{member.parameters:,}", f"{member.macs:,}", *shares][: len(headings)]

    if status.front:
        print_table(["Network", *headings], ([m.id, *figures(m)] for m in status.front))
    if others:
        rows = ([model.name, f"{model.steps:,}", *figures(model)] for model in others)
        print()
        print_table(["Other finished model", "Steps", *headings], rows)
    if has_shares:
        print("\nThe classes are unequal. In Validation and Test, each counts equally.")
    if model := status.best.model:
        print(f"\nThe most accurate on validation is {run / model}")


def print_study(study: Path) -> None:
    from bonsma_hpc.report.study_results import read_arms
    from bonsma_hpc.report.study_tables import study_tables
    from bonsma_hpc.report.typeset import markdown

    for table in study_tables(read_arms(study)):
        print(markdown(table))


def print_estimate(estimate: "Estimate") -> None:
    total = estimate.search_seconds + estimate.final_seconds
    print(f"Workers   {estimate.workers}, timed on {estimate.hardware}")
    if estimate.trainings:
        searching = duration(estimate.search_seconds)
        print(f"Search    about {estimate.trainings} trainings, {searching}")
    for arm, work in estimate.work.items():
        print(f"Work      about {work:.1e}{f' for each seed of {arm}' if arm else ''}")
    print(
        f"Final     about {estimate.final_trainings} trainings, {duration(estimate.final_seconds)}"
    )
    hours = estimate.gpu_hours
    print(f"Total     {duration(total)}, or {hours:.3g} GPU-hours (on CPUs, worker-hours)")
    print("The real search will meet other networks, so allow a factor of two either way.")
    print(f"A cap that is unlikely to cut it short: --max-gpu-hours {2.5 * hours:.2g}")
