"""How well work, which is arithmetic, stands in for the CPU time of a run's trainings."""

import argparse
from pathlib import Path

import numpy as np
from lab import RecordedRun, print_table

from bonsma_hpc.trials.work import FIXED_CHARGE, work_of


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("run", type=Path, help="a finished search")
    run = RecordedRun(options.parse_args().run)
    trainings = [training for batch in run.plan().batches for training in batch]
    seconds = np.array([run.result(training).cpu_seconds for training in trainings])
    macs = np.array([t.network.macs * t.recipe.steps * t.recipe.batch_size for t in trainings])
    measures = {
        "Work": np.array([work_of(training) for training in trainings]),
        "Without the activations": macs + FIXED_CHARGE,
        "MACs alone": macs,
    }
    rows = []
    for name, costs in measures.items():
        rates = np.log(costs / seconds)
        rows.append([name, f"{np.exp(rates.mean()):.1e}", f"{np.exp(rates.std()):.2f}"])
    print_table(["Measure", "For a CPU second", "Geometric standard deviation"], rows)
    print(f"The search's work: {measures['Work'].sum():.1e}")


if __name__ == "__main__":
    main()
