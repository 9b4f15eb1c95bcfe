"""The useful share of worker time in a study: the real master, on a simulated clock.

Accuracies are made up. Times come from a model that is fitted to the CPU time of real runs.
"""

import tempfile
from pathlib import Path

from benchmarks.common import generated, parser, print_table
from benchmarks.simulation import simulate
from bonsma_hpc.api.choices import read_request
from bonsma_hpc.master.preflight import Request
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.trials.trial import Result, Trial

STUDIES = Path(__file__).parents[2] / "examples" / "studies"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--timed-on", type=Path, nargs="+", required=True, metavar="RUN")
    options.add_argument("--studies", nargs="+", default=["ablation", "encodings", "baselines"])
    options.set_defaults(workers=64)
    chosen = options.parse_args()
    costs, rows = CostModel(), []
    for run in chosen.timed_on:
        for ended in StoredRun(run).trials:
            step_seconds = ended.cpu_seconds / ended.recipe.steps
            costs.observe(Trial(ended.network, ended.recipe), Result(step_seconds=step_seconds))
    for name in chosen.studies:
        common, study, _ = read_request(
            "compare", chosen.folder / "none", {"config": STUDIES / f"{name}.toml"}
        )
        with tempfile.TemporaryDirectory() as scratch:
            request = Request(Path(scratch), generated(chosen.folder), common, study=study)
            status, pool = simulate(request, chosen.workers, costs)
        share = pool.busy_seconds / (chosen.workers * pool.now)
        rows.append([name, status.searches, f"{status.trainings:,}", f"{share:.0%}"])
    print_table(["Study", "Searches", "Trainings", "Busy"], rows)


if __name__ == "__main__":
    main()
