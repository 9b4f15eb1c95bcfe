from typing import get_args

import keras
import numpy as np
import pytest
from keras import ops

from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.layers import (
    AmplitudePhase,
    Conv,
    Dense,
    DepthwiseConv,
    Fold,
    GlobalPool,
    Norm,
)
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.networks.signal_layers import FilterBank, Line, Lines
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.names import SpaceKind
from bonsma_hpc.settings.schema import PRESETS
from bonsma_hpc.training import backend
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.training.views import amplitude_and_phase, resample, view
from bonsma_hpc.trials.trial import Recipe

RECIPE = Recipe(seed=0, steps=1, batch_size=4, learning_rate=0.01, scale_input=True)
FRAMES = np.random.default_rng(0).normal(size=(4, 21, 2)).astype(np.float32)


def evolved(preset, seed, cap=40_000, **space):
    """A network at the end of a chain of operators."""
    settings = resolve({"preset": preset, "space": space, "search": {"max_parameters": cap}})
    space, rng = space_for(settings, 21, 5), np.random.default_rng(seed)
    limit = SizeLimit(space, settings.search)
    genome = limit.draw(rng)
    for _ in range(4):
        genome = limit.mutate(space.cross(genome, limit.draw(rng), 0.6, rng)[0], rng)
    return space.network(genome)


def branched(width, filters, kernel):
    builder = NetworkBuilder(21)
    builder.add(Conv(filters, 3, "selu", width))
    builder.add(Conv(8, kernel, "selu", width, grouped=True))
    builder.add(GlobalPool("flatten"))
    return builder.finish(5)


def strided(kernel, stride, padding="same"):
    builder = NetworkBuilder(21)
    builder.add(Conv(3, 1, "tanh"))
    builder.add(Conv(4, kernel, "tanh", stride=stride, padding=padding))
    builder.add(GlobalPool("flatten"))
    return builder.finish(5)


def gradients(model, loss_of_output):
    """As {layer: [array, ...]}, with a plain model's branches joined as in a fused one."""
    variables = model.trainable_variables
    sizes = np.cumsum([np.prod(variable.shape) for variable in variables])[:-1].tolist()

    def loss(flat):
        parts = zip(ops.split(flat, sizes), variables, strict=True)
        weights = [ops.reshape(part, variable.shape) for part, variable in parts]
        kept = [variable.value for variable in model.non_trainable_variables]
        output, _ = model.stateless_call(weights, kept, FRAMES, training=True)
        return loss_of_output(output), output

    flat = ops.concatenate([ops.reshape(variable.value, (-1,)) for variable in variables])
    gradient = ops.convert_to_numpy(backend.gradient_and_extra(loss, flat)[0])
    of = {
        id(v): g.reshape(v.shape) for v, g in zip(variables, np.split(gradient, sizes), strict=True)
    }
    branches = {}
    for layer in sorted(model.layers, key=lambda layer: (len(layer.name), layer.name)):
        if layer.trainable_variables:
            own = [of[id(variable)] for variable in layer.trainable_variables]
            branches.setdefault(layer.name.split("_")[0], []).append(own)
    return {
        name: [np.concatenate(same, axis=-1) for same in zip(*parts, strict=True)]
        for name, parts in branches.items()
    }


def stacked(*layers, length=21):
    builder = NetworkBuilder(length)
    for layer in layers:
        builder.add(layer)
    return builder.finish(5)


def measured(segment):
    return stacked(FilterBank(2, 5), Lines(get_args(Line), 0.03, segment=segment))


