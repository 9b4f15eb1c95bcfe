import tracemalloc

import numpy as np
import pytest

from benchmarks.streams import KINDS, agree, fading, find, modulated, noise, scattered, with_bursts
from bonsma_hpc.receiver.bursts import BurstFinder

STEADY = ("BPSK", "QPSK", "16QAM", "PAM4", "FSK", "FM", "OFDM", "tone")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize(("snr", "tolerance", "fewest"), [(0, 128, 28), (6, 64, 30), (30, 4, 30)])
def test_bursts_in_noise_are_found_and_nothing_else(rng, snr, tolerance, fewest):
    right = 0
    for _ in range(30):
        bursts, count = scattered(rng, rng.integers(1, 6), (512, 3000), (1000, 4000))
        right += agree(find(with_bursts(rng, count, bursts, snr, STEADY)), bursts, tolerance)
    assert right >= fewest


@pytest.mark.parametrize("kind", KINDS)
def test_a_signal_that_never_pauses_is_kept_whole(rng, kind):
    for snr in (-6, 0, 3, 6, 18, 60):
        count = int(rng.integers(2000, 20_000))
        samples = modulated(rng, kind, count, rng.integers(2, 17)) * 10 ** (snr / 20)
        assert find(samples + noise(rng, count)) == [range(count)]


def test_fades_are_seldom_taken_for_pauses(rng):
    whole = 0
    for snr in (0, 6, 18, 30):
        for doppler in (1e-5, 1e-4, 3e-4, 1e-3) * 4:
            faded = modulated(rng, "QPSK", 10_000) * fading(rng, 10_000, doppler)
            whole += find(faded * 10 ** (snr / 20) + noise(rng, 10_000)) == [range(10_000)]
    assert whole >= 61


@pytest.mark.parametrize("band", [1, 0.5, 0.1])
def test_noise_alone_is_one_burst(rng, band):
    assert find(noise(rng, 200_000, band) + 3) == [range(200_000)]


@pytest.mark.parametrize("count", [0, 1, 17, 300, 100_000])
def test_zeros_hold_no_burst_and_any_signal_is_one(rng, count):
    assert find(np.zeros(count)) == []
    assert find(np.exp(1j * np.arange(count))) == [range(count)] * (count > 0)


@pytest.mark.parametrize("silence", [0, 0.5 / 128 * (1 + 1j)])
def test_a_squelch_is_silence_to_the_sample(rng, silence):
    bursts, count = scattered(rng, 40, (300, 3000), (300, 4000))
    samples = np.full(count, silence, complex)
    for burst in bursts:
        samples[burst.start : burst.stop] = modulated(rng, "QPSK", len(burst))
    assert find(samples) == bursts


def test_zeros_do_not_hide_the_noise_floor(rng):
    bursts, count = scattered(rng, 3, (1000, 2000), (1000, 2000))
    samples = np.pad(with_bursts(rng, count, bursts, 10, STEADY), (0, 5000))
    assert agree(find(samples), bursts, 16)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + 30 - 10j,
        lambda x: x * 1e-12,
        lambda x: x * 1e25,
        lambda x: np.floor(x.real / 4) + 1j * np.floor(x.imag / 4) + 0.5 + 0.5j,
        lambda x: np.where(np.arange(len(x)) == 500, np.nan, x),
        lambda x: np.where(np.arange(len(x)) == 500, 1000, x),
    ],
    ids=["DC spike", "tiny", "huge", "noise of one bit", "a NaN", "an impulse"],
)
def test_what_a_receiver_adds_changes_nothing(rng, spoil):
    for _ in range(5):
        bursts, count = scattered(rng, 4, (512, 3000), (1000, 4000))
        assert agree(find(spoil(with_bursts(rng, count, bursts, 20))), bursts, 64)


def test_bursts_at_the_very_ends_and_of_unequal_strength(rng):
    bursts = [range(900), range(3000, 4000), range(6000, 7000), range(9000, 10_003)]
    found = find(with_bursts(rng, 10_003, bursts, [3, 50, 3, 20], STEADY))
    assert agree(found, bursts, 48)
    assert (found[0].start, found[-1].stop) == (0, 10_003)


def test_a_capture_that_is_mostly_signal(rng):
    bursts, count = scattered(rng, 12, (8000, 20_000), (300, 500))
    assert agree(find(with_bursts(rng, count, bursts, 6, STEADY)), bursts, 48)


def test_long_pauses_and_long_bursts(rng):
    bursts = [range(200_000, 201_000), range(350_000, 550_000)]
    assert agree(find(with_bursts(rng, 700_000, bursts, 3, STEADY)), bursts, 64)
    bursts = [range(200_000)]
    assert agree(find(with_bursts(rng, 300_000, bursts, 3, STEADY)), bursts, 64)


def test_the_floor_may_drift(rng):
    bursts, count = scattered(rng, 5, (1000, 2000), (100_000, 150_000))
    samples = with_bursts(rng, count, bursts, 10, STEADY) * np.geomspace(1, 2, count)
    assert agree(find(samples), bursts, 32)


def test_a_weak_signal_under_strong_bursts_is_no_silence(rng):
    bursts, count = scattered(rng, 4, (1000, 2000), (2000, 4000))
    samples = with_bursts(rng, count, bursts, 30) + 4 * modulated(rng, "QPSK", count)
    assert find(samples) == [range(count)]


def test_the_answer_does_not_depend_on_the_blocks(rng):
    bursts, count = scattered(rng, 30, (200, 20_000), (200, 20_000))
    samples = with_bursts(rng, count, bursts, rng.uniform(-3, 20, 30))
    whole = find(samples)
    assert len(whole) > 20
    for blocks in (2, 30, 3000):
        assert find(samples, np.sort(rng.integers(0, count, blocks))) == whole


def test_memory_is_flat(rng):
    block = with_bursts(rng, 100_000, [range(1000, 3000)], 10)
    finder, found = BurstFinder(), 0
    tracemalloc.start()
    for _ in range(40):
        found += len(finder.push(block))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == 40
    assert peak < 10 * block.nbytes
