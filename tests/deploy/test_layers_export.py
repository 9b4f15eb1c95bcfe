"""Every layer that a network can have, through each converter and runtime."""

from dataclasses import fields
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from subjects import CLASSES, LENGTH, NETWORKS, Subject, of_layers

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks import layers as nets
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.names import SpaceKind


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    return {name: Subject(net, tmp_path_factory.mktemp(name)) for name, net in NETWORKS.items()}


def test_these_networks_have_every_layer_in_every_mode():
    # These two are exported in test_rivals_export.py.
    rivals = [BASELINES[name](LENGTH, len(CLASSES)) for name in ("ulcnn", "pet-cgdnn")]
    used = [node.layer for network in (*NETWORKS.values(), *rivals) for node in network.nodes]
    for kind in get_args(get_args(nets.Layer)[0]):
        examples = [layer for layer in used if type(layer) is kind]
        assert examples, f"no network here has a {kind.__name__}"
        for field in fields(kind):
            if field.type is bool or get_origin(field.type) is Literal:
                modes = set(get_args(field.type) or (False, True))
                assert {getattr(layer, field.name) for layer in examples} == modes, (kind, field)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_float_export_is_the_trained_model_at_any_amplitude(subjects, name, suffix):
    subject = subjects[name]
    exported = subject.export(f"float{suffix}")
    assert exported.about == subject.about
    assert subject.expected.std(axis=0).min() > 0.01
    for gain in (1, 1e-7, 1e15):
        found = exported.probabilities(subject.frames * np.float32(gain))
        np.testing.assert_allclose(found, subject.expected, atol=2e-5)
    silence = np.zeros((1, LENGTH, 2), np.float32)
    for zeros in (silence, -silence):
        np.testing.assert_allclose(exported.probabilities(zeros), subject.model(silence), atol=2e-5)


def test_int8_has_integer_weights_and_takes_any_amplitude(subjects):
    subject = subjects["convolutional"]
    exported = subject.export("int8.tflite", int8=True)
    for operator in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        assert set(weight_types(subject.folder / "int8.tflite", operator)) == {np.int8}
    for gain in (1, 1e-7, 1e15):
        error = exported.probabilities(subject.frames * np.float32(gain)) - subject.expected
        assert 0 < np.abs(error).mean() < 0.15 * subject.expected.std(axis=0).mean()
    assert exported.probabilities(0 * subject.frames[:1]).sum() == pytest.approx(1)


def test_int8_leaves_the_invariants_in_float(subjects):
    subject = subjects["invariant"]
    exported = subject.export("int8.tflite", int8=True)
    error = exported.probabilities(subject.frames) - subject.expected
    assert 0 < np.abs(error).mean() < 0.15 * subject.expected.std(axis=0).mean()
    tensors = Interpreter(str(subject.folder / "int8.tflite")).get_tensor_details()
    joined = [t["dtype"] for t in tensors if "node8" in t["name"] and "concat" in t["name"]]
    assert joined == [np.float32], "the join before the norm mixes features of different ranges"
    turned = subject.frames @ np.float32([[0.6, 0.8], [-0.8, 0.6]])
    assert np.median(np.abs(exported.probabilities(turned) - subject.expected - error)) < 1e-6


def weight_types(file, operator):
    interpreter = Interpreter(str(file))
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    operations = interpreter._get_ops_details()
    return [types[op["inputs"][1]] for op in operations if op["op_name"] == operator]


def test_int8_leaves_small_dense_layers_and_the_last_in_float(tmp_path):
    dense = (nets.Dense(units, "tanh") for units in (8, 400))
    Subject(of_layers(nets.GlobalPool("flatten"), *dense), tmp_path).export("a.tflite", int8=True)
    found = weight_types(tmp_path / "a.tflite", "FULLY_CONNECTED")
    assert found == [np.float32, np.int8, np.float32]


def test_int8_leaves_a_dead_layer_and_its_reader_in_float(tmp_path):
    convs = [nets.Conv(4, 3, activation) for activation in ("tanh", "relu", "sigmoid")]
    subject = Subject(of_layers(*convs, nets.GlobalPool("average")), tmp_path)
    subject.model.get_layer("node2_branch0").bias.assign(np.full(4, -100))
    subject.model.save(tmp_path / "trained.keras")
    assert subject.write("a.tflite", int8=True).agreement.largest_difference < 1e-3
    assert weight_types(tmp_path / "a.tflite", "CONV_2D") == [np.int8, np.float32, np.float32]


def test_one_wild_frame_does_not_set_the_ranges(tmp_path):
    subject = Subject(of_layers(nets.Conv(8, 3, "relu"), nets.GlobalPool("max")), tmp_path, False)
    subject.samples.training[0] *= 1000
    assert subject.write("a.tflite", int8=True).agreement.same_labels > 0.9


def test_layers_that_int8_would_ruin_stay_in_float(tmp_path):
    convs = [nets.Conv(4, 1, "linear") for _ in range(4)]
    subject = Subject(of_layers(*convs, nets.GlobalPool("max")), tmp_path)
    # The same function, but for one tensor whose channels cannot share a scale.
    first, second = (subject.model.get_layer(f"node{at}_branch0") for at in (1, 2))
    gains = np.float32([1000, 1, 1, 1])
    first.set_weights([weights * gains for weights in first.get_weights()])
    second.kernel.assign(second.kernel.numpy() / gains[:, None])
    subject.model.save(tmp_path / "trained.keras")
    assert subject.write("a.tflite", int8=True).agreement.largest_difference < 0.05
    types = weight_types(tmp_path / "a.tflite", "CONV_2D")
    assert (types[0], types[-1]) == (np.float32, np.int8)


def test_int8_refuses_an_lstm(subjects):
    with pytest.raises(BadInput, match=r"has an LSTM.*Leave out --int8"):
        subjects["recurrent"].export("refused.tflite", int8=True)
    assert not list(subjects["recurrent"].folder.glob("*refused*"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lstm", "resnext"])
def test_the_baselines_export_without_input_scaling(name, tmp_path):
    subject = Subject(BASELINES[name](128, len(CLASSES)), tmp_path, False, amplitude=0.5)
    for file in ("model.onnx", "model.tflite"):
        found = subject.export(file).probabilities(subject.frames)
        np.testing.assert_allclose(found, subject.expected, atol=1e-4)
    if name != "lstm":
        found = subject.export("int8.tflite", int8=True).probabilities(subject.frames)
        assert np.abs(found - subject.expected).mean() < 0.02
        size = {path.stem: path.stat().st_size for path in tmp_path.glob("*.tflite")}
        assert size["int8"] < 0.7 * size["model"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", get_args(SpaceKind))
def test_a_network_of_each_space_exports(kind, tmp_path):
    settings = resolve({"space": {"kind": kind}, "search": {"max_parameters": 3000}})
    space = space_for(settings, 32, len(CLASSES))
    genome = SizeLimit(space, settings.search).draw(np.random.default_rng(0))
    subject = Subject(space.network(genome), tmp_path)
    for file, int8, tolerance in (("a.onnx", False, 1e-5), ("a.tflite", True, 0.03)):
        found = subject.export(file, int8).probabilities(subject.frames)
        assert np.abs(found - subject.expected).mean() < tolerance