FLAT = GlobalPool("flatten")
NETWORKS = {f"{preset}{seed}": evolved(preset, seed) for preset in PRESETS for seed in range(6)} | {
    "one bundle": branched(2, 4, 3),
    "uneven bundles": branched(11, 4, 1),
    "wide branches": branched(2, 64, 5),
    **{
        f"{k} taps by {s}": strided(k, s)
        for k, s in [(1, 8), (3, 4), (17, 1), (33, 2), (13, 4), (22, 1), (24, 5)]
    },
    **{
        f"{k} depthwise taps by {s}": stacked(Conv(3, 1, "tanh"), DepthwiseConv(k, s), FLAT)
        for k, s in [(4, 2), (5, 2), (1, 4), (3, 8), (33, 1)]
    },
    **{
        f"{channels} channels in {norm}": stacked(Conv(channels, 3, "tanh"), norm, Fold(4), FLAT)
        for channels in (3, 8, 20)
        for norm in (Norm(), Norm(affine=False))
    },
    "one segment": measured(256),
    "segments and a rest": measured(6),
    "unpadded": strided(4, 3, "valid"),
    **{f"{kind} space": evolved("fast", 0, 3000, kind=kind) for kind in get_args(SpaceKind)[2:]},
}
# ULCNN's plain model has other weights than its fused one: see test_rival_layers.py.
LARGE = {name: build(21, 5) for name, build in BASELINES.items() if name != "ulcnn"}


