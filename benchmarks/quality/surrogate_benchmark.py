"""Our search against its rivals on a model of recorded trainings, in seconds for each search.

A search sees the model's accuracies with noise. It is scored by what the model expects, without
noise and after a long training, of the networks that it took for its best. So luck earns nothing.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks.common import parser, print_table
from benchmarks.quality.accuracy_model import GOOD_WITHIN, AccuracyModel, held_out
from benchmarks.quality.recorded import BRIEF, LONGEST, Training, read_trainings
from benchmarks.quality.search_measure import ARMS, OURS, SHARES, WORK, print_leads
from benchmarks.quality.search_rivals import SIZES
from bonsma_hpc.algorithms.protocol import Scored
from bonsma_hpc.files import write_text
from bonsma_hpc.keys import digest
from bonsma_hpc.settings.loading import overlay, resolve
from bonsma_hpc.settings.names import PLUGIN
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.search_loop import SearchLoop
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result

FRAME_LENGTH, CLASSES, TRAINING_FRAMES = 128, 11, 114_400


def spec_of(arm: str, seed: int, work: float) -> SearchSpec:
    endless = {"max_work": work, "generations": 1000, "convergence_generations": 1000}
    choices, plugins = overlay(ARMS[arm], {"seed": seed, "search": endless}), {}
    if "algorithm" in choices:
        plugins[PLUGIN + arm], choices["algorithm"] = choices["algorithm"], PLUGIN + arm
    recipes = Recipes(resolve(choices), FRAME_LENGTH, TRAINING_FRAMES, (), "float32")
    return SearchSpec(recipes, CLASSES, plugins=plugins)


def search(spec: SearchSpec, model: AccuracyModel) -> dict[str, list[float]]:
    """For each share of its work, its score within each size: 0 if it had no such network."""
    loop, spent = SearchLoop(spec), 0
    history: list[tuple[float, Scored]] = []
    for batch in loop:
        accuracies = model.observed(batch) if batch else []
        loop.tell(batch, [Result(validation_accuracy=accuracy) for accuracy in accuracies])
        for trial, accuracy in zip(batch, accuracies, strict=True):
            spent += trial.work / spec.settings.search.max_work
            if trial.stage == "full":
                history.append((spent, Scored(trial.network, accuracy)))

    def score(share: float, size: int) -> float:
        fitting = [s for spent, s in history if spent <= share and s.parameters <= size]
        best = max(fitting, key=lambda scored: scored.accuracy, default=None)
        return float(model.expected([best.network], LONGEST)[0]) if best else 0.0

    return {str(share): [score(share, size) for size in SIZES] for share in (*SHARES.values(), 1)}


def print_error(trainings: list[Training], noise: float) -> None:
    accuracies = np.array([t.accuracy for t in trainings])
    errors, steps = held_out(trainings) - accuracies, np.array([t.steps for t in trainings])
    is_good = accuracies > accuracies[steps == BRIEF].max() - GOOD_WITHIN
    rows = []
    for length in np.unique(steps):
        among = is_good & (steps == length)
        figures = np.sqrt(np.mean(errors[among] ** 2)), accuracies[among].std()
        rows.append(
            [length, sum(steps == length), sum(among), *(f"{100 * f:.2f}" for f in figures)]
        )
    print_table(["Steps", "Trainings", "Good ones", "Held-out RMS error", "Their deviation"], rows)
    print(f"In points. From seed to seed, a training deviates by {100 * noise:.2f}.\n")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=30)
    options.add_argument("--first-seed", type=int, default=1000, help="0 to 11 guided tuning")
    options.add_argument("--work", type=float, default=WORK, help="for each search")
    options.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    chosen = options.parse_args()
    chosen.folder.mkdir(parents=True, exist_ok=True)
    trainings = read_trainings()
    model = AccuracyModel(trainings)

    def scores(arm: str, seed: int) -> dict[str, list[float]]:
        spec = spec_of(arm, seed, chosen.work)
        name = digest([spec.settings.model_dump(mode="json"), len(trainings)])[:16]
        kept: Path = chosen.folder / f"search-{name}.json"
        if not kept.exists():
            write_text(kept, json.dumps(search(spec, model)))
        return json.loads(kept.read_text())

    seeds = range(chosen.first_seed, chosen.first_seed + chosen.seeds)
    rows = {name: (OURS, share) for name, share in SHARES.items() if OURS in chosen.arms}
    rows |= {arm: (arm, 1) for arm in chosen.arms}
    found = {
        name: [scores(arm, s)[str(share)] for s in seeds] for name, (arm, share) in rows.items()
    }
    print_leads(found)
    print_error(trainings, model.noise)


if __name__ == "__main__":
    main()
