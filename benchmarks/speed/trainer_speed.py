"""Our trainer beside PyTorch on one core, on seeded networks of the default space.

It needs PyTorch, and a C++ compiler for `torch.compile`. Full trials run whole; short and
final trainings are worked out from their measured set-up, step and validation times.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import mean
from typing import get_args

import numpy as np

from benchmarks.common import print_table
from benchmarks.speed.engines import Engine, Engines
from benchmarks.speed.timing import Timing
from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.data.generate import generate
from bonsma_hpc.data.split import TRAIN, VALIDATION
from bonsma_hpc.files import replacing
from bonsma_hpc.keys import generator_for
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.networks.layers import Conv, GlobalPool, Norm
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.signals.settings import DEFAULT_PER_CELL
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Stage, Trial

SMALL_PARAMETERS = 2000


@dataclass(frozen=True)
class Comparison:
    trial: Trial
    timings: dict[Engine, Timing]

    def seconds(self, engine: Engine) -> float:
        return self.timings[engine].seconds(self.trial.recipe)

    @property
    def rival(self) -> Engine:
        return min((engine for engine in self.timings if engine != "ours"), key=self.seconds)


def seeded_network(spec: SearchSpec, seed: int) -> Network:
    space = space_for(spec.settings, spec.recipes.frame_length, spec.classes)
    return space.network(SizeLimit(space, spec.settings.search).draw(generator_for(seed)))


def prepare(folder: Path, length: int, per_cell: int) -> tuple[SearchSpec, Engines]:
    source = folder / f"field-{length}-{per_cell}.h5"
    if not source.exists():
        generate(source, "field", per_cell, options={"frame_length": length})
    job = check_request(Request(folder / "none", source, {}))
    dataset, frames = job.data.dataset, source.with_suffix(".npy")
    if not frames.exists():
        with replacing(frames) as unfinished, unfinished.open("wb") as file:
            np.save(file, np.concatenate([block for _, block in dataset.blocks()]))
    rows = (np.flatnonzero(job.data.split == part) for part in (TRAIN, VALIDATION))
    (spec,) = job.searches()
    builder = NetworkBuilder(length)
    for layer in (Conv(5, 3, "relu"), Norm(), GlobalPool("average")):
        builder.add(layer)
    warm_up = Trial(builder.finish(spec.classes), spec.recipes.short)
    return spec, Engines(frames, (dataset.labels.astype(np.int32), *rows), warm_up)


def compare(engines: Engines, spec: SearchSpec, network: Network) -> list[Comparison]:
    recipes = spec.recipes
    short = Trial(network, recipes.short, "short")
    full, final = (
        Trial(network, recipes.search),
        Trial(network, recipes.final_for(network), "final"),
    )
    compiled = engines.sample("compiled", final)
    comparisons = []
    for trial in (short, full, final):
        timings: dict[Engine, Timing] = {
            engine: engines.sample(engine, final) if trial is final else engines.whole(engine, full)
            for engine in ("ours", "eager")
        }
        # Another batch size is compiled only if it could win: compiling alone may take longer.
        if timings["eager"].seconds(trial.recipe) > compiled.setup:
            timings["compiled"] = engines.sample("compiled", trial)
        comparisons.append(Comparison(trial, timings))
    return comparisons


def check(engines: Engines, comparison: Comparison) -> list[list[object]]:
    """The worked-out times beside those of the same trainings run whole."""
    trial, rows = comparison.trial, []
    for engine, timing in comparison.timings.items():
        costs = timing.validation_seconds(trial.recipe)
        compiles_validation = [True] if min(costs) < costs[0] else []
        whole = engines.whole(engine, trial, *compiles_validation)
        seconds = (f"{x.seconds(trial.recipe):.1f}" for x in (timing, whole))
        names = trial.network.frame_length, trial.network.parameters, trial.stage, engine
        rows.append([*names, *seconds, f"{whole.accuracy:.1%}"])
    return rows


def speed_up(group: Sequence[Comparison]) -> str:
    if not group:
        return ""
    return f"{sum(x.seconds(x.rival) for x in group) / sum(x.seconds('ours') for x in group):.2f}"


def summary(group: Sequence[Comparison]) -> dict[str, object]:
    """Of one frame length and one training."""
    trial = group[0].trial
    # A backward pass costs about two forward ones.
    flop = sum(6 * x.trial.network.macs * x.trial.recipe.batch_size for x in group)
    our_steps = sum(x.timings["ours"].step for x in group)
    rival_steps = sum(x.timings[x.rival].step for x in group)
    small = [x for x in group if x.trial.network.parameters < SMALL_PARAMETERS]
    return {
        "Frame length": f"{trial.network.frame_length:,}",
        "Training": trial.stage,
        "Ours, s": f"{mean(x.seconds('ours') for x in group):.1f}",
        "PyTorch, s": f"{mean(x.seconds(x.rival) for x in group):.1f}",
        "Compiled": f"{sum(x.rival == 'compiled' for x in group)} of {len(group)}",
        "Speed-up": speed_up(group),
        "Lowest": min((speed_up([x]) for x in group), key=float),
        f"Under {SMALL_PARAMETERS:,} parameters": speed_up(small),
        "Our GFLOP/s": f"{flop / our_steps / 1e9:.1f}",
        "PyTorch's": f"{flop / rival_steps / 1e9:.1f}",
    }


def accuracies(full: Sequence[Comparison]) -> list[object]:
    ours, eager = (np.array([x.timings[name].accuracy for x in full]) for name in ("ours", "eager"))
    error = (ours - eager).std(ddof=1) / len(full) ** 0.5 if len(full) > 1 else np.nan
    difference = f"{100 * (ours - eager).mean():+.1f} ± {100 * error:.1f}"
    length = full[0].trial.network.frame_length
    return [f"{length:,}", f"{ours.mean():.1%}", f"{eager.mean():.1%}", difference]


def _describe(seed: int, comparison: Comparison) -> None:
    network, stage = comparison.trial.network, comparison.trial.stage
    times = (
        f"{engine} {comparison.seconds(engine):.1f} s (set-up {timing.setup:.2f} s, step "
        f"{1000 * timing.step:.2f} ms, validation {timing.validations[-1][1]:.2f} s)"
        for engine, timing in comparison.timings.items()
    )
    title = f"{network.frame_length} samples, seed {seed}, {network.parameters} parameters, {stage}"
    print(f"{title}:", "; ".join(times), file=sys.stderr)


def _options() -> argparse.Namespace:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path, help="for data and results; run again to resume")
    options.add_argument("--networks", type=int, default=20)
    options.add_argument("--lengths", type=int, nargs="+", default=[128, 1024])
    options.add_argument("--per-cell", type=int, default=DEFAULT_PER_CELL)
    options.add_argument(
        "--whole",
        nargs="+",
        choices=["short", "final"],
        default=[],
        help="also run these trainings whole, to check the arithmetic; use few networks",
    )
    chosen = options.parse_args()
    if chosen.networks < 1:
        options.error("--networks must be at least 1")
    if not find_spec("torch"):
        options.error("this benchmark needs PyTorch: pip install torch")
    return chosen


def main() -> None:
    chosen = _options()
    chosen.folder.mkdir(parents=True, exist_ok=True)
    summaries, accuracy_rows, checks, gflops = [], [], [], 0.0
    for length in chosen.lengths:
        spec, engines = prepare(chosen.folder, length, chosen.per_cell)
        groups: dict[Stage, list[Comparison]] = {stage: [] for stage in get_args(Stage)}
        with engines:
            for seed in range(chosen.networks):
                for comparison in compare(engines, spec, seeded_network(spec, seed)):
                    _describe(seed, comparison)
                    groups[comparison.trial.stage].append(comparison)
                    if comparison.trial.stage in chosen.whole:
                        checks += check(engines, comparison)
            gflops = gflops or engines.matrix_product_gflops()
        summaries += map(summary, groups.values())
        accuracy_rows.append(accuracies(groups["full"]))
    print_table(list(summaries[0]), [list(row.values()) for row in summaries])
    header = ["Frame length", "Our accuracy", "PyTorch's", "Difference, with its standard error"]
    print_table(header, accuracy_rows)
    if checks:
        header = ["Frame length", "Parameters", "Training", "Engine", "Worked out, s", "Whole, s"]
        print_table([*header, "Accuracy"], checks)
    print(f"A large matrix product: {gflops:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
