"""Filters, products and lines: against NumPy and theory, and their invariances as properties."""

from typing import get_args

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops
from scipy import signal

from bonsma_hpc.networks.layers import Conv, GlobalPool, Merge, Norm
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.networks.signal_layers import FilterBank, Line, Lines, Product, Products
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.signals.constellations import ALPHABETS
from bonsma_hpc.spaces.radio import RadioSpace
from bonsma_hpc.training import backend
from bonsma_hpc.training.filter_bank import SymmetricFilters, low_passes, stock_filters
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.model import plain_model, stock_layers
from bonsma_hpc.trials.trial import Recipe

RECIPE = Recipe(seed=0, steps=1, batch_size=4, learning_rate=0.01, scale_input=True)
ALL_LINES, ALL_PRODUCTS = get_args(Line), get_args(Product)
seeds, angles = st.integers(0, 2**32), st.floats(0, 2 * np.pi)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def as_tensor(signals):
    """From complex (n, length) or (n, length, signals)."""
    signals = np.atleast_3d(signals)
    return np.concatenate([signals.real, signals.imag], axis=-1).astype(np.float32)


def applied(layer, tensor):
    return np.asarray(stock_layers(layer, [ops.convert_to_tensor(tensor)], RECIPE, 0, "node"))


def measure(layer, signals):
    return applied(layer, as_tensor(signals))


def everything(length):
    builder = NetworkBuilder(length)
    filtered = builder.add(FilterBank(3, 9))
    builder.add(Products(ALL_PRODUCTS, lag=3))
    builder.add(Conv(4, 3, "tanh"))
    pooled = builder.add(GlobalPool("moments"))
    builder.add(Merge("concat_channels"), pooled, builder.add(Lines(ALL_LINES), filtered))
    builder.add(Norm(affine=False))
    return builder.finish(5)


def as_if_trained(network, seed=0):
    fused, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
    rng = np.random.default_rng(seed)
    for variable in fused.trainable_variables:
        variable.assign(variable.numpy() + rng.normal(0, 0.2, variable.shape))
    copy_weights(fused, plain)
    return fused, plain


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("taps", "length"), [(17, 40), (5, 3), (1, 9), (65, 70)])
def test_filters_convolve_i_and_q_alike(fused, taps, length):
    bank, frames = FilterBank(3, taps), noise(2, length)
    wanted = [signal.convolve(frames, taps[None], "same") for taps in low_passes(bank).T]
    if fused:
        found = np.transpose(
            SymmetricFilters(bank)(as_tensor(frames).transpose(1, 2, 0)), (2, 0, 1)
        )
    else:
        found = stock_filters(bank, as_tensor(frames), "bank")
    np.testing.assert_allclose(found, as_tensor(np.stack(wanted, axis=-1)), atol=1e-5)


def test_filters_start_as_low_passes_of_different_widths():
    gains = abs(np.fft.rfft(low_passes(FilterBank(4, 13)), 256, axis=0))
    np.testing.assert_allclose(gains[0], 1, atol=1e-6)
    assert (gains[-1] < 0.05).all()
    assert (np.diff((gains > 0.5).sum(axis=0)) > 10).all()


def test_products_against_numpy():
    raw = noise(2, 30, 3) * [1, 5, 0.1]
    z = raw / np.sqrt(np.mean(abs(raw) ** 2, axis=1, keepdims=True))
    lag = z * np.pad(z[:, :-2], ((0, 0), (2, 0), (0, 0))).conj()
    cross = z[..., 1:] * z[..., :-1].conj()
    wanted = np.concatenate([abs(z), abs(lag.imag), as_tensor(lag), as_tensor(cross)], axis=-1)
    found = applied(Products(ALL_PRODUCTS, lag=2), as_tensor(raw))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_moments_against_numpy():
    channels = as_tensor(noise(2, 30, 2)) + 3
    wanted = np.hstack([channels.mean(axis=1), channels.std(axis=1)])
    np.testing.assert_allclose(applied(GlobalPool("moments"), channels), wanted, atol=1e-3)


def test_lines_against_numpys_fft():
    raw = noise(3, 100, 2) * [1, 3]
    power = np.mean(abs(raw) ** 2, axis=1, keepdims=True)
    z = raw / np.sqrt(power)

    def highest(series, low, high):
        halves = np.fft.fft(series.reshape(3, 2, 50, 2), 100, axis=2) / 50
        band = np.mean(abs(halves) ** 2, axis=1)[:, np.arange(low, high + 1)]
        return np.sqrt(band.max(axis=1))

    straying = (abs(z) - 1) ** 2
    wanted = [
        np.log(power[:, 0]),
        highest(z, -13, 13),
        highest(z**2, -25, 25),
        *(highest((z / abs(z)) ** order, -50, 50) for order in (4, 8)),
        highest(straying - straying.mean(axis=1, keepdims=True), 10, 40),
    ]
    found = measure(Lines(ALL_LINES, offset=0.125, segment=50), raw)
    np.testing.assert_allclose(found, np.hstack(wanted), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "present"),
    [("BPSK", [0, 1, 1, 1]), ("QPSK", [0, 0, 1, 1]), ("8PSK", [0, 0, 0, 1])],
)
@given(seeds, angles, st.floats(-0.01, 0.01), st.sampled_from([128, 250, 1000]))
@settings(max_examples=10)
def test_psk_has_its_lines_at_any_phase_and_offset(name, present, seed, phase, offset, length):
    symbols = np.random.default_rng(seed).choice(ALPHABETS[name], (1, length))
    received = symbols * np.exp(1j * (phase + 2 * np.pi * offset * np.arange(length)))
    heights = measure(Lines(("carrier", "square", "fourth", "eighth")), received)[0]
    # Half-way between two frequencies a line loses 10%, and averaging takes up to 7% more.
    assert ((heights > 0.83) & (heights < 1.001)).tolist() == present
    assert (heights < 0.4).tolist() == np.logical_not(present).tolist()


