"""Records real trainings on the field set, for the surrogate benchmark.

It covers where searches go: new networks, the field front of examples/networks, and then mostly the
offspring of those that did well for their size. Every network gets a brief training, and some also
a briefer one, longer ones or another seed.
"""

import gc
import lzma
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

from bonsma_hpc.cluster.trainer_handle import trainer_environment

# Some of a trainer's environment takes effect only when a process starts.
if "BONSMA_BENCHMARK" not in os.environ:
    os.execve(sys.executable, sys.orig_argv, trainer_environment(None) | {"BONSMA_BENCHMARK": "1"})

import keras
import numpy as np
from numpy.random import Generator

from benchmarks.common import generated, parser
from benchmarks.quality.recorded import (
    BATCH_SIZE,
    BRIEF,
    BRIEFEST,
    KEPT,
    LONG,
    LONGEST,
    Training,
    read_trainings,
)
from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.keys import generator_for
from bonsma_hpc.master.preflight import Job, Request, check_request
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.network_file import read_network
from bonsma_hpc.spaces.block_genome import BlockGenome
from bonsma_hpc.training import backend
from bonsma_hpc.training.batches import Part
from bonsma_hpc.training.loop import Splits, Surroundings, TrainingLoop
from bonsma_hpc.trials.trial import Trial

FOUNDERS = 85
EXAMPLES = Path(__file__).parents[2] / "examples" / "networks"
SIZES = (300, 14_000)
# A parent that is this much less accurate than another is chosen e times less often.
TEMPERATURE = 0.007

Train = Callable[[Network, int, int], float]
"""Takes a network, steps and a seed, and gives the validation accuracy."""
Known = dict[Network, tuple[BlockGenome, float]]


def recorder(job: Job, path: Path) -> Train:
    data, recipe = job.data, job.searches()[0].recipes.search
    frames = np.concatenate([block for _, block in data.dataset.blocks()])
    labels = data.dataset.labels.astype(np.int32)
    splits = Splits(*(Part(frames, labels, np.flatnonzero(data.split == n)) for n in range(3)))
    path.touch()
    done = {(t.network, t.steps, t.seed): t.accuracy for t in read_trainings(path)}

    def train(network: Network, steps: int, seed: int) -> float:
        if (network, steps, seed) not in done:
            budget = {"steps": steps, "batch_size": BATCH_SIZE, "seed": seed}
            whole = recipe.model_copy(update=budget | {"max_validation_frames": 0})
            result = TrainingLoop(Trial(network, whole), splits, Surroundings()).run()
            keras.backend.clear_session(free_memory=False)
            gc.collect()
            done[network, steps, seed] = accuracy = round(result.validation_accuracy, 5)
            seconds = round(result.cpu_seconds, 2)
            training = Training(network=network, accuracy=accuracy, cpu_seconds=seconds, **budget)
            with path.open("a") as lines:
                print(training.model_dump_json(), file=lines)
        return done[network, steps, seed]

    return train


def offspring(known: Known, limit: SizeLimit[BlockGenome], rng: Generator) -> BlockGenome:
    size = math.exp(rng.uniform(*np.log(SIZES)))
    near = [known[n] for n in known if size / 2.5 <= n.parameters <= size] or [*known.values()]
    odds = np.exp(np.array([accuracy for _, accuracy in near]) / TEMPERATURE)
    genome = near[rng.choice(len(near), p=odds / odds.sum())][0]
    if crossing := rng.random() < 0.35:
        best = sorted(known.values(), key=lambda each: -each[1])[: len(known) // 5]
        genome = limit.mate((genome, best[rng.integers(len(best))][0]), rng)[0]
    for _ in range(rng.integers(1, 5) - crossing):
        genome = limit.mutate(genome, rng)
    return genome


def survey(limit: SizeLimit[BlockGenome], train: Train, networks: int) -> None:
    known: Known = {}
    examples = [read_network(path) for path in sorted(EXAMPLES.glob("field-*.json"))]
    for place in range(networks):
        rng = generator_for("survey", place)
        if place >= FOUNDERS and examples:
            genome = limit.space.genome_of(examples.pop())
        elif place < FOUNDERS or rng.random() < 0.05:
            genome = limit.draw(rng)
        else:
            genome = offspring(known, limit, rng)
        if (network := limit.space.network(genome)) in known:
            continue
        known[network] = genome, train(network, BRIEF, 0)
        best = max(known[n][1] for n in known if n.parameters <= network.parameters)
        is_good = network.parameters >= SIZES[0] and best - known[network][1] < 0.015
        luck = rng.random()
        if luck < (0.12 if is_good else 0.02):
            train(network, LONG, 0)
        if is_good and luck < 0.008:
            train(network, LONGEST, 0)
        if luck > 0.96:
            train(network, BRIEFEST, 0)
            train(network, BRIEF, 1)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--data", type=Path, help="a field set, if not one generated here")
    options.add_argument("--networks", type=int, default=300)
    options.add_argument("--keep", action="store_true", help=f"replace {KEPT.name}")
    chosen = options.parse_args()
    chosen.folder.mkdir(parents=True, exist_ok=True)
    backend.configure(threads=1, memory_share=1.0)
    data = chosen.data or generated(chosen.folder, set_name="field")
    job = check_request(Request(chosen.folder / "none", data, {}))
    space = space_for(job.settings, job.facts.frame_length, len(job.facts.classes))
    path = chosen.folder / "trainings.jsonl"
    survey(SizeLimit(space, job.settings.search), recorder(job, path), chosen.networks)
    if chosen.keep:
        KEPT.write_bytes(lzma.compress(path.read_bytes()))


if __name__ == "__main__":
    main()
