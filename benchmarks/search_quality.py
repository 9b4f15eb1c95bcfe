"""Our search against random search and Optuna's NSGA-II: one space, trainer and budget of work."""

from dataclasses import dataclass, field, replace

import moocore
import numpy as np
from lab import Lab, generated, parser, print_table
from optuna_search import optuna_search
from scipy import stats

from bonsma_hpc.algorithms.dominance import pareto_front
from bonsma_hpc.algorithms.protocol import Evaluate, Scored, Search
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.master.evaluator import Batch, Job
from bonsma_hpc.report.study_results import holm, signed_rank_p
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.spaces.radio import RadioSpace
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.work import within_work

ARMS = ("bonsma", "random", "optuna", "optuna, tuned")
# Hypervolume leans on the smallest networks, so the table also gives accuracy at these sizes.
SIZES = (300, 1000, 3000)
ENDLESS = {"generations": 1000, "convergence_generations": 1000}
TASK = {
    "search": {"population": 8, "max_parameters": 3000, "max_macs": 100_000, **ENDLESS},
    "space": {"max_blocks": 4, "max_depth": 2, "max_dense_layers": 1},
    "training": {"steps": 600, "batch_size": 64, "max_validation_frames": 4000},
}


@dataclass
class Run:
    scores: list[Scored] = field(default_factory=list)
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    """For each training, so that one which is asked for twice counts once."""

    @property
    def front(self) -> list[Scored]:
        return pareto_front(self.scores, "parameters")

    def best_within(self, parameters: int) -> float:
        return max((s.accuracy for s in self.front if s.parameters <= parameters), default=0)

    def volume(self, floor: int) -> float:
        """The hypervolume if a network under `floor` parameters counted as that large."""
        points = [(s.error, np.log10(max(s.parameters, floor))) for s in self.front]
        return float(moocore.hypervolume(points, ref=(1, 6)))


def begin(arm: str, settings: Settings, frame_length: int, classes: int) -> Search:
    if arm.startswith("optuna"):
        space = RadioSpace(settings.space, frame_length, classes)
        return optuna_search(space, settings.search, settings.seed, arm.endswith("tuned"))
    return start_search(settings, frame_length, classes)


def job(search: Search, recipes: Recipes, run: Run) -> Job:
    scores = None
    while True:
        try:
            request = search.send(scores)
        except StopIteration:
            return
        scores = None
        if isinstance(request, Evaluate):
            trainings = recipes.for_request(request)
            results = yield Batch(trainings)
            assert results is not None
            scores = [
                Scored(network, result.validation_accuracy, result.diverged is not None, short)
                for (network, short), result in zip(request.entries, results, strict=True)
            ]
            run.scores += scores
            run.cpu_seconds |= {
                t.key: r.cpu_seconds for t, r in zip(trainings, results, strict=True)
            }


def report(trained: dict[str, list[Run]]) -> None:
    rows = [
        [
            arm,
            f"{np.mean([len(run.cpu_seconds) for run in runs]):.0f}",
            f"{np.mean([sum(run.cpu_seconds.values()) for run in runs]):.0f}",
            *(f"{np.median([run.best_within(size) for run in runs]):.1%}" for size in SIZES),
        ]
        for arm, runs in trained.items()
    ]
    print_table(["Arm", "Trainings", "CPU seconds", *(f"Best within {s:,}" for s in SIZES)], rows)
    for floor in (1, SIZES[0]):
        print(f"Hypervolume, with no credit for sizes under {floor}:")
        compare({arm: [run.volume(floor) for run in runs] for arm, runs in trained.items()})


def compare(volumes: dict[str, list[float]]) -> None:
    ours, *rivals = volumes
    leads = [np.subtract(volumes[ours], volumes[arm]) for arm in rivals]
    rows = [[ours, f"{np.mean(volumes[ours]):.3f}", "", "", "", ""]]
    for arm, lead, p in zip(rivals, leads, holm(list(map(signed_rank_p, leads))), strict=True):
        low, high = stats.ttest_1samp(lead, 0).confidence_interval()
        figures = f"{lead.mean():.3f}", f"{low:.3f} to {high:.3f}", f"{sum(lead > 0)}", f"{p:.3f}"
        rows.append([arm, f"{np.mean(volumes[arm]):.3f}", *figures])
    print_table(["Arm", "Hypervolume", "Our lead", "95% interval", "Our wins", "p"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=10)
    options.add_argument("--first-seed", type=int, default=11, help="1 and 2 guided tuning")
    options.add_argument("--work", type=float, default=2e12, help="for each search")
    chosen = options.parse_args()
    lab = Lab(chosen.folder, generated(chosen.folder), chosen.workers)
    facts = lab.intake.facts
    trained: dict[str, list[Run]] = {arm: [] for arm in ARMS}
    jobs = []
    for seed in range(chosen.first_seed, chosen.first_seed + chosen.seeds):
        for arm in ARMS:
            algorithm = "random" if arm == "random" else "bonsma"
            settings = resolve(TASK | {"seed": seed, "algorithm": algorithm})
            recipes = replace(lab.recipes, settings=settings)
            search = begin(arm, settings, facts.frame_length, len(facts.classes))
            trained[arm].append(Run())
            jobs.append(job(within_work(search, recipes, chosen.work), recipes, trained[arm][-1]))
    lab.work(jobs)
    report(trained)


if __name__ == "__main__":
    main()
