"""What a study's page shows; its figures and tables are also saved beside it."""

import json

from bonsma_hpc.report.downloads import keep_rows
from bonsma_hpc.report.reported_run import ReportedRun
from bonsma_hpc.report.study_figures import study_figures
from bonsma_hpc.report.study_results import read_arms, search_rows
from bonsma_hpc.report.study_tables import study_tables
from bonsma_hpc.report.typeset import keep_table
from bonsma_hpc.settings.loading import flatten
from bonsma_hpc.settings.schema import Settings


def study_body(run: ReportedRun) -> dict[str, object]:
    layout = run.layout
    arms = read_arms(layout.root)
    return {
        "arms": arms,
        "tables": [(table, keep_table(layout.report, table)) for table in study_tables(arms)],
        "plots": study_figures(run, arms),
        "differences": [_differences(arm.settings, run.settings) for arm in arms],
        "details": keep_rows(
            layout.report, {"searches.csv": search_rows(arms), "evaluations.csv": run.trial_rows()}
        ),
    }


def _differences(settings: Settings, shared: Settings) -> list[str]:
    others = flatten(shared)
    return [
        f"{name} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in flatten(settings).items()
        if value is not None and value != others[name]
    ]