@pytest.mark.parametrize(
    "name", [*NETWORKS, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)]
)
def test_fused_and_plain_agree_with_each_other_and_with_the_arithmetic(name):
    network = (NETWORKS | LARGE)[name]
    fused, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
    banks = [node.layer for node in network.nodes if node.layer.kind == "filter_bank"]
    copies = sum(bank.filters * (2 * bank.kernel - bank.kernel // 2 - 1) for bank in banks)
    for model, count in ((fused, network.parameters), (plain, network.parameters + copies)):
        assert sum(np.prod(v.shape) for v in model.trainable_variables) == count
    rng = np.random.default_rng(0)
    for variable in fused.trainable_variables:  # Biases start at zero, which would hide mix-ups.
        variable.assign(variable.numpy() + rng.normal(0, 0.02, variable.shape))
    copy_weights(fused, plain)
    np.testing.assert_allclose(ops.softmax(fused(FRAMES)), plain(FRAMES), atol=1e-5)
    ours = gradients(fused, lambda logits: ops.sum(ops.softmax(logits)[:, 0]))
    theirs = gradients(plain, lambda probabilities: ops.sum(probabilities[:, 0]))
    assert ours.keys() == theirs.keys()
    for name in (name for name in theirs if name.startswith("bank")):
        # A tap is trained for I, Q and both of its places at once.
        taps = theirs[name][0].sum(axis=1)
        taps[: len(taps) // 2] += taps[: len(taps) // 2 : -1]
        theirs[name] = [taps[: len(taps) // 2 + 1] / 4]
    largest = max(np.abs(gradient).max() for layer in theirs.values() for gradient in layer)
    assert largest > 0
    for layer in ours:
        for got, expected in zip(ours[layer], theirs[layer], strict=True):
            np.testing.assert_allclose(got, expected, atol=2e-4 * largest)


@pytest.mark.parametrize("channels", [3, 8])
def test_batch_normalisation_keeps_the_stock_layers_statistics(channels):
    network = stacked(Conv(channels, 3, "tanh"), Norm(), FLAT, Norm(affine=False))
    fused, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
    copy_weights(fused, plain)
    for model in (fused, plain):
        model(FRAMES, training=True)
    for ours, theirs in zip(fused.non_trainable_weights, plain.non_trainable_weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_fused_kernel_starts_at_one_branchs_xavier_scale():
    network = branched(32, 4, 3)
    fused, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
    for name in ("node1", "node2"):
        kernels = [plain.get_layer(f"{name}_branch{at}").get_weights()[0] for at in range(32)]
        assert fused.get_layer(name).get_weights()[0].std() == pytest.approx(np.std(kernels), 0.08)


def test_initial_weights_have_the_mean_and_deviation_asked_for():
    builder = NetworkBuilder(21)
    builder.add(Conv(200, 9, "relu", initial_weights=(0.5, 0.1)))
    builder.add(GlobalPool("average"))
    builder.add(Dense(20, "relu", (-0.3, 0.8)))
    model = FusedModel(builder.finish(5), RECIPE)
    for name, wanted in (("node1", (0.5, 0.1)), ("node3", (-0.3, 0.8))):
        kernel = model.get_layer(name).get_weights()[0]
        assert (kernel.mean(), kernel.std()) == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("name", ["fast0", "fast1", "fast2", "uneven bundles"])
def test_bfloat16_is_close_to_float32(name):
    exact = FusedModel(NETWORKS[name], RECIPE)(FRAMES)
    mixed = FusedModel(NETWORKS[name], RECIPE.model_copy(update={"precision": "bfloat16"}))(FRAMES)
    assert keras.backend.standardize_dtype(mixed.dtype) == "float32"
    assert 0 < np.abs(mixed - exact).max() < 0.02 * max(1, np.abs(exact).max())


def test_scaled_input_ignores_amplitude_and_survives_silence():
    model = plain_model(NETWORKS["fast0"], RECIPE)
    for gain in (1e-6, 3e4):
        np.testing.assert_allclose(model(FRAMES * gain), model(FRAMES), atol=1e-5)
    assert np.isfinite(model(0 * FRAMES)).all()


def test_views_against_numpy():
    x = FRAMES[..., 0] + 1j * FRAMES[..., 1]
    lagged = x * np.pad(x[:, :-1], ((0, 0), (1, 0))).conj() / 2
    expected = {
        "polar": [abs(x), np.angle(x) / np.pi],
        "lag": [abs(x) ** 2 / 2, lagged.real, lagged.imag],
        "powers": [(x**2).real / 2, (x**2).imag / 2, (x**4).real / 8, (x**4).imag / 8],
    }
    for mode, channels in expected.items():
        wanted = np.stack([x.real, x.imag, *channels], axis=-1)
        np.testing.assert_allclose(view(FRAMES, mode), wanted, atol=1e-5)


def test_amplitude_and_phase_against_numpy():
    x = FRAMES[..., 0] + 1j * FRAMES[..., 1]
    wanted = [abs(x) / np.linalg.norm(x, axis=1, keepdims=True), np.angle(x) / np.pi]
    found = amplitude_and_phase(FRAMES, centred=False)
    np.testing.assert_allclose(found, np.stack(wanted, axis=-1), atol=1e-6)


@pytest.mark.parametrize(("scale_input", "wanted"), [(True, 0), (False, 1 / 21**0.5)])
def test_scaling_the_input_centres_a_constant_amplitude_on_zero(scale_input, wanted):
    builder = NetworkBuilder(21)
    builder.add(AmplitudePhase())
    builder.add(GlobalPool("average"))
    model = plain_model(builder.finish(5), RECIPE.model_copy(update={"scale_input": scale_input}))
    means = keras.Model(model.input, model.get_layer("node2").output)
    constant = 7 * FRAMES / np.linalg.norm(FRAMES, axis=-1, keepdims=True)
    np.testing.assert_allclose(means(constant)[:, 0], wanted, atol=1e-5)


def test_resampling_against_numpy():
    steering = np.zeros((4, 6), np.float32)
    steering[1:, :2] = (1.25, 0), (-0.5, 3), (0, -10)
    steering[2, 2:] = -1, 1, -1, -1  # A quarter turn.
    x, samples = FRAMES[..., 0] + 1j * FRAMES[..., 1], np.arange(21)
    wanted = [
        x[0],
        np.interp(samples + 1.25, samples, x[1]),
        1j * np.interp(10 - 0.5 + 1.3 * (samples - 10), samples, x[2]),
        np.full(21, x[3, 10]),
    ]
    np.testing.assert_allclose(np.array(resample(FRAMES, steering)) @ [1, 1j], wanted, atol=1e-5)
    assert np.isnan(resample(FRAMES, steering * np.nan)).all()


@pytest.mark.parametrize("period", [1, 4, 7, 21, 30])
def test_folding_averages_the_samples_a_period_apart(period):
    builder = NetworkBuilder(21)
    builder.add(Fold(period))
    builder.add(GlobalPool("flatten"))
    network = builder.finish(2)
    model = plain_model(network, RECIPE.model_copy(update={"scale_input": False}))
    folded = keras.Model(model.input, model.get_layer("node2").output)(FRAMES)
    timings = network.footprints[1].shape.length
    whole = FRAMES[:, : 21 - 21 % timings]
    expected = np.hstack([whole[:, at::timings].mean(axis=1) for at in range(timings)])
    np.testing.assert_allclose(folded, expected, atol=1e-6)
