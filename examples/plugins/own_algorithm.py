"""A search algorithm of your own: hill climbing on accuracy, in any space.

python examples/plugins/own_algorithm.py RUN DATA
"""

import sys

import numpy as np

import bonsma_hpc as bonsma


def hill_climbing(space: bonsma.Space, settings: bonsma.SearchSettings, seed: int) -> bonsma.Search:
    rng = np.random.default_rng(seed)  # All chance must come from the seed, or a resume differs.
    capped = bonsma.SizeLimit(space, settings)
    genomes = [capped.draw(rng) for _ in range(settings.population)]
    for generation in range(settings.generations + 1):
        scores = yield bonsma.Evaluate([space.network(genome) for genome in genomes])
        yield bonsma.Generation(generation, scores)
        best = genomes[np.argmax([scored.accuracy for scored in scores])]
        # Asking for the best again is free: no network is trained twice.
        genomes = [best, *(capped.mutate(best, rng) for _ in genomes[1:])]
    return "the last generation was reached"


if __name__ == "__main__":
    brief = {"population": 4, "generations": 1, "steps": 100, "final_steps": 300}
    run = bonsma.search(sys.argv[1], sys.argv[2], algorithm=hill_climbing, **brief)
    print(*run.front, sep="\n")
