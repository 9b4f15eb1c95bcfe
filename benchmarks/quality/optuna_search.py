"""Optuna's samplers on the radio space, as plug-in algorithms.

A sampler sees a fixed-length encoding, in which ordered genes are numbers, and each line and
product is a switch. Its objectives are the error and the least of the measured sizes that a network
is within. Its first networks are random search's.
"""

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import optuna

from benchmarks.quality.search_rivals import SIZES, aimed_draws, size_class
from bonsma_hpc.algorithms.protocol import Evaluate, Search
from bonsma_hpc.networks.layers import Conv, Dense, GlobalPool
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.signal_layers import FilterBank, Lines
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces import genes as radio
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Stem, TimingPool
from bonsma_hpc.spaces.genes import Gene, Genes, SetGene
from bonsma_hpc.spaces.radio import RadioSpace

Slots = dict[str, Any]

# As many as a new network can have. Slots for more would only dilute the sampler's changes.
BLOCKS, DEPTH, DENSE_LAYERS = 3, 2, 1


def slot_genes() -> Genes:
    parts: dict[str, Genes] = {
        "bank": radio.BANK,
        "lines": radio.LINES,
        "stem": radio.STEM,
        "stem.conv": radio.STEM_CONV,
        "global": radio.GLOBAL_POOL,
        "timing": radio.TIMING_POOL,
        "has": {
            "blocks": Gene(range(BLOCKS + 1)),
            "timing": radio.SWITCH,
            "dense": Gene(range(DENSE_LAYERS + 1)),
        },
    }
    for at in range(BLOCKS):
        parts[f"block{at}"] = radio.BLOCK
        parts[f"block{at}.has"] = {"convs": Gene(range(1, DEPTH + 1))}
        parts |= {f"block{at}.conv{d}": radio.BLOCK_CONV for d in range(DEPTH)}
    parts |= {f"dense{at}": radio.DENSE for at in range(DENSE_LAYERS)}
    slots: Genes = {}
    for part, genes in parts.items():
        for name, gene in genes.items():
            if isinstance(gene, SetGene):
                slots |= {f"{part}/{name}/{member}": radio.SWITCH for member in gene.chances}
            else:
                slots[f"{part}/{name}"] = gene
    return slots


def decode(slot: Callable[[str], Any]) -> BlockGenome:
    def read(part: str, genes: Genes) -> Slots:
        return {
            name: tuple(member for member in gene.chances if slot(f"{part}/{name}/{member}"))
            if isinstance(gene, SetGene)
            else slot(f"{part}/{name}")
            for name, gene in genes.items()
        }

    def block(part: str) -> Block:
        depths = range(slot(f"{part}.has/convs"))
        convs = tuple(Conv(**read(f"{part}.conv{d}", radio.BLOCK_CONV)) for d in depths)
        return Block(convs=convs, **read(part, radio.BLOCK))

    return BlockGenome(
        Stem(Conv(**read("stem.conv", radio.STEM_CONV)), **read("stem", radio.STEM)),
        tuple(block(f"block{at}") for at in range(slot("has/blocks"))),
        TimingPool(**read("timing", radio.TIMING_POOL))
        if slot("has/timing")
        else GlobalPool(**read("global", radio.GLOBAL_POOL)),
        tuple(Dense(**read(f"dense{at}", radio.DENSE)) for at in range(slot("has/dense"))),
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
        for name, gene in genes.items():
            value = getattr(unit, name)
            if isinstance(gene, SetGene):
                slots.update({f"{part}/{name}/{each}": each in value for each in gene.chances})
            else:
                slots[f"{part}/{name}"] = value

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


def tpe(space: RadioSpace, settings: SearchSettings, seed: int) -> Search:
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
    return _search(space, settings, seed, sampler, fills_every_slot=False)


def nsga2(space: RadioSpace, settings: SearchSettings, seed: int) -> Search:
    sampler = optuna.samplers.NSGAIISampler(
        population_size=settings.population,
        seed=seed,
        mutation=optuna.samplers.nsgaii.PolynomialMutation(5),
        mutation_prob=0.04,
    )
    # It crosses only the slots that all trials share.
    return _search(space, settings, seed, sampler, fills_every_slot=True)


def _search(
    space: RadioSpace,
    settings: SearchSettings,
    seed: int,
    sampler: optuna.samplers.BaseSampler,
    fills_every_slot: bool,
) -> Search:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    genes, draws = slot_genes(), aimed_draws(space, settings, seed)
    founders = [encode(genome) for genome in itertools.islice(draws, settings.population)]
    for at, own in enumerate(founders):
        # Slots that a founder leaves unused get another's values, and not oversized ones.
        slots = ChainMap(own, *founders[at:], *founders)
        study.enqueue_trial(
            {n: genes[n].options.index(v) for n, v in slots.items() if v in genes[n].options}
        )

    def suggest(trial: optuna.Trial, name: str) -> Any:
        places = range(len(options := genes[name].options))
        if genes[name].ordered:
            return options[trial.suggest_int(name, 0, places[-1])]
        return options[trial.suggest_categorical(name, places)]

    def new_trials() -> Iterator[tuple[optuna.Trial, Network]]:
        seen = set()
        while True:
            trial = study.ask()
            # An enqueued trial never asks the sampler, so it would belong to no generation.
            _ = trial.relative_params
            for name in genes if fills_every_slot else ():
                suggest(trial, name)
            genome = decode(partial(suggest, trial))
            network = space.network(genome)
            fits = space.contains(genome) and settings.admits(network)
            if fits and network.parameters <= SIZES[-1] and network not in seen:
                seen.add(network)
                yield trial, network
            elif not isinstance(sampler, optuna.samplers.TPESampler):
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
            else:  # It learns nothing from a failure, and would suggest the same again.
                study.tell(trial, (1, len(SIZES)))

    trials = new_trials()
    while True:
        generation = [next(trials) for _ in range(settings.population)]
        scores = yield Evaluate([network for _, network in generation])
        for (trial, _), scored in zip(generation, scores, strict=True):
            study.tell(trial, (scored.error, size_class(scored.parameters)))
