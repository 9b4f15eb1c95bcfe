"""Every layer that a network can have, through each converter and runtime."""

from dataclasses import fields
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.deploy.calibration import Samples
from bonsma_hpc.deploy.export import export_model
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks import layers as nets
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.networks.signal_layers import FilterBank, Line, Lines, Product, Products
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.names import SpaceKind
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Recipe

LENGTH = 21
CLASSES = ("a", "[b]", "π/4")


def convolutional():
    builder = NetworkBuilder(LENGTH)
    add = builder.add
    polar, lag, powers = (add(nets.View(mode), 0) for mode in ("polar", "lag", "powers"))
    add(nets.Merge("concat_channels"), add(nets.Merge("concat_channels"), polar, lag), powers)
    source = add(nets.Conv(3, 4, "selu", branches=2))
    add(nets.Conv(3, 3, "relu", branches=2, grouped=True))
    add(nets.Merge("add"), add(nets.Norm()), source)
    source = add(nets.DepthwiseConv(3))
    add(nets.Merge("multiply"), add(nets.Conv(6, 1, "sigmoid")), source)
    source = add(nets.Conv(6, 4, "tanh", stride=2))
    for layer in (nets.GlobalPool("average"), nets.Dense(5, "relu"), nets.Dense(6, "sigmoid")):
        add(layer)
    add(nets.Merge("gate"), source, builder.last)
    source = add(nets.Conv(4, 3, "linear", padding="valid"))
    add(nets.Merge("concat_time"), add(nets.Pool("max")), add(nets.Pool("average"), source))
    flat = add(nets.GlobalPool("flatten"))
    add(nets.Fold(4), source)
    add(nets.Merge("concat_channels"), flat, add(nets.GlobalPool("max")))
    for layer in (nets.Dense(8, "selu"), nets.Dropout(0.5), nets.Dense(8, "tanh")):
        add(layer)
    return builder.finish(len(CLASSES))


def recurrent():
    builder = NetworkBuilder(LENGTH)
    builder.add(nets.GlobalPool("flatten"))
    builder.add(nets.Resample(), 0, builder.add(nets.Dense(6, "linear")))
    builder.add(nets.Merge("concat_channels"), builder.last, builder.add(nets.AmplitudePhase(), 0))
    builder.add(nets.Lstm(4))
    source = builder.last
    for activation in get_args(nets.Activation):
        source = builder.add(nets.Merge("add"), source, builder.add(nets.Activate(activation)))
    builder.add(nets.Lstm(4, last_step_only=True))
    return builder.finish(len(CLASSES))


def invariant():
    builder = NetworkBuilder(LENGTH)
    add = builder.add
    filtered = add(FilterBank(3, 5))
    add(Products(get_args(Product), lag=2))
    add(nets.Conv(4, 1, "relu"))
    pooled = add(nets.GlobalPool("moments"))
    # Whole, and in segments that leave a sample over.
    for lines in (Lines(get_args(Line), 0.03), Lines(get_args(Line), segment=8)):
        pooled = add(nets.Merge("concat_channels"), pooled, add(lines, filtered))
    add(nets.Norm(affine=False))
    return builder.finish(len(CLASSES))


NETWORKS = {"convolutional": convolutional(), "recurrent": recurrent(), "invariant": invariant()}


class Subject:
    """A saved model with random weights."""

    def __init__(self, network, folder, scale_input=True, amplitude=1):
        recipe = Recipe(seed=0, steps=1, batch_size=1, learning_rate=1, scale_input=scale_input)
        self.model, self.folder = plain_model(network, recipe), folder
        rng = np.random.default_rng(0)
        for variable in self.model.weights:  # Zero biases and unit variances would hide faults.
            if variable.ndim == 1:
                variable.assign(variable.numpy() + rng.normal(0, 0.1, variable.shape))
        self.model.save(folder / "trained.keras")
        self.about = About(
            network=network.id,
            classes=CLASSES,
            frame_length=network.frame_length,
            sample_rate=2e5,
            scales_input=scale_input,
        )
        frames = rng.standard_normal((140, network.frame_length, 2), np.float32)
        # Like a coarse converter's: samples on the axes, and zeros of both signs.
        frames[::2] = frames[::2].round()
        frames *= amplitude
        self.frames = frames[:40]
        self.expected = self.model.predict_on_batch(self.frames + 0)
        # Labels that it never gives: its near ties are not to count as a loss of accuracy.
        self.samples = Samples(frames[40:], self.frames, self.expected.argmin(axis=1))

    def export(self, name, int8=False):
        out = self.folder / name
        export_model(self.folder / "trained.keras", self.about, out, self.samples, int8)
        return open_model(out)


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
    interpreter = Interpreter(str(subject.folder / "int8.tflite"))
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    weighted = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    operations = [op for op in interpreter._get_ops_details() if op["op_name"] in weighted]
    assert {op["op_name"] for op in operations} == set(weighted)
    assert {types[tensor] for op in operations for tensor in op["inputs"][:2]} == {np.int8}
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
