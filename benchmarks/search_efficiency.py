"""The CPU time that `fast` needs to reach the hypervolume that the paper's search ends with.

The task is the baseline set cut to 30 frames a cell, a population of 6 and 10,000 parameters. The
paper's epochs shrink with the data, so the steps of `fast` are cut by the same factor.
"""

import subprocess
from pathlib import Path

from lab import RecordedRun, bonsma_command, generated, parser, print_table

from bonsma_hpc.algorithms.dominance import hypervolume, pareto_front
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.settings.schema import PRESETS

SEEDS = (1, 2, 3)
PER_CELL = 30
TASK = ["--population", 6, "--max-parameters", 10_000, "--final-steps", 0]
PAPER = 'preset = "paper"\nsearch.generations = 2\n'
ARMS = {
    "paper": PAPER,
    "paper-tuned": PAPER
    + 'training = {learning_rate = 0.01, schedule = "cosine", clip_norm = 1.0, '
    + "scale_input = true, augment = true}",
    "fast": "search = {screening = 1, race_floor = 0.7}\nspace.resize_probability = 0\n"
    f"training.steps = {PRESETS['fast']['training']['steps'] * PER_CELL // 1000}",
}


def curve(folder: Path, arm: str, seed: int) -> list[tuple[float, float]]:
    """CPU seconds and hypervolume after each batch."""
    run, config = folder / f"{arm}-{seed}", folder / f"{arm}.toml"
    data = generated(folder, PER_CELL)
    config.write_text(ARMS[arm])
    options = ["--data", data, "--config", config, "--seed", seed, "--workers", 1, *TASK]
    subprocess.run(bonsma_command("search", run, *options), check=True, stdout=subprocess.DEVNULL)
    recorded = RecordedRun(run)
    seconds, points = 0.0, []
    front: list[Scored] = []
    for batch in recorded.plan().batches:
        seconds += sum(recorded.result(training).cpu_seconds for training in batch)
        full = [t.network for t in batch if t.recipe == recorded.recipes.search]
        front = pareto_front([*front, *(recorded.score(n, False) for n in full)], "parameters")
        points.append((seconds, hypervolume(front, "parameters")))
    return points


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=ARMS, nargs="+", help="run these arms, and stop")
    chosen = options.parse_args()
    rows = []
    for seed in SEEDS:
        curves = {arm: curve(chosen.folder, arm, seed) for arm in chosen.only or ARMS}
        if chosen.only:
            continue
        for arm, points in curves.items():
            spent, volume = points[-1]
            reached = next((at for at, ours in curves["fast"] if ours >= volume), None)
            share = f"{reached / spent:.2f}" if reached else "never"
            rows.append(
                [seed, arm, f"{volume:.2f}", f"{spent:.0f}", "" if arm == "fast" else share]
            )
    print_table(["Seed", "Arm", "Hypervolume", "CPU seconds", "Share that fast needs"], rows)


if __name__ == "__main__":
    main()
