"""Our search against random search and Optuna's NSGA-II: one space, trainer and budget of work."""

import logging
from collections import defaultdict
from pathlib import Path

import moocore
import numpy as np
from scipy import stats

import bonsma_hpc as bonsma
from benchmarks.common import generated, parser, print_table
from benchmarks.quality.optuna_search import optuna_search, tuned_optuna_search
from bonsma_hpc.report.study_results import holm, read_arms, signed_rank_p
from bonsma_hpc.runs.events import BatchAsked
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.reader import StoredRun

ARMS = [
    {"name": "bonsma"},
    {"name": "random", "algorithm": "random"},
    {"name": "optuna", "algorithm": optuna_search},
    {"name": "optuna, tuned", "algorithm": tuned_optuna_search},
]
# Hypervolume leans on the smallest networks, so the table also gives accuracy at these sizes.
SIZES = (300, 1000, 3000)
SEARCH = {"population": 8, "max_parameters": 3000, "max_macs": 100_000}
TASK = {
    "space": {"max_blocks": 4, "max_depth": 2, "max_dense_layers": 1},
    "training": {"steps": 600, "batch_size": 64, "max_validation_frames": 4000},
    "final": {"steps": 0},
}


def best_within(outcome: Outcome, parameters: int) -> float:
    fitting = (member for member in outcome.front if member.parameters <= parameters)
    return max((member.validation_accuracy for member in fitting), default=0)


def volume(outcome: Outcome, floor: int) -> float:
    """The hypervolume if a network under `floor` parameters counted as that large."""
    points = [
        (1 - m.validation_accuracy, np.log10(max(m.parameters, floor))) for m in outcome.front
    ]
    return float(moocore.hypervolume(points, ref=(1, 6)))


def cpu_seconds(study: Path) -> dict[tuple[str | None, int | None], float]:
    """By arm and seed. A trial counts once for each search that asked for it."""
    run, keys = StoredRun(study), defaultdict(set)
    seconds = {trial.key: trial.cpu_seconds for trial in run.trials}
    for event in run.events:
        if isinstance(event, BatchAsked):
            keys[event.arm, event.seed].update(event.keys)
    return {search: sum(seconds.get(key, 0) for key in asked) for search, asked in keys.items()}


def report(study: Path) -> None:
    arms, seconds = {arm.name: arm.outcomes for arm in read_arms(study)}, cpu_seconds(study)
    rows = [
        [
            arm,
            f"{np.mean([outcome.tallies[-1].trainings for outcome in outcomes.values()]):.0f}",
            f"{np.mean([seconds[arm, seed] for seed in outcomes]):.0f}",
            *(f"{np.median([best_within(o, n) for o in outcomes.values()]):.1%}" for n in SIZES),
        ]
        for arm, outcomes in arms.items()
    ]
    print_table(["Arm", "Trainings", "CPU seconds", *(f"Best within {s:,}" for s in SIZES)], rows)
    for floor in (1, SIZES[0]):
        print(f"Hypervolume, with no credit for sizes under {floor}:")
        compare({arm: [volume(o, floor) for o in found.values()] for arm, found in arms.items()})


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
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bonsma_hpc").setLevel(logging.INFO)
    seeds = range(chosen.first_seed, chosen.first_seed + chosen.seeds)
    config = TASK | {"search": SEARCH | {"max_work": chosen.work}, "seeds": seeds, "arms": ARMS}
    data = generated(chosen.folder, set_name="field")
    report(
        bonsma.compare(chosen.folder / "study", data, config=config, workers=chosen.workers).path
    )


if __name__ == "__main__":
    main()
