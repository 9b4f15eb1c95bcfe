import numpy as np
import pytest

from bonsma_hpc.training.augmentation import augmented, delayed, turned
from bonsma_hpc.trials.trial import Recipe


def as_frames(signals):
    return np.float32(np.stack([signals.real, signals.imag], axis=-1))


def augment(signals, **recipe):
    recipe = Recipe(seed=0, steps=1, batch_size=1, learning_rate=1, **recipe)
    return augmented(as_frames(signals), recipe, np.random.default_rng(0)) @ [1, 1j]


def delay(signals, samples):
    return delayed(as_frames(signals), samples) @ [1, 1j]


def noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


@pytest.mark.parametrize("length", [2, 3, 31, 128])
def test_a_whole_delay_moves_the_samples_and_mirrors_the_ends(length):
    signals = noise(3, length)
    mirrored = np.pad(signals, ((0, 0), (1, 1)), "symmetric")
    expected = [mirrored[0, :-2], signals[1], mirrored[2, 2:]]
    np.testing.assert_allclose(delay(signals, [1, 0, -1]), expected, atol=1e-4)


def test_a_fractional_delay_gives_the_signal_between_its_samples():
    delays, times = np.array([0.25, -0.5, 3.7]), np.arange(128)
    moved = delay(np.tile(np.exp(0.7j * times), (3, 1)), delays)
    expected = np.exp(0.7j * (times - delays[:, None]))
    np.testing.assert_allclose(moved[:, 12:-12], expected[:, 12:-12], atol=2e-3)


def test_noise_stays_white_at_half_a_sample():
    moved = delay(noise(500, 128), np.full(500, 0.5))
    assert np.mean(np.abs(moved) ** 2) == pytest.approx(1, abs=0.02)
    assert abs(np.mean(moved[:, 1:] * moved[:, :-1].conj())) < 0.02


def test_a_frequency_offset_turns_each_frame_about_its_middle():
    signals, cycles = noise(2, 33), np.array([0.01, -0.003])
    expected = signals * np.exp(2j * np.pi * cycles[:, None] * np.arange(-16, 17))
    np.testing.assert_allclose(turned(as_frames(signals), 0, cycles) @ [1, 1j], expected, atol=1e-5)


def images(*symmetries):
    return augment(np.full((200, 1), 1 + 2j), augmentations=symmetries)[:, 0]


def test_it_uses_the_given_symmetries_and_no_others():
    assert set(images()) == {1 + 2j}
    assert set(images("negation").round(5)) == {1 + 2j, -1 - 2j}
    assert set(images("negation", "conjugation").round(5)) == {1 + 2j, -1 - 2j, 1 - 2j, -1 + 2j}
    np.testing.assert_allclose(abs(images("rotation")), 5**0.5, atol=1e-6)
    assert np.histogram(np.angle(images("rotation")), 8)[0].min() > 10


def test_offsets_fill_their_ranges():
    times, ones = np.arange(128), np.ones((128, 1))
    pulses = augment(ones * np.exp(-(((times - 64) / 4) ** 2)), time_shift=8).real
    delays = pulses @ times / pulses.sum(axis=1) - 64
    tones = augment(ones * np.ones(128), frequency_offset=0.001)
    cycles = np.angle(tones[:, -1] / tones[:, 0]) / (2 * np.pi * 127)
    for found, most in ((delays, 8), (cycles, 0.001)):
        assert [found.min(), found.max()] == pytest.approx([-most, most], rel=0.1)


def test_added_noise_follows_each_frame_s_own_power():
    signals = np.full(512, 1 + 1j) * np.geomspace(1e-3, 1e3, 400)[:, None]
    powers = np.mean(abs(augment(signals, added_noise=0.5) / signals - 1) ** 2, axis=1)
    np.testing.assert_allclose([powers.min(), powers.max()], [0.5 / 200, 0.5], rtol=0.15)
