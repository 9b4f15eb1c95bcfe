"""A narrowed space, known networks to start from, and plug-ins."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import made_up_score, rehearse
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from bonsma_hpc.algorithms.protocol import Evaluate, Scored
from bonsma_hpc.algorithms.registry import known_networks, space_for, start_search
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.layers import KINDS, Conv, GlobalPool
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.networks.signal_layers import VIEWS
from bonsma_hpc.settings.loading import overlay, resolve
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.spaces.space import Space, between

EXAMPLES = Path(__file__).parents[2] / "examples/networks"
SMALL = {"search": {"population": 4, "generations": 2, "trials": 20, "screening": 2}}
ALGORITHMS = {
    "screened": {},
    "halving": {"search": {"racing": True}},
    "bonsma": {"search": {"screening": 1, "lag": 0}},
    **{name: {"algorithm": name} for name in ("evocnn", "nsga-net", "random")},
}
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def settings_of(algorithm="screened", kind="radio", seed=0, search=None, **space):
    choices = {"seed": seed, "space": {"kind": kind} | space, "search": search or {}}
    return resolve(overlay(overlay(SMALL, ALGORITHMS[algorithm]), choices))


def asked(settings, plugins=None):
    rehearsal = rehearse(start_search(settings, 128, 5, plugins or {}))
    return [scored.network for batch in rehearsal.batches for scored in batch]


def example(name):
    return TypeAdapter(Network).validate_json((EXAMPLES / f"{name}.json").read_text())


def all_but(*kinds):
    return [kind for kind in KINDS if kind not in kinds]


def test_the_parts_of_networks_worked_by_hand():
    assert example("field-73").parts == {
        *("filter_bank", "products", "pool", "norm", "conv", "global_pool", "lines", "merge"),
        *("amplitude", "discriminator", "square", "selu", "linear"),
    }
    assert {"iq", "sigmoid", "dense"} <= example("hand-written").parts
    assert {"iq", "tanh", "sigmoid"} <= BASELINES["lstm"](128, 5).parts


@each_algorithm
@pytest.mark.parametrize("kind", ["radio", "paper", "layers", "resnet"])
def test_no_network_breaks_a_restriction(algorithm, kind):
    rng, searched = np.random.default_rng(list((algorithm + kind).encode())), 0

    def some(names, share, *always):
        return [*always, *(name for name in names if rng.random() < share)]

    while searched < (4 if kind == "radio" else 1):
        settings = settings_of(
            algorithm,
            kind,
            search={"max_parameters": int(rng.choice([300, 25_000])), "generations": 1},
            activations=some(["relu", "selu", "tanh", "sigmoid"], 0.5, "linear"),
            views=some(VIEWS, 0.4, "power"),
            layers=some(KINDS, 0.6, "conv", "global_pool"),
        )
        try:
            space_for(settings, 128, 5)
        except BadInput:
            continue
        searched += 1
        for network in asked(settings):
            network.check()
            assert settings.admits(network)


@pytest.mark.parametrize(
    "narrow",
    [
        {"activations": "relu"},
        {"activations": "linear", "views": "cross"},
        {"views": "iq"},
        {"views": ["fourth", "amplitude"]},
        {"layers": all_but("norm", "depthwise", "merge")},
        {"layers": all_but("filter_bank", "pool", "dense")},
        {"layers": ["conv", "global_pool"]},
    ],
    ids=range(7),
)
def test_a_narrow_space_itself_draws_mutates_and_shrinks_within_it(narrow):
    settings, rng = settings_of(**narrow), np.random.default_rng(0)
    space = space_for(settings, 128, 5)
    genomes = [space.draw(rng) for _ in range(50)]
    genomes += [space.mutate(genome, rng) for genome in genomes]
    assert len(set(map(space.network, genomes))) > 90
    while smaller := space.shrink(genomes[-1]):
        genomes.append(smaller)
    used = set().union(*(space.network(genome).parts for genome in genomes))
    assert not used & settings.space.banned
    assert used >= {*(settings.space.views or ()), *(settings.space.activations or ())}


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"views": "fourth"}, "reads iq or a product"),
        ({"views": "cross", "layers": all_but("filter_bank")}, "reads iq or a product"),
        ({"layers": all_but("conv")}, "The space radio cannot do without conv"),
        ({"kind": "paper", "views": "lag"}, "The space paper cannot do without iq"),
        ({"kind": "nsga-net", "activations": "tanh"}, "cannot do without relu"),
        ({"views": ["iq", "phase"]}, "In [space.views]: list one or more of iq, "),
        ({"layers": []}, "not none"),
    ],
)
def test_a_restriction_that_cannot_be_kept_is_refused(choices, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        start_search(settings_of(**choices), 128, 5)


@pytest.mark.parametrize("kind", ["samunet", "evocnn", "nsga-net"])
def test_a_rivals_space_needs_what_it_says(kind):
    settings = resolve(overlay(SMALL, {"algorithm": kind}))
    used = set().union(*(network.parts for network in asked(settings)))
    assert used - {"linear"} == space_for(settings, 128, 5).needs


def test_lists_mean_the_same_however_they_are_typed():
    assert settings_of(views=["Symbol-Rate", " IQ", "iq"], activations="ReLU") == settings_of(
        views=["iq", "symbol_rate"], activations=["relu"]
    )


def test_known_networks_get_their_roles():
    field = [example(f"field-{size}") for size in (73, 119, 191, 500)]
    given = ["resnet", "ulcnn", field[1], field[1].refitted(64, 3), field[0], *field[2:]]
    settings = settings_of(search={"start_from": given, "population": 2}, views=VIEWS)
    assert Settings.model_validate_json(settings.model_dump_json()) == settings
    known = known_networks(settings, 256, 5)
    assert [k.role for k in known] == ["excluded", "competes", *["breeds"] * 2, *["competes"] * 2]
    assert known[2].network == field[1].refitted(256, 5)
    narrow = settings_of(search={"start_from": field[:2]}, activations="relu")
    assert [k.role for k in known_networks(narrow, 128, 5)] == ["excluded", "breeds"]


def test_a_known_network_that_does_not_fit_the_data_is_bad_input():
    with pytest.raises(BadInput, match="does not fit this data: node"):
        known_networks(settings_of(search={"start_from": [BASELINES["cnn"](1024, 5)]}), 128, 5)


@each_algorithm
@pytest.mark.parametrize("count", [2, 4])
def test_known_networks_lead_the_first_population_however_they_score(algorithm, count):
    known = [example(f"field-{size}").refitted(128, 5) for size in (500, 73, 816, 119)[:count]]

    def score(network, short):
        return (
            Scored(network, 0, short=short) if network in known else made_up_score(network, short)
        )

    settings = settings_of(algorithm, search={"start_from": known})
    generations = rehearse(start_search(settings, 128, 5), score).generations
    first = [scored.network for scored in generations[0].population]
    assert first[:count] == known and len(set(first)) == 4
    assert len(generations) == 3


class Widths(Space[int]):
    """The least that a user must write. The genome 0 is false, and must count all the same."""

    def __init__(self, frame_length, classes):
        self.frame_length, self.classes = frame_length, classes

    def draw(self, rng):
        return between(0, 200, rng)

    def mutate(self, genome, rng):
        return (genome + between(1, 9, rng)) % 201

    def network(self, genome):
        builder = NetworkBuilder(self.frame_length)
        builder.add(Conv(1 + genome, 3, "tanh" if genome % 2 else "relu"))
        builder.add(GlobalPool("average"))
        return builder.finish(self.classes)


class KnownWidths(Widths):
    def genome_of(self, network):
        return network.nodes[0].layer.filters - 1


PLUGINS = {"plugin:Widths": Widths, "plugin:KnownWidths": KnownWidths}


@each_algorithm
def test_an_algorithm_searches_a_plug_in_space_within_the_caps_and_restrictions(algorithm):
    search = {"max_parameters": 1500, "trials": 50, "start_from": [Widths(128, 5).network(0)]}
    settings = settings_of(algorithm, "plugin:KnownWidths", search=search, activations="relu")
    rehearsal = rehearse(start_search(settings, 128, 5, PLUGINS))
    networks = {scored.network for batch in rehearsal.batches for scored in batch}
    assert len(networks) > 8 and all(map(settings.admits, networks))
    assert (
        json.loads(json.dumps(to_jsonable_python(rehearsal.generations[0].heritage)))[0]["genome"]
        == 0
    )


def test_a_plug_in_space_that_never_keeps_to_a_restriction_is_bad_input():
    with pytest.raises(BadInput, match="draws from the space used iq"):
        asked(settings_of(kind="plugin:Widths", views="lag"), PLUGINS)


def test_a_plug_in_algorithm_gets_the_space_the_settings_and_the_seed():
    def draws(space, search, seed):
        rng = np.random.default_rng(seed)
        yield Evaluate([space.network(space.draw(rng)) for _ in range(search.population)])
        return "done"

    choices = {"algorithm": "plugin:Draws", "search": {"start_from": [example("field-73")]}}
    settings = resolve(overlay(SMALL, choices))
    assert Settings.model_validate_json(settings.model_dump_json()) == settings
    assert len(asked(settings, {"plugin:Draws": draws})) == 4
    assert known_networks(settings, 128, 5)[0].role == "competes"


@pytest.mark.parametrize("choices", [{"algorithm": "plugin:A"}, {"space": {"kind": "plugin:A"}}])
def test_a_run_cannot_go_on_without_its_plug_in(choices):
    with pytest.raises(BadInput, match="uses plugin:A, so it must be resumed from Python"):
        start_search(resolve(choices), 128, 5)
