import json
from fractions import Fraction

import numpy as np
import pytest
from capture_files import noise, qpsk, read, samples_in, save, stored
from scipy.io import wavfile

from bonsma_hpc.data.rates import TOLERANCE
from bonsma_hpc.data.sources.recordings.resampling import ratio_near, resample
from bonsma_hpc.errors import BadInput


def tone(frequency, count):
    return np.exp(2j * np.pi * frequency * np.arange(count))


def describe(path, rate, annotations=()):
    whole = {"core:datatype": "cf32_le", "core:sample_rate": rate, "core:version": "1.0.0"}
    content = {"global": whole, "captures": [], "annotations": annotations}
    path.with_suffix(".sigmf-meta").write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("ratio", list(map(Fraction, ["1/12", "2/3", "147/160", "3/2", "4"])))
def test_a_resampled_tone_is_the_same_tone_in_any_pieces(ratio):
    frequency = 0.43 * min(ratio, 1)
    old = tone(float(frequency), 40_000)

    def piece(start, stop):
        return resample(lambda span: old[span], len(old), 1000, range(start, stop), ratio)

    whole = piece(0, 2000)
    assert abs(whole - old[1000] * tone(float(frequency / ratio), 2000)).max() < 3e-3
    assert np.array_equal(np.concatenate([piece(0, 1), piece(1, 777), piece(777, 2000)]), whole)


def test_what_would_alias_is_60_db_down():
    old = tone(0.57 / 12, 40_000)
    new = resample(lambda span: old[span], len(old), 1000, range(2000), Fraction(1, 12))
    assert abs(new).max() < 1e-3


def test_ratios_are_exact_enough_and_short():
    for factor in 10 ** np.random.default_rng(0).uniform(-4, 4, 300):
        ratio = ratio_near(factor)
        assert abs(ratio / factor - 1) < TOLERANCE
        assert max(ratio.as_integer_ratio()) <= 20_000


@pytest.mark.parametrize("suffix", [".cfile", ".sigmf-data"])
def test_bursts_of_one_channel_are_found_beside_a_stronger_neighbour(tmp_path, suffix):
    rng = np.random.default_rng(0)
    samples = 0.5 * tone(-0.2, 120_000) + 0.01 * noise(rng, 120_000) + 0.2
    samples[48_000:72_000] += 0.05 * tone(0.25 + 0.005, 24_000)
    path = save(tmp_path / f"a{suffix}", samples, "cf32")
    if suffix != ".cfile":
        describe(path, 2.4e6)
    dataset = read(path, sample_rate=2.4e6, signal_at=6e5, resample_to=2e5, needs_labels=False)
    (burst,) = dataset.bursts
    assert abs(burst.start - 48_000) < 50 and abs(burst.length - 24_000) < 100
    assert dataset.sample_rate == 2e5
    frames = samples_in(dataset).reshape(-1, 128)[burst.frames]
    assert len(frames) == 15
    steps = frames[:, 1:] * frames[:, :-1].conj()
    assert np.angle(steps.mean()) / (2 * np.pi) == pytest.approx(0.06, abs=1e-3)
    assert abs(frames).mean() == pytest.approx(0.05, rel=0.03)


def test_unannotated_sigmf_keeps_every_frame_and_gains_bursts(tmp_path):
    rng = np.random.default_rng(0)
    samples = 0.002 * noise(rng, 6400)
    samples[1000:2000] += qpsk(rng, 1000)
    path = describe(save(tmp_path / "a.sigmf-data", samples, "cf32"), 1e6)
    dataset = read(path, needs_labels=False)
    assert dataset.frames == 50
    assert [(b.start, b.length, b.frames) for b in dataset.bursts] == [(1000, 1000, range(8, 15))]


@pytest.mark.parametrize("kind", ["wav", "sigmf"])
def test_recordings_of_two_rates_are_brought_to_one(tmp_path, kind):
    for name, rate in (("AM", 48_000), ("FM", 96_000)):
        samples = 0.5 * tone(1000 / rate, rate // 10)
        (tmp_path / name).mkdir()
        if kind == "wav":
            wavfile.write(tmp_path / name / "a.wav", rate, stored(samples, "cs16").reshape(-1, 2))
        else:
            notes = [{"core:sample_start": 0, "core:label": name}]
            describe(save(tmp_path / name / "a.sigmf-data", samples, "cf32"), rate, notes)
    with pytest.raises(BadInput, match=r"differ in sample rate.*--resample-to"):
        read(tmp_path)
    dataset = read(tmp_path, resample_to=48_000)
    slow, fast = samples_in(dataset).reshape(2, -1)
    assert dataset.sample_rate == 48_000
    assert abs(slow - fast)[20:].max() < 2e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal_at": 1e3}, "--signal-at needs its sample rate"),
        ({"resample_to": 1e3}, "--resample-to needs its sample rate"),
        ({"signal_at": 433e6, "sample_rate": 2e6}, "outside the recorded ±1,000,000 Hz"),
        ({"signal_at": float("nan"), "sample_rate": 2e6}, "outside the recorded"),
        ({"resample": 2e5}, "--resample takes a factor"),
        ({"resample": 0}, "Give a positive number"),
        ({"resample": 2, "resample_to": 1e3}, "Give one"),
        ({"sample_type": "wide"}, "'wide' is no type of samples"),
    ],
)
def test_options_that_cannot_be_followed(tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        read(save(tmp_path / "a.cfile", tone(0.1, 1000)), **options)


def test_frames_are_not_resampled(write_file):
    with pytest.raises(BadInput, match="--resample is for recordings"):
        read(write_file(), resample=2)
