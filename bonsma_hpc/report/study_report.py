"""What a study's page shows; its figures and tables are also saved beside it."""

import json

from bonsma_hpc.report.run_tables import Rows, evaluations, keep_rows
from bonsma_hpc.report.stored_run import StoredRun
from bonsma_hpc.report.study_figures import study_figures
from bonsma_hpc.report.study_results import ArmResults, read_arms
from bonsma_hpc.report.study_tables import study_tables
from bonsma_hpc.report.typeset import keep_table
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.settings.loading import flatten
from bonsma_hpc.settings.schema import Settings


def study_body(layout: Layout, run: StoredRun) -> dict[str, object]:
    arms = read_arms(layout.root)
    return {
        "arms": arms,
        "tables": [(table, keep_table(layout.report, table)) for table in study_tables(arms)],
        "figures": study_figures(layout.report, arms),
        "differences": [_differences(arm.settings, run.settings) for arm in arms],
        "details": keep_rows(
            layout.report, {"searches.csv": _searches(arms), "evaluations.csv": evaluations(run)}
        ),
    }


def _searches(arms: list[ArmResults]) -> Rows:
    for arm in arms:
        for seed, winner in arm.winners.items():
            outcome = arm.outcomes[seed]
            yield (
                {"arm": arm.name, "seed": seed}
                | winner.model_dump(exclude={"by_snr"})
                | dict(outcome.tallies[-1])
                | {"seconds": outcome.seconds}
            )


def _differences(settings: Settings, shared: Settings) -> list[str]:
    given = settings.network
    named = settings.model_copy(update={"network": getattr(given, "id", given)})
    others = flatten(shared)
    return [
        f"{name} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in flatten(named).items()
        if value is not None and value != others[name]
    ]
