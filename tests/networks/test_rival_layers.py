"""The layers of ULCNN and PET-CGDNN against their definitions in NumPy."""

import keras
import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.special import expit

from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.layers import ComplexConv, ComplexNorm, DepthwiseConv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.training.complex_layers import TiedConv, Whitening
from bonsma_hpc.training.composites import channel_attention, interleave
from bonsma_hpc.training.fused import FusedModel, copy_weights
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.training.views import derotate
from bonsma_hpc.trials.trial import Recipe

RECIPE = Recipe(seed=0, steps=1, batch_size=4, learning_rate=0.01)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def as_complex(tensor):
    real, imaginary = np.split(np.array(tensor), 2, axis=-1)
    return real + 1j * imaginary


def randomise(layer):
    for variable in layer.trainable_variables:
        variable.assign(noise(*variable.shape))


@pytest.mark.parametrize(
    ("name", "frame_length", "classes", "trained", "statistics"),
    [
        ("ulcnn", 128, 11, 9_287, 464),
        ("pet-cgdnn", 128, 11, 71_871, 0),
        ("pet-cgdnn", 1024, 24, 75_340, 0),
    ],
)
def test_keras_counts_the_published_parameters(name, frame_length, classes, trained, statistics):
    model = FusedModel(BASELINES[name](frame_length, classes), RECIPE)
    assert sum(np.prod(variable.shape) for variable in model.trainable_weights) == trained
    assert model.count_params() == trained + statistics


def test_a_complex_convolution_multiplies_complex_numbers():
    layer, source = TiedConv(ComplexConv(3, 5), seed=0), noise(2, 9, 4)
    layer.build(source.shape)
    randomise(layer)
    kernel, bias = map(as_complex, layer.get_weights())
    padded = np.pad(as_complex(source), ((0, 0), (2, 2), (0, 0)))
    expected = sum(padded[:, tap : tap + 9] @ kernel[tap] for tap in range(5)) + bias
    np.testing.assert_allclose(as_complex(layer(source)), expected, atol=1e-5)


def test_whitening_is_the_gain_times_the_inverse_root_of_the_covariance():
    layer, source = Whitening(), noise(50, 8, 6) @ noise(6, 6) + noise(6)
    layer.build(source.shape)
    randomise(layer)
    gains, bias, *_ = layer.get_weights()
    found = np.array(layer(source, training=True)).reshape(-1, 6)
    for channel, (rr, ii, ri) in enumerate(gains.T):
        parts = source.reshape(-1, 6)[:, channel::3]
        root = sqrtm(np.cov(parts.T, bias=True) + 1e-4 * np.eye(2))
        white = (parts - parts.mean(axis=0)) @ np.linalg.inv(root)
        expected = white @ [[rr, ri], [ri, ii]] + bias[channel::3]
        np.testing.assert_allclose(found[:, channel::3], expected, atol=1e-4)
    for _ in range(120):
        layer(source, training=True)
    np.testing.assert_allclose(np.reshape(layer(source), (-1, 6)), found, atol=1e-3)


@pytest.mark.parametrize("gain", [0, 1, 1e3])
def test_whitening_survives_parts_that_are_in_proportion(gain):
    real = gain * noise(4, 8, 16)
    source = np.concatenate([real, 0.7 * real], axis=-1)
    assert np.isfinite(Whitening()(source, training=True)).all()


def test_complex_layers_fold_into_stock_ones():
    builder = NetworkBuilder(9)
    for layer in (ComplexConv(3, 4), ComplexNorm(), ComplexConv(2, 1), DepthwiseConv(3, stride=2)):
        builder.add(layer)
    builder.add(GlobalPool("flatten"))
    network, frames = builder.finish(3), noise(8, 9, 2) @ noise(2, 2) + 1
    fused, plain = FusedModel(network, RECIPE), plain_model(network, RECIPE)
    assert sum(np.prod(v.shape) for v in fused.trainable_weights) == network.parameters
    randomise(fused.get_layer("node2"))
    for _ in range(10):
        fused(frames, training=True)
    copy_weights(fused, plain)
    expected = np.array(keras.ops.softmax(fused(frames)))
    assert expected.std(axis=0).min() > 0.01
    np.testing.assert_allclose(plain(frames), expected, atol=1e-5)


@pytest.mark.parametrize("order", [[0], [0, 1], [0, 3, 1, 4, 2], [0, 3, 1, 4, 2, 5]])
def test_interleaving_permutes_time_and_not_channels(order):
    source = noise(2, len(order), 4)
    np.testing.assert_array_equal(interleave(source, "node1", "float32"), source[:, order])


def test_attention_passes_the_mean_and_the_maximum_through_one_perceptron():
    given, source = keras.Input((7, 6)), noise(3, 7, 6)
    model = keras.Model(given, channel_attention(given, 2, 0, "node1", "float32"))
    randomise(model)
    first, first_bias, second, second_bias = model.get_weights()
    pooled = np.stack([source.mean(axis=1), source.max(axis=1)])
    gate = expit((np.maximum(pooled @ first + first_bias, 0) @ second + second_bias).sum(axis=0))
    np.testing.assert_allclose(model(source), source * gate[:, None], atol=1e-5)


def test_derotation_turns_each_frame_back_by_its_angle():
    frames, angles = noise(3, 7, 2), noise(3, 1)
    expected = as_complex(frames) * np.exp(-1j * angles[..., None])
    np.testing.assert_allclose(as_complex(derotate(frames, angles)), expected, atol=1e-5)
