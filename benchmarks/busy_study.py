"""The useful share of worker time in a study: the real master, on a simulated clock.

Accuracies are made up. Times come from a model that is fitted to the CPU time of real runs.
"""

import logging
import tempfile
from pathlib import Path

from lab import generated, parser, print_table
from pydantic import TypeAdapter
from simulated_job import simulate

from bonsma_hpc.master.preflight import Request
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.runs.journal import read_entries
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.settings.study import read_study_file
from bonsma_hpc.trials.trial import Result, Trial

STUDIES = Path(__file__).parents[1] / "examples" / "studies"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--timed-on", type=Path, nargs="+", required=True, metavar="RUN")
    options.add_argument("--studies", nargs="+", default=["ablation", "encodings", "baselines"])
    options.set_defaults(workers=64)
    chosen = options.parse_args()
    logging.disable(logging.INFO)
    costs, trainings = CostModel(), TypeAdapter(Trial)
    for run in chosen.timed_on:
        for entry in read_entries(Layout(run).journal):
            if entry["type"] == "result":
                training = trainings.validate_python(entry)
                step_seconds = entry["cpu_seconds"] / training.recipe.steps
                costs.observe(training, Result(step_seconds=step_seconds))
    rows = []
    for name in chosen.studies:
        common, study = read_study_file(STUDIES / f"{name}.toml")
        with tempfile.TemporaryDirectory() as scratch:
            request = Request(Path(scratch), generated(chosen.folder), common, study=study)
            status, pool = simulate(request, chosen.workers, costs)
        share = pool.busy_seconds / (chosen.workers * pool.now)
        rows.append([name, status.searches, f"{status.trainings:,}", f"{share:.0%}"])
    print_table(["Study", "Searches", "Trainings", "Busy"], rows)


if __name__ == "__main__":
    main()
