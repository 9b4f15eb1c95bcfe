"""Trains random networks of the default space, and exports each in int8 to TFLite Micro.

It prints what int8 costs the networks that have each kind of layer, and how far the search's bounds
on memory lie above the truth. The training is a study, so it resumes.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np

import bonsma_hpc as bonsma
from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.deploy import check
from bonsma_hpc.deploy.calibration import draw_samples
from bonsma_hpc.deploy.export import export_model
from bonsma_hpc.deploy.trained import trained_in
from bonsma_hpc.networks.microcontroller import memory_bound
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.settings.loading import resolve

MUTATIONS, MOST_MACS = 4, 400_000


def train(folder: Path, data: Path, count: int, steps: int, locked: bool) -> None:
    settings = resolve({"search": {"max_macs": MOST_MACS}, "training": {"locked": locked}})
    frames = open_dataset(data)
    space = space_for(settings, frames.frame_length, len(frames.classes))
    limit, arms = bonsma.SizeLimit(space, settings.search), []
    for seed in range(count):
        genome = limit.draw(rng := np.random.default_rng(seed))
        for _ in range(MUTATIONS):
            genome = limit.mutate(genome, rng)
        arms.append({"name": f"drawn-{seed}", "network": space.network(genome)})
    config = {"seeds": 1, "final": {"steps": steps}, "arms": arms}
    bonsma.compare(folder, data, config=config, locked=locked, workers=1)


def measure(folder: Path) -> None:
    run, samples, losses = StoredRun(folder), None, defaultdict(list)
    print("id parameters float32 int8 flash bound arena bound same_labels_in_micro")
    for trial in (trial for trial in run.trials if trial.model):
        trained, network = trained_in(run, folder / trial.model.file), trial.network
        samples = samples or draw_samples(trained, None, None)
        with mock.patch.object(check, "MOST_INT8_LOSS", 1):
            done = export_model(trained.file, trained.about, folder / "int8.tflite", samples, True)
        before, after = done.agreement.accuracies
        micro, bound = done.micro, memory_bound(network)
        memory = micro.flash, bound.flash, micro.run.arena, bound.ram
        accuracies = f"{before:.2%} {after:.2%}"
        print(trial.id, network.parameters, accuracies, *memory, f"{micro.run.same_labels:.2%}")
        modes = {
            f"{n.layer.kind}:{n.layer.mode}" for n in network.nodes if hasattr(n.layer, "mode")
        }
        for part in {"all", *network.parts, *modes}:
            losses[part].append((before, after))
    print("\npart networks float32 int8 worst_loss")
    for part, pairs in sorted(losses.items()):
        before, after = np.transpose(pairs)
        print(part, len(pairs), f"{before.mean():.2%} {after.mean():.2%} {max(before - after):.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, help="Without it, FOLDER is any finished run.")
    parser.add_argument("--networks", type=int, default=30)
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--locked", action="store_true")
    given = parser.parse_args()
    if given.data:
        train(given.folder, given.data, given.networks, given.steps, given.locked)
    measure(given.folder)
