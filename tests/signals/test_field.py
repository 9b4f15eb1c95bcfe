"""The field set's signals, against theory."""

import numpy as np
import pytest
from scipy import fft, signal, stats

from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import audio, pulses
from bonsma_hpc.signals.channel import Channel
from bonsma_hpc.signals.constellations import ALPHABETS
from bonsma_hpc.signals.field import ECHO_DELAYS, FIELD_CHANNEL, FieldSet
from bonsma_hpc.signals.sets import ALL_CLASSES
from bonsma_hpc.signals.settings import SAMPLE_RATE
from bonsma_hpc.signals.transmitters import MUSIC_SHARE, Transmitters

CLEAN = {"echo": 0, "iq_imbalance": 0, "dc_offset": 0}


def seeded():
    return np.random.default_rng(1)


def fixed(**values):
    return Transmitters(clock_offset=0, **{name: (value, value) for name, value in values.items()})


def send(name, bursts, samples, **values):
    return fixed(**values).send(seeded(), name, bursts, samples)


def times_of(bursts, samples, **values):
    """Those that `send` uses, since it draws them first."""
    return fixed(**values).symbol_times(seeded(), bursts, samples)


def receive(name, count, channel=FIELD_CHANNEL, snr_db=200, **options):
    frames = FieldSet(**options).draw_frames(seeded(), name, snr_db, count, channel)
    return frames[..., 0].astype(float) + 1j * frames[..., 1]


def spectrum(bursts):
    frequencies, power = signal.periodogram(
        bursts, window="blackmanharris", detrend=False, return_onesided=False
    )
    return frequencies, power / power.sum(axis=1, keepdims=True)


def frequency(bursts):
    """In cycles a sample."""
    return np.angle(bursts[:, 1:] * bursts[:, :-1].conj()) / (2 * np.pi)


def strongest_line(bursts, low, high):
    frequencies = fft.fftfreq(2**14)
    within = (low <= frequencies) & (frequencies <= high)
    return frequencies[within][abs(fft.fft(bursts, 2**14))[:, within].argmax(axis=1)]


def is_uniform(values, low, high):
    return stats.kstest(np.ravel(values), stats.uniform(low, high - low).cdf).pvalue > 1e-3


def matched(burst, times, instants, roll_off):
    pulse = pulses.root_raised_cosine_at(times - instants[:, None], roll_off)
    return pulse @ burst * (times[1] - times[0])


@pytest.mark.parametrize("name", ALL_CLASSES)
def test_bursts_have_unit_power(name):
    bursts = Transmitters().send(seeded(), name, 200, 200)
    assert np.mean(abs(bursts) ** 2) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("name", "rate", "roll_off"),
    [("BPSK", 2.3, 0.2), ("8PSK", 2.83, 0.5), ("64QAM", 5.37, 0.35), ("16APSK", 8.4, 1.0)],
)
def test_a_matched_filter_recovers_the_constellation(name, rate, roll_off):
    [burst] = send(name, 1, int(500 * rate), samples_per_symbol=rate, roll_off=roll_off)
    [times] = times_of(1, len(burst), samples_per_symbol=rate)
    errors = abs(matched(burst, times, np.arange(20, 490), roll_off)[:, None] - ALPHABETS[name])
    assert errors.min(axis=1).max() < 0.03
    assert len(set(errors.argmin(axis=1))) == len(ALPHABETS[name])


def test_the_two_halves_of_oqpsk_are_half_a_symbol_apart():
    [burst] = send("OQPSK", 1, 500, samples_per_symbol=4.7, roll_off=0.35)
    [times] = times_of(1, 500, samples_per_symbol=4.7)
    for part, instants in ((burst.real, np.arange(20, 100)), (burst.imag, np.arange(20.5, 100))):
        assert np.allclose(abs(matched(part, times, instants, 0.35)), np.sqrt(0.5), atol=0.02)


@pytest.mark.parametrize("roll_off", [0.2, 0.5, 0.9])
def test_the_spectrum_is_a_raised_cosine(roll_off):
    frequencies, power = spectrum(send("QPSK", 50, 1024, samples_per_symbol=4.6, roll_off=roll_off))
    beyond = [
        power[:, abs(frequencies) * 4.6 > edge].sum(axis=1).mean()
        for edge in ((1 - roll_off) / 2, 0.5, (1 + roll_off) / 2)
    ]
    assert beyond[:2] == pytest.approx([roll_off, roll_off * (0.5 - 1 / np.pi)], rel=0.08)
    assert beyond[2] < 1e-3


