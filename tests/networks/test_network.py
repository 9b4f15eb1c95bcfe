import pytest
from pydantic import TypeAdapter

from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.layers import Conv, Fold, GlobalPool, Merge, Pool
from bonsma_hpc.networks.network import Network, NetworkBuilder
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.spaces.block_genome import Block, BlockGenome, Stem, TimingPool


def build(*layers, frame_length=128, classes=11):
    builder = NetworkBuilder(frame_length)
    for layer in layers:
        builder.add(layer)
    return builder.finish(classes)


@pytest.mark.parametrize(("before", "first_inputs"), [(True, 12), (False, 8)])
def test_a_block_worked_by_hand(before, first_inputs):
    convs = (Conv(16, 3, "relu"), Conv(4, 5, "tanh"))
    block = Block(3, convs, 7, "linear", before, "concat_time", None)
    genome = BlockGenome(Stem(Conv(8, 3, "relu"), "max"), (block,), GlobalPool("flatten"), ())
    network = genome.network(128, 11)
    stem, output = 3 * 2 * 8, 128 * 12 * 11
    inside = 7 * 8 * 12 + 3 * (3 * first_inputs * 16 + 5 * 16 * 4)
    biases = 8 + 12 + 3 * (16 + 4) + 11
    assert network.parameters == stem + inside + output + biases
    assert network.macs == 128 * stem + 64 * inside + output


@pytest.mark.parametrize(
    ("period", "stride", "pool", "timings"),
    [(8, 1, None, 8), (8, 2, "max", 2), (8, 8, "max", 1), (10, 4, None, 5)],
)
def test_a_period_is_counted_in_samples_of_the_frame(period, stride, pool, timings):
    bare = Block(1, (Conv(4, 1, "relu"),), 3, "linear", False, None, pool)
    stem = Stem(Conv(4, 9, "relu", stride=stride), None)
    network = BlockGenome(stem, (bare,), TimingPool(period, 8, "relu"), ()).network(128, 11)
    network.check()
    assert Fold(timings) in [node.layer for node in network.nodes]


def test_pooling_rounds_down_and_stops_at_one():
    network = build(*[Pool("max")] * 4, GlobalPool("average"), frame_length=7)
    assert [footprint.shape.length for footprint in network.footprints[:5]] == [7, 3, 1, 1, 1]


def test_shapes_that_do_not_fit_are_refused():
    builder = NetworkBuilder(16)
    builder.add(Merge("add"), builder.add(Conv(4, 3, "relu")), 0)
    with pytest.raises(ValueError, match="cannot merge"):
        _ = builder.finish(2).parameters


def test_the_id_is_stable_and_survives_json():
    network = build(Conv(8, 3, "relu"), GlobalPool("average"))
    adapter = TypeAdapter(Network)
    assert adapter.validate_json(adapter.dump_json(network)) == network
    assert network.id == "410b6f68dced"  # Stored runs depend on it.
    assert build(Conv(8, 3, "tanh"), GlobalPool("average")).id != network.id


def test_a_refitted_network_is_the_one_built_for_the_other_data():
    layers = Conv(8, 3, "relu"), Pool("max"), GlobalPool("flatten")
    assert build(*layers).refitted(50, 4) == build(*layers, frame_length=50, classes=4)
    with pytest.raises(ValueError, match=r"node \d+ \(conv\): 3 taps without padding exceed"):
        BASELINES["cnn"](1024, 20).refitted(128, 11)


def node(kind, *inputs, **fields):
    return {"layer": {"kind": kind, **fields}, "inputs": inputs}


def conv(*inputs, **fields):
    return node("conv", *inputs, **{"filters": 4, "kernel": 3, "activation": "relu"} | fields)


def head(source, activation="linear"):
    pooled = node("global_pool", source, mode="average")
    return [pooled, node("dense", source + 1, units=3, activation=activation)]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([], "last node must be a dense layer"),
        ([conv(0)], "last node must be a dense layer"),
        (head(0, "relu"), "last node must be a dense layer"),
        ([conv(1), *head(1)], "must be earlier nodes"),
        ([conv(-1), *head(1)], "must be earlier nodes"),
        ([conv(0, 0), *head(1)], "takes 1 input, not 2"),
        ([node("merge", 0, mode="add"), *head(1)], "takes 2 inputs, not 1"),
        ([conv(0, filters=0), *head(1)], "node 1 .conv.: filters must be at least 1"),
        ([conv(0, stride=0), *head(1)], "stride must be at least 1"),
        ([conv(0, strides=2), *head(1)], "strides"),
        ([conv(0) | {"name": "a"}, *head(1)], "name"),
        ([conv(0, initial_weights=[0, -1]), *head(1)], "must not be negative"),
        ([conv(0, initial_weights=[0, float("nan")]), *head(1)], "finite"),
        ([node("dropout", 0, rate=1), *head(1)], "rate must be"),
        ([conv(0), node("view", 1, mode="lag"), *head(2)], "reads I and Q"),
        ([conv(0, filters=3), node("complex_norm", 1), *head(2)], "3 channels do not pair"),
        ([*head(0), node("derotate", 0, 2), *head(3)], "the angle is 1 number"),
        ([node("gru", 0, units=2), *head(1)], "input 1 must come from before global pooling"),
        ([conv(0), conv(0), *head(2)], "no node reads the output of node 1"),
        ([*head(0), conv(2), *head(3)], "input 2 must come from before global pooling"),
        ([conv(0, stride=16), head(0)[1]], "input 1 must come from after global pooling"),
    ],
)
def test_nonsense_in_a_file_is_named(nodes, message):
    with pytest.raises(ValueError, match=message):
        TypeAdapter(Network).validate_python({"frame_length": 16, "nodes": nodes}).check()


def test_settings_keep_a_network_and_refuse_a_broken_one():
    network = BASELINES["resnext"](128, 11)
    assert network.id
    stored = resolve({"network": network})
    assert type(stored).model_validate_json(stored.model_dump_json()).network.id == network.id
    assert resolve({}, stored) == stored
    with pytest.raises(BadInput, match="last node"):
        resolve({"network": {"frame_length": 16, "nodes": [conv(0)]}})
