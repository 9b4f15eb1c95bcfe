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

_FAILURES_LISTED, _TRAININGS_LISTED = 5, 16


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress_bar() -> Iterator[Callable[[Status], None]]:
    """Shown on a terminal only; a log has the timestamped lines."""
    bar = Progress(
        BarColumn(bar_width=16),
        TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task("starting", total=None)

    def show(status: Status) -> None:
        completed, total = _bar_length(status)
        bar.update(
            task, description=_progress(status, brief=True), completed=completed, total=total
        )

    with bar:
        yield show


def _bar_length(status: Status) -> tuple[int, int | None]:
    """The final training has the whole bar again."""
    if status.searches:
        return status.searches_done or 0, status.searches
    if status.final_steps:
        return status.final_steps_done or 0, status.final_steps
    completed = 0 if status.generation is None else status.generation + 1
    return completed, None if status.generations is None else status.generations + 1


def _progress(status: Status, brief: bool = False) -> str:
    """`brief` is for one line of a terminal, with no list of trainings below it."""
    if status.phase == "starting":
        return "starting the trainers"
    parts = [f"{status.trainings_done} of {status.trainings} trainings asked for are done"]
    if brief:
        parts = [f"{status.trainings_done} of {status.trainings} trainings"]
    if status.generation is not None and not (brief and status.final_steps):
        parts.insert(0, f"generation {status.generation} of {status.generations}")
    if status.searches:
        parts.insert(0, f"{status.searches_done} of {status.searches} searches have finished")
    if status.phase == "final" and status.state != "finished":
        steps, done = status.final_steps, status.final_steps_done or 0
        parts.append(f"final training at {100 * done // steps}%" if steps else "final training")
    elif brief and status.under_way:
        longest = status.under_way[0]
        parts.append(f"step {longest.steps_done:,} of {longest.steps:,}")
    if status.seconds_left:
        parts.append(f"about {duration(status.seconds_left)} left")
    return "; ".join(parts)


def print_status(status: Status, run: Path) -> None:
    print(f"State     {status.state}{f': {status.reason}' if status.reason else ''}")
    print(f"Progress  {_progress(status)}")
    for at, each in enumerate(status.under_way[:_TRAININGS_LISTED]):
        steps = f"step {each.steps_done:,} of {each.steps:,}"
        label = "" if at else "Training"
        print(f"{label:10}{each.id} ({each.parameters:,} parameters, {each.stage}): {steps}")
    if unlisted := status.under_way[_TRAININGS_LISTED:]:
        print(f"          and {len(unlisted)} more")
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

    def starred(name: str, member: FrontMember) -> str:
        return f"{name} *" if member.dominated_by else name

    if status.front:
        print_table(["Network", *headings], ([starred(m.id, m), *figures(m)] for m in status.front))
    if others:
        rows = ([starred(m.name, m), f"{m.steps:,}", *figures(m)] for m in others)
        print()
        print_table(["Other finished model", "Steps", *headings], rows)
    if any(member.dominated_by for member in status.with_models):
        print("\n* Dominated: another model is no larger, and no less accurate on validation.")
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
