"""Exports in the real TFLite Micro."""

from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from subjects import CLASSES, NETWORKS, Subject, of_layers

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.deploy import micro, micro_rewrites
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks import layers as nets
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.microcontroller import is_recurrent, memory_bound
from bonsma_hpc.networks.signal_layers import FilterBank, Line, Lines
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.network_file import read_network

runtime = pytest.importorskip("tflite_micro").runtime

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "networks").glob("*.json"))
DRAWS, QUICK_DRAWS = 40, 2
slow = pytest.mark.slow


def drawn(seed):
    """A network of the default space, after enough mutations to reach its rarer genes."""
    rng, settings = np.random.default_rng(seed), resolve({"training": {"locked": seed % 3 == 2}})
    length = (128, 128, 50, 128, 1024)[seed % 5]
    limit = SizeLimit(space_for(settings, length, len(CLASSES)), settings.search)
    genome = limit.draw(rng)
    for _ in range(seed % 12):
        genome = limit.mutate(genome, rng)
    return limit.space.network(genome)


def in_micro(file, arena, frames):
    interpreter = runtime.Interpreter.from_file(str(file), arena_size=arena)

    def one(frame):
        interpreter.set_input(frame[None], 0)
        interpreter.invoke()
        return interpreter.get_output(0)[0]

    return np.array([one(frame) for frame in frames])


def assert_within(bound, needs):
    assert needs.flash <= bound.flash
    assert needs.run.arena <= bound.ram


def assert_runs_in_micro(network, folder):
    """In the arena that export gives: float32 as it was trained, and int8 as in LiteRT.

    The search's bound on the memory must hold too.
    """
    subject = Subject(network, folder, settled=True)
    frames, expected = subject.frames, subject.expected
    needs = subject.write("float.tflite").micro
    assert needs.fault is None
    found = in_micro(folder / "float.tflite", needs.run.arena, frames)
    np.testing.assert_allclose(found, expected, atol=2e-4)
    assert found.argmax(axis=1).tolist() == expected.argmax(axis=1).tolist()
    if is_recurrent(network):
        return
    assert_within(memory_bound(network), needs)
    assert memory_bound(network).flash <= 3 * needs.flash
    needs = subject.write("int8.tflite", int8=True).micro
    assert needs.fault is None
    assert_within(memory_bound(network), needs)
    found = in_micro(folder / "int8.tflite", needs.run.arena, frames)
    # LiteRT's fast kernels round in another way.
    reference = OpResolverType.BUILTIN_REF
    litert = Interpreter(str(folder / "int8.tflite"), experimental_op_resolver_type=reference)
    classify = litert.get_signature_runner()
    usual = np.concatenate([classify(frames=frame[None])["probabilities"] for frame in frames])
    assert np.abs(found - usual).mean() < 1e-3
    assert found.argmax(axis=1).tolist() == usual.argmax(axis=1).tolist()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_layer_runs(name, tmp_path):
    assert_runs_in_micro(NETWORKS[name], tmp_path)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[slow] * (seed >= QUICK_DRAWS)) for seed in range(DRAWS)]
)
def test_networks_of_the_default_space_run(seed, tmp_path):
    assert_runs_in_micro(drawn(seed), tmp_path)


def test_those_draws_have_all_that_ten_times_as_many_have():
    def traits(seeds):
        networks = list(map(drawn, seeds))
        return {part for network in networks for part in network.parts} | {
            (node.layer.kind, field.name, getattr(node.layer, field.name))
            for network in networks
            for node in network.nodes
            for field in fields(node.layer)
            if field.type is bool or get_origin(field.type) is Literal
        }

    assert traits(range(DRAWS)) == traits(range(10 * DRAWS))


@slow
@pytest.mark.parametrize("name", BASELINES)
def test_the_baselines_run(name, tmp_path):
    assert_runs_in_micro(BASELINES[name](128, len(CLASSES)), tmp_path)


@slow
@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_the_examples_run(file, tmp_path):
    assert_runs_in_micro(read_network(file), tmp_path)


def test_more_branches_run_than_micro_can_join_at_once(tmp_path):
    wide = nets.Conv(2, 3, "tanh", branches=32), nets.Conv(1, 3, "relu", 32, grouped=True)
    assert_runs_in_micro(of_layers(*wide, nets.GlobalPool("average")), tmp_path)


def test_the_arena_is_no_larger_than_it_must_be(tmp_path):
    subject = Subject(of_layers(nets.Conv(8, 3, "relu"), nets.GlobalPool("max")), tmp_path)
    arena = subject.write("model.tflite").micro.run.arena
    with pytest.raises(RuntimeError):
        in_micro(tmp_path / "model.tflite", arena - 512, subject.frames)


@pytest.mark.parametrize("length", [300, pytest.param(1024, marks=slow)])
def test_lines_take_less_flash_than_their_matrices(length, tmp_path):
    network = of_layers(FilterBank(2, 5), Lines(get_args(Line), 0.125), length=length)
    exported = Subject(network, tmp_path).write("model.tflite")
    assert exported.agreement.largest_difference < 1e-5
    assert exported.bytes < 4 * network.constants / 10


def test_the_angle_is_that_of_atan2_all_round_and_at_any_size():
    angles = np.linspace(-np.pi, np.pi, 2001)[1:]
    for size in (1e-15, 1, 1e15):
        y, x = (np.float32(size * part(angles)) for part in (np.sin, np.cos))
        np.testing.assert_allclose(micro_rewrites._atan2(y, x), angles, atol=1e-6)
    assert micro_rewrites._atan2(tf.zeros(1), tf.zeros(1)) == 0


@pytest.mark.parametrize(
    ("name", "broken", "cause"),
    [("_selu", tf.nn.selu, "SELECT"), ("_concat", tf.concat, "concatenation")],
)
def test_what_micro_cannot_run_gets_no_header(name, broken, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(micro_rewrites, name, broken)
    subject = Subject(of_layers(nets.Conv(1, 3, "selu", 11), nets.GlobalPool("max")), tmp_path)
    with pytest.raises(BadInput, match=rf"(?i)Micro cannot run.*{cause}"):
        subject.write("model.h")
    assert [path.name for path in tmp_path.iterdir()] == ["trained.keras"]
    assert subject.write("model.tflite").micro.fault, "LiteRT still has use for this file"


def test_wrong_answers_in_micro_are_a_fault(tmp_path, monkeypatch):
    real = micro._run

    def reversed_classes(content, frames):
        arena, probabilities, seconds = real(content, frames)
        return arena, probabilities[:, ::-1], seconds

    monkeypatch.setattr(micro, "_run", reversed_classes)
    subject = Subject(of_layers(nets.GlobalPool("flatten")), tmp_path)
    assert "off by" in subject.write("model.tflite").micro.fault
