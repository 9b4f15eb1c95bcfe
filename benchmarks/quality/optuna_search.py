"""Optuna's NSGA-II on the radio space, as a plug-in algorithm.

Every trial suggests every slot of a fixed-length encoding, since NSGA-II crosses only the slots
that all trials share. It gets the help that our searches get: its first population is drawn by the
space, and a network that is oversized or was trained before costs it nothing.

Untuned, it has Optuna's defaults and sees every gene as a category. Tuned, it sees ordered genes as
numbers and mutates more.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import optuna

from bonsma_hpc.algorithms.protocol import Evaluate, Search
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.keys import generator_for
from bonsma_hpc.networks.layers import Conv, Dense, GlobalPool
from bonsma_hpc.networks.signal_layers import FilterBank, Lines
from bonsma_hpc.settings.schema import SearchSettings, SpaceSettings
from bonsma_hpc.spaces import genes as radio
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Stem, TimingPool
from bonsma_hpc.spaces.genes import Gene, Genes
from bonsma_hpc.spaces.radio import RadioSpace

Slots = dict[str, Any]


def slot_genes(limits: SpaceSettings) -> Genes:
    parts: dict[str, Genes] = {
        "bank": radio.BANK,
        "lines": radio.LINES,
        "stem": radio.STEM,
        "stem.conv": radio.STEM_CONV,
        "global": radio.GLOBAL_POOL,
        "timing": radio.TIMING_POOL,
        "has": {
            "blocks": Gene(range(limits.max_blocks)),
            "timing": radio.SWITCH,
            "dense": Gene(range(limits.max_dense_layers + 1)),
        },
    }
    for at in range(limits.max_blocks - 1):
        parts[f"block{at}"] = radio.BLOCK
        parts[f"block{at}.has"] = {"convs": Gene(range(1, limits.max_depth + 1))}
        parts |= {f"block{at}.conv{d}": radio.BLOCK_CONV for d in range(limits.max_depth)}
    parts |= {f"dense{at}": radio.DENSE for at in range(limits.max_dense_layers)}
    return {f"{part}/{name}": gene for part, genes in parts.items() for name, gene in genes.items()}


def decode(slots: Slots) -> BlockGenome:
    def read(part: str, genes: Genes) -> Slots:
        return {name: slots[f"{part}/{name}"] for name in genes}

    def block(part: str) -> Block:
        depths = range(slots[f"{part}.has/convs"])
        convs = tuple(Conv(**read(f"{part}.conv{d}", radio.BLOCK_CONV)) for d in depths)
        return Block(convs=convs, **read(part, radio.BLOCK))

    return BlockGenome(
        Stem(Conv(**read("stem.conv", radio.STEM_CONV)), **read("stem", radio.STEM)),
        tuple(block(f"block{at}") for at in range(slots["has/blocks"])),
        TimingPool(**read("timing", radio.TIMING_POOL))
        if slots["has/timing"]
        else GlobalPool(**read("global", radio.GLOBAL_POOL)),
        tuple(Dense(**read(f"dense{at}", radio.DENSE)) for at in range(slots["has/dense"])),
        FilterBank(**read("bank", radio.BANK)),
        Lines(**read("lines", radio.LINES)),
    )


def encode(genome: BlockGenome) -> Slots:
    """The slots that the genome uses."""
    timing = isinstance(genome.global_pool, TimingPool)
    slots = {
        "has/blocks": len(genome.blocks),
        "has/timing": timing,
        "has/dense": len(genome.dense),
    }

    def write(part: str, unit: object, genes: Genes) -> None:
        slots.update({f"{part}/{name}": getattr(unit, name) for name in genes})

    write("bank", genome.bank, radio.BANK)
    write("lines", genome.lines, radio.LINES)
    write("stem", genome.stem, radio.STEM)
    write("stem.conv", genome.stem.conv, radio.STEM_CONV)
    if timing:
        write("timing", genome.global_pool, radio.TIMING_POOL)
    else:
        write("global", genome.global_pool, radio.GLOBAL_POOL)
    for at, block in enumerate(genome.blocks):
        write(f"block{at}", block, radio.BLOCK)
        slots[f"block{at}.has/convs"] = len(block.convs)
        for depth, conv in enumerate(block.convs):
            write(f"block{at}.conv{depth}", conv, radio.BLOCK_CONV)
    for at, dense in enumerate(genome.dense):
        write(f"dense{at}", dense, radio.DENSE)
    return slots


def tuned_optuna_search(space: RadioSpace, settings: SearchSettings, seed: int) -> Search:
    return optuna_search(space, settings, seed, tuned=True)


def optuna_search(
    space: RadioSpace, settings: SearchSettings, seed: int, tuned: bool = False
) -> Search:
    """It never ends by itself: give it a budget of work."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tuning = {"mutation": optuna.samplers.nsgaii.PolynomialMutation(5), "mutation_prob": 0.15}
    sampler = optuna.samplers.NSGAIISampler(
        population_size=settings.population, seed=seed, **(tuning if tuned else {})
    )
    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    genes, limit = slot_genes(space.settings), SizeLimit(space, settings)
    # Slots that a founder leaves unused get a drawn network's values too, not oversized ones.
    spare = replace(space, settings=space.settings.model_copy(update={"dense_probability": 1}))
    for place in range(settings.population):
        rng = generator_for(seed, 0, place, "draw")
        slots = encode(limit.draw(rng))
        for _ in range(settings.trials):
            slots = encode(spare.draw(rng)) | slots
        study.enqueue_trial(
            {n: genes[n].options.index(v) for n, v in slots.items() if v in genes[n].options}
        )

    def suggest(trial: optuna.Trial, name: str) -> Any:
        places = range(len(options := genes[name].options))
        if tuned and genes[name].ordered:
            return options[trial.suggest_int(name, 0, places[-1])]
        return options[trial.suggest_categorical(name, places)]

    def new_trials() -> Iterator[tuple[optuna.Trial, Any]]:
        seen = set()
        while True:
            trial = study.ask()
            # An enqueued trial never asks the sampler, so it would belong to no generation.
            _ = trial.relative_params
            genome = decode({name: suggest(trial, name) for name in genes})
            fits = space.contains(genome) and limit.admits(genome)
            if fits and (network := space.network(genome)) not in seen:
                seen.add(network)
                yield trial, network
            else:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)

    trials = new_trials()
    while True:
        generation = [next(trials) for _ in range(settings.population)]
        scores = yield Evaluate([network for _, network in generation])
        for (trial, _), scored in zip(generation, scores, strict=True):
            study.tell(trial, (scored.error, math.log10(scored.size(settings.objective))))
