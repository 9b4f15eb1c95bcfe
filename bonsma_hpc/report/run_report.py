"""Writes the page of a run or a study, with its figures and tables beside it."""

import os
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import write_text
from bonsma_hpc.report.downloads import keep_rows
from bonsma_hpc.report.figures import COLOURS, Plot, keep_figures
from bonsma_hpc.report.front_figures import draw_by_snr, draw_confusion, draw_front, draw_offsets
from bonsma_hpc.report.network_drawing import draw_network
from bonsma_hpc.report.page import render
from bonsma_hpc.report.provenance import provenance
from bonsma_hpc.report.reported_run import ReportedRun
from bonsma_hpc.report.run_tables import run_tables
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
    drawings = {p.number: partial(draw_network, p.network) for p in run.picks if p.network}
    confusions = {p.number: partial(draw_confusion, run, p, found) for p, found in run.assessed}
    return {
        "plots": _keep_plots(run, folder),
        "drawings": keep_figures(folder / "networks.pdf", drawings, 4.4, width=4.6),
        "confusions": keep_figures(folder / "test-confusion.pdf", confusions, 4.4, width=4.6),
        "tables": keep_rows(folder, run_tables(run)),
        "colours": COLOURS,
    }


def _keep_plots(run: ReportedRun, folder: Path) -> dict[str, Plot]:
    plots: dict[str, Plot] = {}
    for name, draw, height, has_content in (
        ("front", draw_front, 3.7, run.front and run.is_search),
        ("test-snr", draw_by_snr, 3.4, any(found.by_snr for _, found in run.assessed)),
        ("test-offsets", draw_offsets, 4.8, run.assessed),
        ("search", draw_search, 4.8, run.generations),
        ("timeline", draw_timeline, 2.0, run.trials and run.is_search),
    ):
        draws = {name: partial(draw, run)} if has_content else {}
        plots |= keep_figures(folder / f"{name}.pdf", draws, height)
    return plots
