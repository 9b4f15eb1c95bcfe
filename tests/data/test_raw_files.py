import re
import struct

import numpy as np
import pytest
from capture_files import RAW, noise, qpsk, read, samples_in, save, stored, wav_bytes
from scipy.io import wavfile

from bonsma_hpc.data.sources.recordings.raw_types import BY_NAME, require_type
from bonsma_hpc.data.sources.source import LayoutError
from bonsma_hpc.errors import BadInput


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def like_a_radio(rng):
    """Noise, a modulated signal or a carrier, at any gain, perhaps with a DC term."""
    amplitude = 10 ** rng.uniform(-2, -0.4)
    turns = np.cumsum(rng.normal(rng.uniform(-0.02, 0.02), 0.03, 2048))
    carrier = np.exp(2j * np.pi * turns) + 0.1 * noise(rng, 2048)
    signal = [noise(rng, 2048), qpsk(rng, 2048, 1), carrier][rng.integers(3)]
    return amplitude * (signal + rng.integers(2) * noise(rng, 1) / 3)


@pytest.mark.parametrize("kind", RAW)
def test_the_true_type_is_never_refused_and_others_nearly_always(rng, kind):
    missed = tried = 0
    for _ in range(100):
        content = stored(like_a_radio(rng), kind).tobytes()
        require_type(BY_NAME[kind], content, "")
        for wrong in set(RAW) - {kind}:
            tried += 1
            try:
                require_type(BY_NAME[wrong], content, "")
                missed += 1
            except LayoutError as error:
                assert re.search(rf"--sample-type {kind}\.|sizes are wild", str(error))
    assert missed <= 0.03 * tried


@pytest.mark.parametrize("kind", RAW)
def test_simulated_and_overdriven_samples_pass_for_their_type(rng, kind):
    bits = rng.choice([-1.0, 1.0], (2, 512)).repeat(4, axis=1)
    for amplitude in (0.01, 0.25, 0.5, 0.707, 1):
        for signal in (
            bits[0],
            1j * bits[0],
            bits[0] + 1j * bits[1],
            bits[0] + 1j * bits[1] + 0.1 * noise(rng, 2048),
            bits[0] + 0.05 * noise(rng, 2048),
            (bits[0] + 1) / 2,
            np.exp(0.1j * np.arange(2048)),
            3 * noise(rng, 2048),
        ):
            require_type(BY_NAME[kind], stored(amplitude * signal, kind).tobytes(), "")


@pytest.mark.parametrize("kind", RAW)
def test_the_remedies_for_a_suffix_that_lies_or_says_nothing(tmp_path, rng, kind):
    samples = qpsk(rng, 1024)
    right = samples_in(read(save(tmp_path / f"a.{kind}", samples)))
    liar = save(tmp_path / ("b.cs16" if kind == "cf32" else "b.cfile"), samples, kind)
    with pytest.raises(BadInput, match=rf"as its suffix says.*Give --sample-type {kind}\."):
        read(liar)
    with pytest.raises(BadInput, match="--sample-type cf32"):
        read(mute := save(tmp_path / "c.bin", samples, kind))
    for path in (liar, mute):
        assert np.array_equal(samples_in(read(path, sample_type=kind.upper())), right)


def test_a_wrong_type_shows_behind_a_squelch(tmp_path, rng):
    path = save(tmp_path / "a.cfile", np.pad(qpsk(rng, 4000), (70_000, 30_000)), "cs16")
    with pytest.raises(BadInput, match="look like int16"):
        read(path)


@pytest.mark.parametrize("start", [b"\x80\x03", b"\x1f\x8b", b"PK\x03\x04"])
def test_samples_may_begin_as_a_pickle_or_an_archive_does(tmp_path, rng, start):
    path = tmp_path / "a.cs16"
    path.write_bytes(start + stored(qpsk(rng, 1024), "cs16").tobytes()[len(start) :])
    assert read(path).frames == 8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no samples"),
        (bytes(8000), "all zeros"),
        (b"0.1,0.2\n" * 500, "it is text"),
        (np.full(100, 0.1j, "c8").tobytes(), "longest burst has 100 samples"),
        (np.insert(np.full(999, 0.1j, "c8"), 700, np.nan).tobytes(), "sample 700 is NaN"),
    ],
    ids=range(5),
)
def test_a_useless_file_is_refused_for_its_cause(tmp_path, content, message):
    (tmp_path / "a.cfile").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        read(tmp_path / "a.cfile")