def test_the_power_has_a_line_at_each_bursts_symbol_rate():
    bursts = Transmitters(roll_off=(0.5, 0.5)).send(seeded(), "QPSK", 10, 4096)
    times = Transmitters().symbol_times(seeded(), 10, 4096)
    rates = times[:, 1] - times[:, 0]
    assert strongest_line(abs(bursts) ** 2, 0.05, 0.5) == pytest.approx(rates, abs=1e-4)


def test_rates_are_even_on_a_logarithmic_scale_and_timing_is_uniform():
    times = Transmitters().symbol_times(seeded(), 3000, 2)
    assert is_uniform(-np.log(np.diff(times)), np.log(2.8), np.log(8.4))
    assert is_uniform(times[:, 0] % 1, 0, 1)


def test_the_clock_offset_is_in_parts_per_million_either_way():
    times = Transmitters((4, 4), clock_offset=50).symbol_times(seeded(), 1000, 2)
    assert is_uniform(1e6 * (1 / (4 * np.diff(times)) - 1), -50, 50)


def test_received_frames_have_any_phase_and_any_timing():
    frames = receive("BPSK", 400, Channel(phase_offset=180), samples_per_symbol=(4, 4))
    assert is_uniform(np.angle(np.sum(frames**2, axis=1)), -np.pi, np.pi)
    assert is_uniform(np.angle(abs(frames) ** 2 @ 1j ** np.arange(128)), -np.pi, np.pi)


@pytest.mark.parametrize(("name", "order"), [("BPSK", 2), ("QPSK", 4), ("DSB-AM", 1)])
def test_a_power_of_the_signal_has_a_line_at_that_multiple_of_the_offset(name, order):
    sent = Transmitters().send(seeded(), name, 60, 1024)
    arrived = FIELD_CHANNEL.apply(seeded(), sent)
    offsets = frequency(arrived / sent)[:, 0]
    assert strongest_line(arrived**order, -0.5, 0.5) == pytest.approx(order * offsets, abs=3e-4)
    assert is_uniform(offsets, -0.01, 0.01)


@pytest.mark.parametrize("name", ["GFSK", "CPFSK"])
def test_fsk_turns_by_pi_times_its_index_in_a_symbol(name):
    option = {f"{name.lower()}_index": (0.6, 1.1)}
    bursts = Transmitters((5.3, 5.3), clock_offset=0, **option).send(seeded(), name, 100, 400)
    assert np.allclose(abs(bursts), 1)
    indices = 2 * 5.3 * abs(frequency(bursts)).max(axis=1)
    assert 0.599 < indices.min() < indices.max() < 1.101
    assert is_uniform(indices, 0.6, 1.1)


def test_cpfsk_holds_one_of_two_tones_throughout_a_symbol():
    tones = frequency(send("CPFSK", 3, 400, samples_per_symbol=5.3, cpfsk_index=0.7))
    within = np.diff(np.floor(times_of(3, 400, samples_per_symbol=5.3))) == 0
    assert np.allclose(abs(tones[within]), 0.7 / (2 * 5.3))
    assert np.mean(tones > 0) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("bandwidth_time", [0.2, 0.3, 0.5])
def test_gfsk_is_cpfsk_through_a_gaussian_filter_3_db_down_at_bt(bandwidth_time):
    values = {"samples_per_symbol": 16, "gfsk_index": 1, "cpfsk_index": 1}
    plain, smooth = (
        frequency(send(name, 1, 2049, bandwidth_time=bandwidth_time, **values))[0]
        for name in ("CPFSK", "GFSK")
    )
    response = 2 ** (-((fft.fftfreq(2048) * 16 / bandwidth_time) ** 2) / 2)
    expected = fft.ifft(fft.fft(plain) * response).real
    assert np.allclose(smooth[100:-100], expected[100:-100], atol=2e-4)


@pytest.mark.parametrize("depth", [0.3, 0.9])
def test_am_has_its_carrier_at_0_hz_and_the_sidebands_of_its_depth(depth):
    bursts = send("DSB-AM", 10, 10_000, am_depth=depth)
    assert not bursts.imag.any()
    assert np.allclose(bursts.var(axis=1) / bursts.mean(axis=1) ** 2, depth**2 / 2)


def test_ssb_lies_on_either_side_without_a_carrier_or_the_other_sideband():
    power = abs(fft.fft(send("SSB-AM", 60, 10_000))) ** 2 / 10_000**2
    upper = power[:, 1:5000].sum(axis=1)
    assert np.allclose(upper, upper.round())
    assert 20 < upper.sum() < 40
    assert np.allclose(power[:, 0], 0)
    assert np.allclose(power[:, abs(fft.fftfreq(10_000, 1 / SAMPLE_RATE)) > 8001], 0)


