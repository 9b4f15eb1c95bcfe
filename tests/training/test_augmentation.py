import numpy as np
import pytest
from keras import ops

from bonsma_hpc.training import backend
from bonsma_hpc.training.augmentation import augmented


def augment(signals, **draws):
    frames = np.stack([signals.real, signals.imag], axis=-1)
    draws = {"transforms": np.tile(np.eye(2), (len(frames), 1, 1))} | draws
    tensors = {name: ops.convert_to_tensor(np.float32(draw)) for name, draw in draws.items()}
    moved = backend.compiled(augmented)(ops.convert_to_tensor(np.float32(frames)), tensors)
    return np.asarray(moved) @ [1, 1j]


def noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


@pytest.mark.parametrize("length", [2, 3, 31, 128])
def test_a_whole_delay_moves_the_samples_and_mirrors_the_ends(length):
    signals = noise(3, length)
    mirrored = np.pad(signals, ((0, 0), (1, 1)), "symmetric")
    expected = [mirrored[0, :-2], signals[1], mirrored[2, 2:]]
    np.testing.assert_allclose(augment(signals, delays=[1, 0, -1]), expected, atol=1e-4)


def test_a_fractional_delay_gives_the_signal_between_its_samples():
    delays, times = np.array([0.25, -0.5, 3.7]), np.arange(128)
    moved = augment(np.tile(np.exp(0.7j * times), (3, 1)), delays=delays)
    expected = np.exp(0.7j * (times - delays[:, None]))
    np.testing.assert_allclose(moved[:, 12:-12], expected[:, 12:-12], atol=2e-3)


def test_noise_stays_white_at_half_a_sample():
    moved = augment(noise(500, 128), delays=np.full(500, 0.5))
    assert np.mean(np.abs(moved) ** 2) == pytest.approx(1, abs=0.02)
    assert abs(np.mean(moved[:, 1:] * moved[:, :-1].conj())) < 0.02


def test_a_frequency_offset_turns_each_frame_about_its_middle():
    signals, cycles = noise(2, 33), np.array([0.01, -0.003])
    expected = signals * np.exp(2j * np.pi * cycles[:, None] * np.arange(-16, 17))
    np.testing.assert_allclose(augment(signals, frequencies=cycles), expected, atol=1e-5)