def test_a_line_beyond_the_offset_is_not_seen():
    tone = np.exp(2j * np.pi * 0.05 * np.arange(128))[None]
    assert measure(Lines(("carrier",), 0.01), tone) < 0.1
    assert measure(Lines(("carrier",), 0.06), tone) > 0.83


@given(st.floats(3, 8), st.floats(0, 8))
@settings(max_examples=10)
def test_the_symbol_rates_line_is_found_at_any_rate_and_timing(samples_per_symbol, shift):
    swing = np.sin(np.pi * (np.arange(128) + shift) / samples_per_symbol)
    # (|z| - 1)² is then 0.01 swing², whose line is a quarter of that.
    height = measure(Lines(("symbol_rate",)), (1 + 0.1 * swing + 0j)[None])
    assert height == pytest.approx(np.hypot(0.0025, 0.001), rel=0.25)


@given(seeds, angles, st.sampled_from([2, 21, 300]))
@settings(max_examples=12)
def test_no_phase_or_gain_changes_a_searched_network_of_products(seed, phase, length):
    space, rng = RadioSpace(resolve({}).space, length, 5), np.random.default_rng(seed)
    genome = next(g for g in iter(lambda: space.draw(rng), None) if g.stem.products)
    _, plain = as_if_trained(space.network(genome), seed)
    frames = noise(4, length, seed=seed)
    turned = plain(as_tensor(7 * np.exp(1j * phase) * frames))
    np.testing.assert_allclose(turned, plain(as_tensor(frames)), atol=2e-3)


@given(seeds, st.integers(1, 127))
@settings(max_examples=10)
def test_lines_ignore_conjugation_and_the_timing_of_a_burst(seed, shift):
    burst, layer = (
        np.pad(noise(2, 128, seed=seed), ((0, 0), (0, 128))),
        Lines(ALL_LINES[:-1], 0.125),
    )
    for changed in (burst.conj(), np.roll(burst, shift, axis=1)):
        np.testing.assert_allclose(measure(layer, changed), measure(layer, burst), atol=1e-4)


@pytest.fixture(scope="module")
def whole():
    return as_if_trained(everything(256))[1]


@given(seeds, st.integers(-10, 10))
@settings(max_examples=10)
def test_a_whole_network_ignores_when_a_burst_comes(whole, seed, shift):
    burst = np.pad(noise(2, 200, seed=seed), ((0, 0), (28, 28)))
    moved = whole(as_tensor(np.roll(burst, shift, axis=1)))
    # Only the averaging before a narrow spectrum depends on it.
    np.testing.assert_allclose(moved, whole(as_tensor(burst)), atol=0.025)
    assert np.abs(whole(as_tensor(np.abs(burst) + 0j)) - moved).max() > 0.05


@pytest.mark.parametrize("length", [1, 2, 7, 128, 257, 1031])
def test_silence_gives_finite_answers_and_gradients_at_any_length(length):
    network = everything(length)
    network.check()
    fused, plain = as_if_trained(network)
    frames = as_tensor(noise(3, length))
    frames[0], frames[1, : length // 2] = 0, 0
    np.testing.assert_allclose(
        plain(frames), ops.softmax(fused(frames)), atol=1e-4, equal_nan=False
    )

    def loss(taps):
        weights = [taps, *(variable.value for variable in fused.trainable_variables[1:])]
        kept = [variable.value for variable in fused.non_trainable_variables]
        logits, _ = fused.stateless_call(weights, kept, frames, training=True)
        return ops.sum(logits**2), logits

    taps = ops.convert_to_tensor(fused.trainable_variables[0].numpy())
    gradient, _ = backend.gradient_and_extra(loss, taps)
    assert np.isfinite(gradient).all() and np.any(gradient)


@pytest.mark.parametrize("length", [128, 1024])
def test_the_macs_cover_every_product_with_a_matrix_in_the_saved_model(length):
    network, macs = everything(length), 0
    model = plain_model(network, RECIPE)
    assert network.constants == sum(
        np.prod(v.shape) for v in model.non_trainable_weights if v.ndim > 1
    )
    for layer in model.layers:
        if isinstance(
            layer, keras.layers.Dense | keras.layers.Conv1D | keras.layers.DepthwiseConv1D
        ):
            macs += np.prod(layer.kernel.shape) * np.prod(layer.output.shape[1:-1])
    assert macs < network.macs < 1.3 * macs


def test_long_frames_cost_in_proportion():
    assert everything(16_384).macs == pytest.approx(64 * everything(256).macs, rel=0.01)


@pytest.mark.parametrize(
    ("layer", "problem"),
    [
        (FilterBank(2, 8), "kernel must be odd"),
        (FilterBank(0, 9), "filters must be at least 1"),
        (Products(("cross",)), "two signals or more"),
        (Products(()), "at least one"),
        (Products(("lag",), 0), "lag must be at least 1"),
        (Lines(("square", "square")), "none twice"),
        (Lines(("square",), offset=2000), "cycles a sample"),
        (Lines(("square",), segment=10**6), "segment must be at most"),
        (Lines(("symbol_rate",), samples_per_symbol=(8, 3)), r"\[low, high\]"),
    ],
)
def test_a_layer_written_wrongly_is_refused(layer, problem):
    builder = NetworkBuilder(64)
    builder.add(layer)
    with pytest.raises(ValueError, match=f"node 1 .*{problem}"):
        builder.finish(2).check()
