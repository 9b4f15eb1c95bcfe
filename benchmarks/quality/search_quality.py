"""Our search against random search and Optuna, with real trainings: one space, trainer and budget.

Each search's best network within each size is trained afresh and scored on the test split, so a
lucky trial earns nothing. Ours with less work costs only those trainings: it is the same search.
"""

import logging
from pathlib import Path

import bonsma_hpc as bonsma
from benchmarks.common import generated, parser
from benchmarks.quality.search_measure import ARMS, OURS, SHARES, WORK, print_leads
from benchmarks.quality.search_rivals import SIZES
from bonsma_hpc.report.study_results import read_arms
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.status import most_accurate


def best_within(outcome: Outcome, parameters: int) -> float:
    """The test accuracy of the model that a user would choose, by validation."""
    fitting = [member for member in outcome.front if member.parameters <= parameters]
    return most_accurate(fitting).test_accuracy if fitting else 0


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--data", type=Path, help="a field set, if not one generated here")
    options.add_argument("--seeds", type=int, default=6)
    options.add_argument("--first-seed", type=int, default=2000)
    options.add_argument("--work", type=float, default=WORK, help="for each search")
    options.add_argument("--final-steps", type=int, default=1000)
    options.add_argument("--rivals", nargs="+", choices=ARMS, default=["random", "nsga2"])
    options.add_argument("--only-equal-work", action="store_true")
    chosen = options.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bonsma_hpc").setLevel(logging.INFO)
    shares = {} if chosen.only_equal_work else SHARES
    config = {
        "search": {"max_work": chosen.work},
        # The most accurate comes first, and may be larger than any of the sizes.
        "final": {"steps": chosen.final_steps, "wanted_parameters": SIZES, "networks": 4},
        "seeds": range(chosen.first_seed, chosen.first_seed + chosen.seeds),
        "arms": [{"name": arm} | ARMS[arm] for arm in (OURS, *chosen.rivals)]
        + [{"name": arm, "search": {"max_work": s * chosen.work}} for arm, s in shares.items()],
    }
    data = chosen.data or generated(chosen.folder, set_name="field")
    study = bonsma.compare(chosen.folder / "study", data, config=config, workers=chosen.workers)
    print_leads(
        {
            arm.name: [
                [best_within(found, size) for size in SIZES] for found in arm.outcomes.values()
            ]
            for arm in read_arms(study.path)
        }
    )


if __name__ == "__main__":
    main()