@pytest.mark.parametrize("deviation", [5000, 90_000])
def test_fm_deviates_in_proportion_to_the_sound(deviation):
    bursts = send("BFM", 20, 500, fm_deviation=deviation)
    sound = audio.analytic_audio(seeded(), 20, 500, SAMPLE_RATE, MUSIC_SHARE).real.clip(-1, 1)
    assert np.allclose(abs(bursts), 1)
    assert np.allclose(frequency(bursts) * SAMPLE_RATE, deviation * sound[:, 1:])


@pytest.mark.parametrize("snr_db", [-6, 6, 18])
def test_the_snr_is_that_of_each_sample(snr_db):
    frames = receive("PAM4", 300, Channel(), snr_db, **CLEAN)
    # The signal is real, so Q holds half of the noise and nothing else.
    measured = np.mean(abs(frames) ** 2) / (2 * np.mean(frames.imag**2)) - 1
    assert 10 * np.log10(measured) == pytest.approx(snr_db, abs=0.4)


def test_the_mixer_adds_an_image_and_dc_and_nothing_else():
    tones = np.tile(3 * np.exp(2j * np.pi * np.arange(16) / 16), (500, 1))
    lines = fft.fft(FieldSet(iq_imbalance=0.1, dc_offset=0.2).mix_down(seeded(), tones)) / (3 * 16)
    assert np.allclose(lines[:, 1], 1)
    assert np.allclose(lines[:, 2:-1], 0)
    for line, largest in ((lines[:, -1], 0.1), (lines[:, 0], 0.2)):
        assert is_uniform(abs(line), 0, largest)
        assert is_uniform(np.angle(line), -np.pi, np.pi)


def test_echoes_are_weak_and_come_after_the_direct_path():
    impulses = np.tile(signal.unit_impulse(64, 30).astype(complex), (2000, 1))
    echoes = FieldSet(echo=0.3).add_echoes(seeded(), impulses) - impulses
    assert abs(fft.fft(echoes)).max() <= 2 * 0.3
    profile = np.mean(abs(echoes) ** 2, axis=0)
    assert profile.sum() == pytest.approx(2 * 0.3**2 / 3, rel=0.05)
    assert profile @ (np.arange(64) - 30) / profile.sum() == pytest.approx(
        np.mean(ECHO_DELAYS), abs=0.1
    )


def test_every_impairment_reaches_the_frames():
    clean = receive("CPFSK", 5, **CLEAN)
    assert np.allclose(abs(clean), 128**-0.5)
    for name in CLEAN:
        assert 1e-3 < abs(receive("CPFSK", 5, **CLEAN | {name: 0.2}) - clean).max() < 0.05


@pytest.mark.parametrize("name", ALPHABETS)
def test_an_alphabet_is_its_own_negative_and_its_own_mirror_image(name):
    points = ALPHABETS[name]
    for changed in (-points, points.conj()):
        assert np.allclose(abs(changed[:, None] - points).min(axis=1), 0)


@pytest.mark.parametrize("channel", [Channel(), Channel(fading="rayleigh"), FIELD_CHANNEL])
@pytest.mark.parametrize("name", ["PAM4", "OQPSK", "GFSK", "CPFSK", "BFM", "DSB-AM", "SSB-AM"])
def test_the_declared_symmetries_hold(name, channel):
    options = {"classes": ("BPSK", name), "frame_length": 16, "cpfsk_index": (0.1, 0.1)}
    frames = receive(name, 400, channel, **options)
    first, squared = frames[:, 0], np.sum(frames**2, axis=1)
    # Each of these has a mean of zero under its symmetry.
    odd = {
        "negation": [first.real, first.imag],
        "conjugation": [first.imag, squared.imag, frequency(frames).sum(axis=1)],
        "rotation": [squared.real, (frames**4).real.sum(axis=1)],
    }
    declared = FieldSet(**options).symmetries(channel)
    assert ("rotation" in declared) == (channel != Channel())
    for symmetry in declared:
        assert stats.ttest_1samp(odd[symmetry], 0, axis=1).pvalue.min() > 1e-4, symmetry


@pytest.mark.parametrize("name", ["DSB-AM", "GFSK", "CPFSK"])
def test_negation_is_not_declared_where_it_is_false(name):
    options = {"classes": ("BPSK", name), "gfsk_index": (0.1, 0.1), "cpfsk_index": (0.1, 0.1)}
    assert stats.ttest_1samp(receive(name, 300, Channel(), **options)[:, 0].real, 0).pvalue < 1e-4
    assert FieldSet(**options).symmetries(Channel()) == ("conjugation",)


def test_an_unknown_class_is_refused():
    with pytest.raises(BadInput, match="--class is 'OOK'"):
        FieldSet(classes=("BPSK", "OOK"))