def test_gqrx_gives_the_rate_in_the_name(tmp_path, rng):
    path = save(tmp_path / "gqrx_20240101_120000_433920000_1800000_fc.raw", qpsk(rng, 256), "cf32")
    assert read(path).sample_rate == 1.8e6


@pytest.mark.parametrize("kind", ["cu8", "cs16", "cf32", "cf64"])
def test_wav_files_of_another_writer(tmp_path, rng, kind):
    samples = qpsk(rng, 1024)
    wavfile.write(tmp_path / "a.wav", 250_000, stored(samples, kind).reshape(-1, 2))
    dataset = read(tmp_path / "a.wav")
    assert dataset.sample_rate == 250_000
    assert np.allclose(samples_in(dataset), samples, atol=0.012 if kind == "cu8" else 1e-4)


@pytest.mark.parametrize(
    "header",
    [
        {"length": 0},
        {"length": 0xFFFFFFFF},
        {"length": 400},
        {"before": b"auxi\x03\0\0\0abc\0", "after": b"LIST" + struct.pack("<I", 600) + bytes(600)},
        {"length": 0xFFFFFFFF, "before": b"ds64" + struct.pack("<IQQQI", 28, 0, 4096, 0, 0)},
    ],
    ids=["never closed", "streamed", "length wrapped", "other chunks", "RF64"],
)
def test_wav_headers_as_recorders_leave_them(tmp_path, rng, header):
    samples = qpsk(rng, 1024)
    (tmp_path / "a.wav").write_bytes(wav_bytes(stored(samples, "cs16").tobytes(), **header))
    assert np.allclose(samples_in(read(tmp_path / "a.wav")), samples, atol=1e-4)


def test_wav_of_24_bits(tmp_path, rng):
    samples = qpsk(rng, 1024)
    wide = (samples.view(float) * 2**31).astype("<i4").view("u1").reshape(-1, 4)
    (tmp_path / "a.wav").write_bytes(wav_bytes(wide[:, 1:].tobytes(), bits=24))
    assert np.allclose(samples_in(read(tmp_path / "a.wav")), samples, atol=1e-6)


def test_wav_files_that_are_not_iq(tmp_path):
    for content, message in (
        (wav_bytes(bytes(4000), channels=1), "1 channel, and I/Q takes two"),
        (wav_bytes(bytes(4000), coding=6, bits=8), "compressed"),
        (wav_bytes(b"")[:30], "leads to no samples"),
        (b"\1" * 4000, "no WAV header"),
    ):
        (tmp_path / "a.wav").write_bytes(content)
        with pytest.raises(BadInput, match=message):
            read(tmp_path / "a.wav")


def test_vectors_of_every_kind(tmp_path, rng):
    samples = qpsk(rng, 1024)
    pairs = samples.view(float).reshape(-1, 2)
    for vector in (
        samples,
        samples.astype(">c8")[:, None],
        pairs,
        stored(samples, "cs16").reshape(-1, 2),
    ):
        assert np.allclose(samples_in(read(save(tmp_path / "a.npy", vector))), samples, atol=1e-4)
    (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-9])
    with pytest.raises(BadInput, match="truncated"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("kind", RAW)
def test_clipping_is_named_and_a_strong_carrier_is_not(tmp_path, rng, kind):
    overdriven = qpsk(rng, 4096, 1.1).view(float).clip(-1, 1).view(complex)
    save(tmp_path / "FM" / f"hot.{kind}", overdriven)
    save(tmp_path / "FM" / f"full.{kind}", 0.97 * np.exp(0.1j * np.arange(4096)))
    assert f"1 capture, clipped (lower the gain): 'FM/hot.{kind}'" in read(tmp_path).found


@pytest.mark.parametrize("suffix", [".wav", ".npy", ".cfile", ".cu8"])
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, rng, suffix):
    path, samples = tmp_path / f"a{suffix}", qpsk(rng, 600)
    if suffix == ".wav":
        sound = wav_bytes(stored(samples, "cs16").tobytes(), before=b"auxi\2\0\0\0ab")
    else:
        sound = save(path, samples).read_bytes()
    outcomes = set()
    for _ in range(150):
        content = bytearray(sound[: rng.choice([rng.integers(200), len(sound), len(sound)])])
        for at in rng.integers(0, 90, rng.integers(4)):
            content[at : at + 1] = bytes([rng.choice([0, 255, rng.integers(256)])])
        path.write_bytes(content)
        try:
            outcomes.add(bool(np.isfinite(samples_in(read(path))).all()))
        except BadInput as error:
            outcomes.add("refused" if path.name in str(error) else str(error))
    assert outcomes == {True, "refused"}
