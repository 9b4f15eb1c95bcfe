"""What each gene of the radio space and each part of the recipe is worth, on validation data.

Every variant changes one thing in each of a few seeded networks.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from lab import Lab, generated, parser, print_table

from bonsma_hpc.networks.layers import Conv, Dense, GlobalPool, Norm
from bonsma_hpc.networks.signal_layers import FilterBank, Line, Lines, Product
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Stem, TimingPool
from bonsma_hpc.spaces.space import pick
from bonsma_hpc.trials.trial import Trial

Change = Callable[[BlockGenome], BlockGenome]

LINES, PRODUCTS = ("power", "square", "fourth"), ("amplitude", "discriminator")


def base(seed: int) -> BlockGenome:
    rng = np.random.default_rng(seed)
    filters, activation = pick((6, 8, 10), rng), pick(("relu", "selu"), rng)
    convs, norm = (Conv(filters, pick((3, 5), rng), activation),), Norm(affine=False)
    return BlockGenome(
        Stem(Conv(filters, 1, activation, stride=2), None, norm, PRODUCTS),
        (Block(1, convs, 0, "linear", False, "add", None, separable=True, norm=norm),),
        GlobalPool("moments"),
        (),
        FilterBank(pick((2, 3), rng), pick((9, 13), rng)),
        Lines(LINES),
    )


def changed(**units: Any) -> Change:
    return lambda genome: replace(genome, **units)


def stem(**genes: Any) -> Change:
    return lambda genome: replace(genome, stem=replace(genome.stem, **genes))


def blocks(**genes: Any) -> Change:
    return lambda genome: replace(genome, blocks=tuple(replace(b, **genes) for b in genome.blocks))


def on_i_and_q(genome: BlockGenome) -> BlockGenome:
    return stem(products=(), conv=replace(genome.stem.conv, kernel=9))(genome)


def toggled(name: str, chosen: tuple[str, ...], every: Any) -> tuple[Any, ...]:
    return tuple(other for other in get_args(every) if (other in chosen) != (other == name))


GENES: dict[str, Change] = {
    "No filters": changed(bank=None),
    "No lines": changed(lines=None),
    "I and Q in place of products": on_i_and_q,
    "No signal layers": lambda genome: replace(on_i_and_q(genome), lines=None),
    **{
        f"Lines {'without' if name in LINES else 'with'} {name}": changed(
            lines=Lines(toggled(name, LINES, Line))
        )
        for name in get_args(Line)
    },
    "Lines within 3% in place of 1%": changed(lines=Lines(LINES, offset=0.03)),
    **{
        f"Products {'without' if name in PRODUCTS else 'with'} {name}": stem(
            products=toggled(name, PRODUCTS, Product)
        )
        for name in get_args(Product)
    },
    "Averages in place of moments": changed(global_pool=GlobalPool("average")),
    "Timing pooling in place of moments": changed(global_pool=TimingPool(8, 16, "selu")),
    "No block": changed(blocks=()),
    "Squeeze-and-excite": blocks(excited=True),
    "A dense layer of 16": changed(dense=(Dense(16, "selu"),)),
}
RECIPE: dict[str, dict[str, Any]] = {
    "Learning rate 0.01": {"learning_rate": 0.01},
    "No time shift or frequency offset": {"time_shift": 0, "frequency_offset": 0},
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--data", type=Path, help="default: the field set")
    options.add_argument("--networks", type=int, default=3)
    options.add_argument("--steps", type=int, default=600)
    options.add_argument("--only", default="", help="the start of a change's name")
    chosen = options.parse_args()
    genes = {name: change for name, change in GENES.items() if name.startswith(chosen.only)}
    recipes = {name: change for name, change in RECIPE.items() if name.startswith(chosen.only)}
    data = chosen.data or generated(chosen.folder, set_name="field")
    lab = Lab(chosen.folder, data, chosen.workers)
    facts = lab.intake.facts
    recipe = lab.recipes.search.model_copy(update={"steps": chosen.steps})

    def training(genome: BlockGenome, **changes: Any) -> Trial:
        network = genome.network(facts.frame_length, len(facts.classes))
        return Trial(network, recipe.model_copy(update=changes))

    trainings = []
    for genome in map(base, range(chosen.networks)):
        trainings.append(training(genome))
        trainings += [training(change(genome)) for change in genes.values()]
        trainings += [training(genome, **changes) for changes in recipes.values()]
    figures = [
        (100 * result.validation_accuracy, training.network.parameters, result.cpu_seconds)
        for training, result in zip(trainings, lab.train(trainings), strict=True)
    ]
    accuracy, parameters, seconds = np.reshape(figures, (chosen.networks, -1, 3)).transpose(2, 1, 0)
    print(f"Unchanged: {accuracy[0].mean():.1f}% with {parameters[0].mean():.0f} parameters")
    rows = []
    for at, name in enumerate([*genes, *recipes], 1):
        gain = accuracy[at] - accuracy[0]
        error = gain.std(ddof=1) / len(gain) ** 0.5
        ratios = (f"{np.mean(figure[at] / figure[0]):.2f}" for figure in (parameters, seconds))
        rows.append([name, f"{gain.mean():+.1f} ± {error:.1f}", *ratios])
    print_table(["Change", "Accuracy, points", "Parameters, ratio", "CPU time, ratio"], rows)


if __name__ == "__main__":
    main()
