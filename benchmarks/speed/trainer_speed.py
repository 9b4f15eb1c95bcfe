"""Our trainer against plain Keras, on random networks of the paper's space.

Both run in this process, one network after another, with the same data, recipe and steps. Plain
Keras has a Conv1D for each branch, float32 and `fit`. On a CPU the clock is CPU time.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bonsma_hpc.cluster.host import Host
from bonsma_hpc.cluster.trainer_handle import trainer_environment

# Some of a trainer's environment takes effect only when a process starts.
if "BONSMA_BENCHMARK" not in os.environ:
    environment = trainer_environment(next(iter(Host.here().gpus), None))
    os.execve(sys.executable, sys.orig_argv, environment | {"BONSMA_BENCHMARK": "1"})

import keras
import numpy as np

from benchmarks.common import generated, parser, print_table
from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.keys import digest, generator_for
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.training import backend
from bonsma_hpc.training.batches import Part
from bonsma_hpc.training.feed import resident_frames
from bonsma_hpc.training.learner import WARM_UP_SHARE
from bonsma_hpc.training.loop import Splits, Surroundings, TrainingLoop
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.training.trainer import describe_cpu
from bonsma_hpc.trials.trial import Recipe, Trial

GPU = backend.configure(threads=1, memory_share=1.0)
HARDWARE, BFLOAT16 = (GPU.name, GPU.bfloat16) if GPU else describe_cpu()
CLOCK = time.monotonic if GPU else time.process_time
SAMPLES_PER_BATCH = 32_768
VALIDATION_BATCHES = 4


def load(folder: Path, set_name: str) -> tuple[Splits, int]:
    request = Request(folder / "none", generated(folder, 40, set_name), {})
    data = check_request(request).data
    frames = np.concatenate([block for _, block in data.dataset.blocks()])
    labels = data.dataset.labels.astype(np.int32)
    parts = (Part(frames, labels, np.flatnonzero(data.split == part)) for part in range(3))
    return Splits(*parts), len(data.dataset.classes)


def timed(train: Callable[[Callable[[int], None]], float], steps: int) -> dict[str, float]:
    began, marks = CLOCK(), {}
    accuracy = train(lambda step: marks.setdefault(step, CLOCK()))
    first, last = min(marks), max(marks)
    step_seconds = (marks[last] - marks[first]) / (last - first)
    return {"seconds": CLOCK() - began, "step": step_seconds, "accuracy": accuracy}


def ours(training: Trial, splits: Splits, mark: Callable[[int], None]) -> float:
    resident = resident_frames(splits.train, GPU.memory_bytes if GPU else None)
    around = Surroundings(on_step=lambda step, saved: mark(step), resident=resident)
    return TrainingLoop(training, splits, around).run().validation_accuracy


def plain(training: Trial, splits: Splits, mark: Callable[[int], None]) -> float:
    recipe = training.recipe
    warm_up = round(recipe.steps * WARM_UP_SHARE)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, recipe.steps - warm_up, warmup_target=recipe.learning_rate, warmup_steps=warm_up
    )
    model = plain_model(training.network, recipe)
    optimiser = keras.optimizers.Adam(schedule, global_clipnorm=recipe.clip_norm)
    model.compile(optimiser, "sparse_categorical_crossentropy")
    order = np.random.default_rng(0).permutation(len(splits.train))
    places = np.resize(order, recipe.steps * recipe.batch_size)
    marker = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: mark(step + 1))
    frames, labels = splits.train.frames(places), splits.train.labels(places)
    model.fit(frames, labels, recipe.batch_size, verbose=0, shuffle=False, callbacks=[marker])
    validation = splits.validation.at_most(recipe.max_validation_frames)
    places = np.arange(len(validation))
    predicted = model.predict(validation.frames(places), recipe.batch_size, verbose=0)
    return float(np.mean(predicted.argmax(axis=1) == validation.labels(places)))


def matrix_product_gflops(dtype: str) -> float:
    size, repeats = (8192 if GPU else 2048), 3
    matrix = keras.ops.cast(keras.random.normal((size, size), seed=0), dtype)
    product = backend.compiled(lambda matrix: keras.ops.sum(keras.ops.matmul(matrix, matrix)))
    float(product(matrix))
    began = CLOCK()
    for _ in range(repeats):
        float(product(matrix))
    return repeats * 2 * size**3 / (CLOCK() - began) / 1e9


def measure(folder: Path, set_name: str, networks: int, steps: int, precision: str) -> list[object]:
    splits, classes = load(folder, set_name)
    length = splits.train.all_frames.shape[1]
    batch_size = SAMPLES_PER_BATCH // length
    recipe = Recipe(
        seed=0,
        steps=steps,
        batch_size=batch_size,
        learning_rate=0.003,
        schedule="cosine",
        clip_norm=1,
        scale_input=True,
        max_validation_frames=VALIDATION_BATCHES * batch_size,
        precision=precision,
    )
    settings = resolve({"preset": "paper"})
    limit = SizeLimit(space_for(settings, length, classes), settings.search)
    rows = []
    for seed in range(networks):
        training = Trial(limit.space.network(limit.draw(generator_for(seed))), recipe)
        kept = folder / f"speed-{digest([HARDWARE, backend.NAME, training.key])}.json"
        if not kept.exists():
            arms = {a.__name__: timed(partial(a, training, splits), steps) for a in (plain, ours)}
            # A backward pass costs about two forward ones.
            kept.write_text(json.dumps(arms | {"flop": 6 * training.network.macs * batch_size}))
            keras.backend.clear_session()
        rows.append(json.loads(kept.read_text()))

    def total(arm: str, figure: str) -> float:
        return sum(row[arm][figure] for row in rows)

    return [
        length,
        *(
            f"{total('plain', figure) / total('ours', figure):.2f}"
            for figure in ("seconds", "step")
        ),
        f"{sum(row['flop'] for row in rows) / total('ours', 'step') / 1e9:.0f}",
        *(f"{total(arm, 'accuracy') / networks:.1%}" for arm in ("ours", "plain")),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--networks", type=int, default=20)
    options.add_argument("--steps", type=int, default=500 if GPU else 40)
    options.add_argument("--float32", action="store_true", help="even where there is bfloat16")
    chosen = options.parse_args()
    precision = "bfloat16" if BFLOAT16 and not chosen.float32 else "float32"
    rows = [
        measure(chosen.folder, set_name, chosen.networks, chosen.steps, precision)
        for set_name in ("baseline", "extended")
    ]
    print(f"{HARDWARE}, {backend.NAME}, {precision}")
    header = ["Frame length", "Speed-up", "Steps alone", "GFLOP/s", "Our accuracy", "Plain Keras's"]
    print_table(header, rows)
    print(f"A large matrix product: {matrix_product_gflops(precision):.0f} GFLOP/s")


if __name__ == "__main__":
    main()
