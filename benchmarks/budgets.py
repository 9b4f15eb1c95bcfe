"""How well short trainings rank random networks of the radio space, against a long training."""

import numpy as np
from lab import Lab, generated, parser, print_table
from scipy.stats import spearmanr

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.keys import generator_for
from bonsma_hpc.trials.trial import Trial

STEPS = (150, 400, 1600, 5000)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--networks", type=int, default=30)
    chosen = options.parse_args()
    lab = Lab(chosen.folder, generated(chosen.folder), chosen.workers)
    settings, facts = lab.intake.settings, lab.intake.facts
    limit = SizeLimit(space_for(settings, facts.frame_length, len(facts.classes)), settings.search)
    networks = [limit.space.network(limit.draw(generator_for(at))) for at in range(chosen.networks)]
    recipes = [lab.recipes.search.model_copy(update={"steps": steps}) for steps in STEPS]
    results = lab.train([Trial(network, recipe) for recipe in recipes for network in networks])
    accuracy = np.reshape([result.validation_accuracy for result in results], (len(STEPS), -1))

    # Size alone predicts much of the order, but a race compares networks of like size.
    sizes = np.log([network.parameters for network in networks])
    beyond_size = [row - np.polyval(np.polyfit(sizes, row, 1), sizes) for row in accuracy]
    rows = [
        [
            steps,
            f"{accuracy[at].mean():.1%}",
            *(f"{spearmanr(of[at], of[-1]).statistic:.2f}" for of in (accuracy, beyond_size)),
        ]
        for at, steps in enumerate(STEPS)
    ]
    print_table(["Steps", "Mean accuracy", "Spearman", "With size taken out"], rows)


if __name__ == "__main__":
    main()
