"""What is past a limit is refused with the limit named, and what is at it works."""

import json
import resource
from dataclasses import asdict

import pytest
from helpers import bonsma, succeed

from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks import limits
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.shapes import MAX_FRAME_LENGTH
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.network_file import parse_network
from bonsma_hpc.trials.recipes import Recipes

POOL = {"kind": "global_pool", "mode": "average"}
OUTPUT = {"kind": "dense", "units": 3, "activation": "linear"}
TANH = {"kind": "activate", "activation": "tanh"}
LINES = {"kind": "lines", "lines": ["power", "carrier", "square", "eighth", "symbol_rate"]}


def conv(filters, kernel=1, **more):
    return {"kind": "conv", "filters": filters, "kernel": kernel, "activation": "relu", **more}


def chain(*layers, frame_length=32):
    nodes = [{"inputs": [at], "layer": layer} for at, layer in enumerate((*layers, OUTPUT))]
    return {"frame_length": frame_length, "nodes": nodes}


def deepest():
    return chain(*[TANH] * (limits.MAX_LAYERS - 2), POOL)


def many_spectra():
    wide = LINES | {"segment": 1024, "offset": 0.5}
    nodes = [{"inputs": [0], "layer": wide}]
    for at in range(1, 12, 2):
        nodes += [
            {"inputs": [0], "layer": wide},
            {"inputs": [at, at + 1], "layer": {"kind": "merge", "mode": "add"}},
        ]
    return {"frame_length": 1024, "nodes": [*nodes, {"inputs": [13], "layer": OUTPUT}]}


PAST = {
    "parameters, and the limit is 500,000,000": chain(*[conv(100_000, 3)] * 2, POOL),
    "1,502 layers, and the limit is 800": chain(*[TANH] * 1500, POOL),
    "compound ones, and the limit is 800": chain(*[{"kind": "interleave"}] * 400, POOL),
    "5,000 branches, and the limit is 4,096": chain(conv(1, branches=5000), POOL),
    "fixed matrices, and the limit is 100,000,000": many_spectra(),
    "a frame, and the limit is 1,073,741,824": chain(conv(10**6), POOL, frame_length=2048),
    "frame_length is 1,000,000,000, and the limit": chain(POOL, frame_length=10**9),
    "kernel is 100,000, and the limit is 4,096": chain(conv(1, 100_000), POOL),
}


@pytest.mark.parametrize("cause", PAST)
def test_a_network_past_a_limit_is_refused(cause):
    with pytest.raises(BadInput, match=cause):
        parse_network(PAST[cause], "It")


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("frame_length", [128, 1024, 32_768])
def test_published_networks_are_within_the_limits(name, frame_length):
    network = BASELINES[name](frame_length, 24)
    assert parse_network(asdict(network), name) == network


def test_the_longest_frame_is_taken():
    network = parse_network(chain(conv(64, 9), POOL, frame_length=MAX_FRAME_LENGTH), "It")
    assert network.is_within_limits


@pytest.mark.parametrize("cause", list(PAST)[:2])
def test_the_command_refuses_it_under_a_cap_on_memory(tmp_path, tones, cause):
    (path := tmp_path / "network.json").write_text(json.dumps(PAST[cause]))
    done = bonsma(
        *("train", tmp_path / "run", "--data", tones, "--network", path),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2),
    )
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "run").exists()


def steered(kind, units):
    """Its second input comes by the shorter way."""
    described = chain(POOL, OUTPUT | {"units": units}, {"kind": kind}, POOL)
    described["nodes"][2]["inputs"] = [0, 2]
    return described


COMPOUND = [
    *(chain({"kind": "view", "mode": mode}, POOL) for mode in ("polar", "lag", "powers")),
    chain(
        {"kind": "filter_bank", "filters": 2, "kernel": 5},
        {"kind": "products", "products": ["amplitude", "discriminator", "lag", "cross"]},
        POOL,
    ),
    chain(LINES | {"segment": 10}),
    chain(LINES, frame_length=1000),
    chain({"kind": "amplitude_phase"}, POOL),
    steered("resample", 6),
    steered("derotate", 1),
    chain({"kind": "complex_conv", "filters": 2, "kernel": 3}, POOL),
    chain({"kind": "complex_norm"}, POOL),
    chain({"kind": "channel_attention", "units": 2}, POOL),
    chain({"kind": "interleave"}, POOL, frame_length=33),
    chain({"kind": "fold", "period": 5}, POOL),
    chain(conv(2, branches=2, grouped=True), POOL),
    chain(POOL | {"mode": "moments"}),
]


@pytest.mark.slow
@pytest.mark.parametrize("described", COMPOUND)
def test_a_compound_layer_is_no_deeper_in_keras_than_it_counts(described):
    from bonsma_hpc.training.model import plain_model

    network = parse_network(described, "It")
    recipe = Recipes(resolve({"preset": "paper"}), 32, 100, (), "float32").search
    counted = sum(limits.operations(node.layer) for node in network.nodes)
    assert max(plain_model(network, recipe)._nodes_by_depth) - 1 <= counted  # Less the softmax.


@pytest.mark.slow
def test_the_deepest_network_is_trained_saved_and_drawn(tmp_path, tones):
    (path := tmp_path / "network.json").write_text(json.dumps(deepest()))
    run = tmp_path / "run"
    succeed("train", run, "--data", tones, "--network", path, "--steps", "2", "--device", "cpu")
    assert len(list((run / "models").glob("*.keras"))) == 1
    assert (run / "report.html").exists()
