"""Writes the page of a run or a study, with its figures and tables beside it."""

import os
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import write_text
from bonsma_hpc.report.figures import COLOURS, Draw, Plot, keep_figure, keep_figures
from bonsma_hpc.report.front_figures import draw_by_snr, draw_confusion, draw_front, draw_offsets
from bonsma_hpc.report.network_drawing import draw_network
from bonsma_hpc.report.page import render
from bonsma_hpc.report.provenance import provenance
from bonsma_hpc.report.reported_run import ReportedRun
from bonsma_hpc.report.run_tables import keep_tables
from bonsma_hpc.report.search_figure import draw_search
from bonsma_hpc.report.study_report import study_body
from bonsma_hpc.report.timeline import draw_timeline
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import read_record
from bonsma_hpc.runs.status import read_status


def write_report(root: Path) -> Path:
    """Returns the page's path. Takes no lease, and is safe at any moment of a run."""
    status, layout = read_status(root), Layout(root)
    if not os.access(root, os.W_OK):
        raise BadInput(f"Cannot write in {root}. Copy the run folder, and report on the copy.")
    heading = {"root": root.resolve(), "written": datetime.now(UTC)}
    if not read_record(layout):
        write_text(layout.page, render("run_heading.html", status=status, **heading))
        return layout.page
    run = ReportedRun(root)
    layout.report.mkdir(exist_ok=True)
    if layout.study.exists():
        template, body = "study.html", study_body(run)
    else:
        template, body = "run.html", _body(run, layout.report)
    write_text(
        layout.page, render(template, status=run.status, **heading, **provenance(run), **body)
    )
    return layout.page


def _body(run: ReportedRun, folder: Path) -> dict[str, object]:
    return {
        "plots": _keep_plots(run, folder),
        "drawings": _keep_pages(
            folder / "networks.pdf",
            {p.number: partial(draw_network, p.network) for p in run.front if p.network},
        ),
        "confusions": _keep_pages(
            folder / "test-confusion.pdf",
            {p.number: partial(draw_confusion, run, p, found) for p, found in run.assessed},
        ),
        "tables": keep_tables(run, folder),
        "colours": COLOURS,
    }


def _keep_plots(run: ReportedRun, folder: Path) -> dict[str, Plot]:
    plots = {}
    for name, draw, height, has_content in (
        ("front", draw_front, 3.7, run.front and run.is_search),
        ("test-snr", draw_by_snr, 3.4, any(found.by_snr for _, found in run.assessed)),
        ("test-offsets", draw_offsets, 4.8, run.assessed),
        ("search", draw_search, 4.8, run.generations),
        ("timeline", draw_timeline, 2.0, run.trials and run.is_search),
    ):
        if has_content:
            plots[name] = keep_figure(folder / f"{name}.pdf", partial(draw, run), height=height)
        else:  # One that an earlier report left would show other networks.
            (folder / f"{name}.pdf").unlink(missing_ok=True)
    return plots


def _keep_pages(path: Path, draws: dict[int, Draw]) -> dict[int, Plot]:
    if not draws:
        path.unlink(missing_ok=True)
        return {}
    return dict(zip(draws, keep_figures(path, draws.values(), 4.6, 4.4), strict=True))
