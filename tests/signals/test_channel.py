"""The channel and the received frames, against theory."""

import numpy as np
import pytest
from scipy import stats

from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals.channel import Channel, add_noise
from bonsma_hpc.signals.modulations import MODULATORS, SAMPLE_RATE
from bonsma_hpc.signals.sets import SETS

BURSTS = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def tone(cycles_per_sample, samples=64):
    return np.tile(np.exp(2j * np.pi * cycles_per_sample * np.arange(samples)), (BURSTS, 1))


def follows(values, distribution):
    return stats.kstest(values, distribution.cdf).pvalue > 1e-3


def draw(rng, name, snr_db, count, channel, set_name="baseline"):
    frames = SETS[set_name].draw_frames(rng, name, snr_db, count, channel)
    return frames[..., 0] + 1j * frames[..., 1]


@pytest.mark.parametrize("snr_db", [-6, 18])
@pytest.mark.parametrize("name", ["64QAM", "GFSK", "DSB-AM"])
def test_every_burst_has_the_snr_asked_for(rng, name, snr_db):
    clean = MODULATORS[name](rng, 20, 4096, 4) * rng.uniform(0.1, 10, (20, 1))
    noise = add_noise(rng, clean, snr_db) - clean
    measured = 10 * np.log10(np.mean(abs(clean) ** 2, axis=1) / np.mean(abs(noise) ** 2, axis=1))
    assert measured == pytest.approx(snr_db, abs=0.3)


def test_noise_is_white_circular_and_gaussian(rng):
    noise = add_noise(rng, tone(0), 0) - 1
    assert abs(np.mean(noise**2)) < 0.02
    assert abs(np.mean(noise[:, 1:] * noise[:, :-1].conj())) < 0.02
    assert follows(noise.imag.ravel(), stats.norm(scale=0.5**0.5))


def test_the_default_channel_changes_nothing(rng):
    assert np.array_equal(Channel().apply(rng, tone(0.1)), tone(0.1))


def test_phase_offset(rng):
    turned = Channel(phase_offset=30).apply(rng, tone(0))
    assert np.allclose(turned, turned[:, :1])
    assert follows(np.angle(turned[:, 0], deg=True), stats.uniform(-30, 60))


def test_frequency_offset(rng):
    shifted = Channel(frequency_offset=500).apply(rng, tone(0))
    hertz = np.angle(shifted[:, 1:] / shifted[:, :-1]) / (2 * np.pi) * SAMPLE_RATE
    assert np.allclose(hertz, hertz[:, :1])
    assert follows(hertz[:, 0], stats.uniform(-500, 1000))


def test_timing_offset_delays_every_frequency_alike():
    delays = []
    for cycles in (1 / 64, -5 / 64):
        delayed = Channel(timing_offset=1.5).apply(np.random.default_rng(2), tone(cycles))
        delays.append(-np.angle(delayed[:, 0]) / (2 * np.pi * cycles))
    assert np.allclose(*delays)
    assert follows(delays[0], stats.uniform(-1.5, 3))


def test_rayleigh_fading_of_a_tone(rng):
    gains = Channel(fading="rayleigh").apply(rng, tone(1 / 8))[:, 0]
    assert follows(abs(gains), stats.rayleigh(scale=0.5**0.5))
    assert follows(np.angle(gains), stats.uniform(-np.pi, 2 * np.pi))


def test_fading_is_frequency_selective():
    low, high = (
        Channel(fading="rayleigh").apply(np.random.default_rng(2), tone(cycles))[:, 0]
        for cycles in (0, 1 / 4)
    )
    powers = np.array([1, 0.631, 0.1]) / 1.731
    expected = powers @ np.exp(-2j * np.pi / 4 * np.array([0, 1.8, 3.4]))
    assert np.mean(high * low.conj()) == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize("k_factor", [1, 10])
def test_rician_fading_of_the_first_path(rng, k_factor):
    first = Channel(fading="rician", k_factor=k_factor).path_gains(rng, BURSTS)[:, 0]
    scatter = np.sqrt(1 / 1.731 / (2 * (k_factor + 1)))
    assert follows(abs(first), stats.rice(np.sqrt(2 * k_factor), scale=scatter))


@pytest.mark.parametrize(
    "setting",
    [
        {"timing_offset": 17},
        {"frequency_offset": -1},
        {"phase_offset": 360},
        {"k_factor": float("nan")},
        {"fading": "nakagami"},
    ],
)
def test_a_setting_out_of_range_is_refused(setting):
    with pytest.raises(BadInput, match=str(*setting.values())):
        Channel(**setting)


def test_frames_start_at_any_sample_of_a_symbol(rng):
    power = abs(draw(rng, "BPSK", 60, 1000, Channel())) ** 2
    symbol_centre = power.reshape(1000, -1, 4).mean(axis=1).argmax(axis=1)
    assert np.bincount(symbol_centre) == pytest.approx([250] * 4, abs=50)


def test_the_largest_delay_does_not_wrap_into_the_frame(rng):
    envelope = abs(draw(rng, "GFSK", 100, 200, Channel(timing_offset=16))) * np.sqrt(128)
    assert np.allclose(envelope, 1, atol=0.02)


@pytest.mark.parametrize("name", ["QPSK", "GFSK", "CPFSK", "BFM", "DSB-AM", "SSB-AM", "OQPSK"])
def test_negation_and_conjugation_keep_each_class_as_it_is(rng, name):
    frames = draw(rng, name, 18, 1000, Channel())
    lagged = frames[:, 1:] * frames[:, :-1].conj()
    # Each of these changes sign under one of the two symmetries, so its mean must be zero.
    for odd in (frames[:, 0].real, frames[:, 0].imag, (frames**2).imag.sum(1), lagged.imag.sum(1)):
        assert stats.ttest_1samp(odd, 0).pvalue > 1e-4


@pytest.mark.parametrize(
    "channel",
    [
        Channel(),
        Channel(phase_offset=120),
        Channel(phase_offset=180),
        Channel(fading="rayleigh"),
        Channel(fading="rician"),
        Channel(fading="rician", k_factor=0),
    ],
)
def test_rotation_is_declared_exactly_when_the_phase_is_uniform(rng, channel):
    angles = np.angle(np.sum(draw(rng, "BPSK", 18, 1000, channel) ** 2, axis=1))
    is_uniform = follows(angles, stats.uniform(-np.pi, 2 * np.pi))
    assert ("rotation" in SETS["baseline"].symmetries(channel)) == is_uniform
