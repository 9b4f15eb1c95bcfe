"""`predict`, with a model of a few lines of NumPy that names a tone by its frequency."""

import json
import wave
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import sigmf
from scipy.special import softmax
from typer.testing import CliRunner

import bonsma_hpc as bonsma
from bonsma_hpc.api import prediction as api
from bonsma_hpc.cli.main import app
from bonsma_hpc.data.scan import digests_of
from bonsma_hpc.data.sketch import SKETCHED_FRAMES, Sketch
from bonsma_hpc.deploy import classifying, runtimes
from bonsma_hpc.deploy.metadata import About, DataIdentity
from bonsma_hpc.errors import BadInput
from bonsma_hpc.receiver.screening import Examples
from bonsma_hpc.settings.schema import DataSettings
from bonsma_hpc.trials.fitted import fit

LENGTH, RATE = 64, 2e5
CLASSES, FREQUENCIES = ("low", "mid", "{high}"), np.array([-0.1, 0.05, 0.2])


def tone(label, samples, rng):
    return np.exp(2j * np.pi * (FREQUENCIES[label] * np.arange(samples) + rng.random()))


def noise(rng, *shape):
    return 0.1 * rng.normal(size=(*shape, 2)).view(complex)[..., 0]


def labelled(labels, seed, length=LENGTH):
    rng = np.random.default_rng(seed)
    signals = np.array([tone(at, length, rng) for at in labels]) + noise(rng, len(labels), length)
    return signals.astype(np.complex64)[..., None].view(np.float32)


def network(frames):
    signal = frames.view(np.complex64)[..., 0]
    lines = abs(signal @ np.exp(-2j * np.pi * np.outer(np.arange(LENGTH), FREQUENCIES)))
    return softmax(5 * lines / (lines.max(axis=1, keepdims=True) + 1e-30), axis=1)


LABELS = np.arange(3000) % 3
SEEN = labelled(LABELS, seed=0)


@pytest.fixture(scope="module")
def about():
    training = Examples(SEEN[:2700].__getitem__, LABELS[:2700], None)
    validation = Examples(SEEN[2700:].__getitem__, LABELS[2700:], None)
    fitted = fit(lambda places: network(validation.read(places)), training, validation, LENGTH)
    rules = {"choice": DataSettings(), "split_seed": 0, "split_rules": 2, "may_overlap": False}
    return About(
        network="tones",
        classes=CLASSES,
        frame_length=LENGTH,
        sample_rate=RATE,
        scales_input=True,
        data=DataIdentity(fingerprint="", test_fingerprint=None, split_sha256="", **rules),
        **dict(fitted),
    )


@pytest.fixture(autouse=True)
def model(about, monkeypatch, tmp_path):
    """Every model's name opens this one, whose `about` a test may change."""
    opened = runtimes.Classifier(about.model_copy(), network)
    for module in (runtimes, api):
        monkeypatch.setattr(module, "open_model", lambda *_, **__: opened)
    monkeypatch.chdir(tmp_path)
    return opened


def cli(*arguments):
    line = ["predict", "model.onnx", *map(str, arguments)]
    return CliRunner().invoke(app, line, catch_exceptions=False)


def predicted(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


STARTS = (3000, 9000, 15_000, 21_000)


@pytest.fixture
def capture():
    """Three tones, and then a burst of louder noise."""
    rng = np.random.default_rng(1)
    samples = noise(rng, 27_000)
    for label, start in enumerate(STARTS):
        samples[start : start + 1500] += (
            tone(label, 1500, rng) if label < 3 else 8 * noise(rng, 1500)
        )
    samples = (0.2 * samples).astype(np.complex64)
    samples.tofile("capture.cfile")
    return samples


def assert_four_bursts(bursts):
    assert [burst["label"] for burst in bursts] == [*CLASSES, "unknown"]
    assert [burst["start"] for burst in bursts] == pytest.approx(STARTS, abs=20)
    assert [burst["length"] for burst in bursts] == pytest.approx([1500] * 4, abs=40)


def write_sigmf(samples, annotations=(), **whole):
    samples.tofile("rec.sigmf-data")
    whole = {"datatype": "cf32_le", "sample_rate": RATE, "version": "1.0.0"} | whole
    content = {
        "global": {f"core:{key}": value for key, value in whole.items()},
        "captures": [{"core:sample_start": whole.get("offset", 0), "core:frequency": 433e6}],
        "annotations": [{f"core:{key}": value for key, value in a.items()} for a in annotations],
    }
    Path("rec.sigmf-meta").write_text(json.dumps(content))
    return content


def test_each_burst_has_its_place_class_and_probability(capture):
    result = predicted("capture.cfile")
    assert_four_bursts(result["bursts"])
    assert min(burst["probability"] for burst in result["bursts"][:3]) > 0.9
    assert (result["bursts"][3]["probability"], result["bursts"][3]["reason"]) == (0, "noise")
    assert {burst["file"] for burst in result["bursts"]} == {"capture.cfile"}
    assert set(result["labels"]) <= set(CLASSES)
    text = cli("capture.cfile").stdout
    assert all(line in text for line in (*result["found"], *result["left_out"], "{high}"))
    assert f"{result['bursts'][3]['start']:,}" in text.partition("unknown (noise)")[0]


def test_the_answers_do_not_depend_on_the_batches(capture, monkeypatch):
    whole = predicted("capture.cfile")["bursts"]
    monkeypatch.setattr(classifying, "_SAMPLES_PER_BATCH", 5 * LENGTH)
    monkeypatch.setattr(classifying, "_FRAMES_AT_ONCE", 17)
    assert predicted("capture.cfile")["bursts"] == [pytest.approx(burst) for burst in whole]


def test_a_recording_without_annotations_keeps_a_label_for_every_frame(capture):
    write_sigmf(capture)
    result = predicted("rec.sigmf-meta")
    assert_four_bursts(result["bursts"])
    assert len(result["labels"]) == len(capture) // LENGTH


def test_annotated_bursts_are_answered_as_they_are(capture):
    spans = [(0, 2000), (3000, 1500), (9000, 10), (15_000, 1500)]
    write_sigmf(capture, [{"sample_start": start, "sample_count": n} for start, n in spans])
    bursts = predicted("rec.sigmf-meta")["bursts"]
    assert [(burst["start"], burst["length"]) for burst in bursts] == spans
    answers = [burst.get("reason", burst["label"]) for burst in bursts]
    assert answers == ["noise", "low", "short", "{high}"]


def test_a_capture_of_zeros_has_no_bursts():
    np.zeros(5000, np.complex64).tofile("zeros.cfile")
    result = predicted("zeros.cfile", "--annotate", "out.sigmf-meta")
    assert (result["bursts"], result["labels"]) == ([], [])
    assert "No bursts" in cli("zeros.cfile").stdout


def test_frames_of_zeros_and_of_noise_get_no_class_and_zeros_no_score():
    frames = labelled([0, 1, 1, 2], seed=2)
    frames[2], frames[3] = 0, np.random.default_rng(0).normal(size=(LENGTH, 2))
    np.savez("frames.npz", X=frames, Y=["low", "mid", "mid", "other"])
    result = predicted("frames.npz")
    assert result["answers"] == ["low", "mid", "unknown", "unknown"]
    assert result["probabilities"][2:] == [0, 0]
    assert (result["accuracy"], result["scored_frames"], "bursts" in result) == (1, 2, False)
    assert "1 labelled frames of zeros" in result["left_out"][-1]
    assert "the model has no class 'other'" in cli("frames.npz").stderr


def test_no_amplitude_reaches_the_model_that_it_could_not_square(model, monkeypatch):
    def scaling(frames):
        return network(frames / np.sqrt(np.square(frames).sum(axis=(1, 2), keepdims=True) + 1e-14))

    monkeypatch.setattr(runtimes, "open_model", lambda _: replace(model, call=scaling))
    np.save("far.npy", SEEN[:3] * np.float32([1e-30, 1e20, 1e37])[:, None, None])
    assert predicted("far.npy")["answers"] == list(CLASSES)


def test_the_headline_counts_each_class_equally():
    np.savez("uneven.npz", X=labelled([0] * 100, seed=3), Y=["low"] * 99 + ["mid"])
    result = predicted("uneven.npz")
    assert (result["accuracy"], result["balanced_accuracy"]) == (0.99, 0.5)
    assert "Accuracy 50.0% with each class counted equally (99.0% of" in cli("uneven.npz").stdout


@pytest.mark.parametrize("seen", [0, 60, 1500])
def test_frames_that_trained_the_model_are_noticed_among_others(seen):
    frames = np.concatenate([SEEN[:seen], labelled(LABELS[:300], seed=4)])
    np.savez("mixed.npz", X=frames[::-1], Y=np.array(CLASSES)[np.arange(len(frames))[::-1] % 3])
    result, printed = predicted("mixed.npz"), cli("mixed.npz")
    assert result.get("seen_frames", 0) == pytest.approx(seen, abs=5 * seen**0.5)
    assert ("no test" in printed.stdout) == ("no test" in printed.stderr) == bool(seen)


def test_a_sketch_of_a_small_set_is_exact():
    digests = digests_of(SEEN[:SKETCHED_FRAMES].copy())
    sketch = Sketch.of(digests[:500], 500)
    assert [sketch.shared_with(digests[start:]) for start in (0, 499, 500)] == [500, 1, 0]


def test_a_model_of_an_earlier_release_still_refuses_noise_and_says_what_it_lacks(model, capture):
    model.about.screen = model.about.calibration = model.about.data = None
    assert_four_bursts(predicted("capture.cfile")["bursts"])
    np.savez("frames.npz", X=SEEN[:9], Y=CLASSES * 3)
    assert "not calibrated" in (warned := cli("frames.npz").stderr)
    assert "may include training frames" in warned


def test_a_class_like_noise_and_a_dc_term_are_named(model):
    model.about.screen = replace(model.about.screen, noise_like=[1])
    np.save("offset.npy", SEEN[:9] + 2)
    like_noise, dc = predicted("offset.npy")["warnings"]
    assert "'mid' looks like noise" in like_noise
    assert "(DC)" in dc


def test_a_model_that_needs_one_amplitude_says_so_of_a_capture(model, capture):
    assert predicted("capture.cfile")["warnings"] == []
    model.about.scales_input = False
    assert "amplitude" in cli("capture.cfile").stderr


def test_long_frames_are_cut_when_asked_and_never_turned():
    np.save("long.npy", labelled([2] * LENGTH, seed=5, length=3 * LENGTH + 5))
    with pytest.raises(BadInput, match=r"197 samples.*takes 64\. Give --cut"):
        cli("long.npy")
    result = predicted("long.npy", "--cut")
    assert result["answers"] == ["{high}"] * (3 * LENGTH)
    assert "last 5 samples" in result["left_out"][0]
    np.save("short.npy", SEEN[:9, :32])
    with pytest.raises(BadInput, match="Give longer ones"):
        cli("short.npy", "--cut")


def test_the_reading_flags_settle_which_frames():
    with h5py.File("contest.h5", "w") as file:
        file["train"], file["test"] = labelled([0] * 20, seed=6), labelled([1] * 10, seed=7)
    with pytest.raises(BadInput, match="--frames-from"):
        cli("contest.h5")
    assert predicted("contest.h5", "--frames-from", "test")["labels"] == ["mid"] * 10


def test_another_rate_is_refused_with_remedies_that_work(capture):
    assert_four_bursts(predicted("capture.cfile", "--sample-rate", 200_000.1)["bursts"])
    with pytest.raises(BadInput, match=r"--any-rate.*--resample-to 200000\."):
        cli("capture.cfile", "--sample-rate", 4e5)
    assert_four_bursts(predicted("capture.cfile", "--sample-rate", 4e5, "--any-rate")["bursts"])
    capture.repeat(2).tofile("fast.cfile")
    bursts = predicted("fast.cfile", "--sample-rate", 4e5, "--resample-to", 200000)["bursts"]
    assert_four_bursts([b | {"start": b["start"] / 2, "length": b["length"] / 2} for b in bursts])


def annotated(out):
    """Through the sigmf library, which must find the file valid."""
    recording = sigmf.fromfile(out)
    recording.validate()
    names = {"start": "sample_start", "length": "sample_count", "label": "label"}
    notes = recording.get_annotations()
    return recording, [{key: a[f"core:{name}"] for key, name in names.items()} for a in notes]


@pytest.mark.parametrize("out", ["capture.sigmf-meta", "else where/a.b.sigmf-meta"])
@pytest.mark.parametrize("suffix", [".cfile", ".cs16", ".cu8", ".wav", ".npy"])
def test_annotations_point_at_the_samples_of_a_raw_capture(capture, suffix, out):
    Path("capture.cfile").unlink()
    Path("else where").mkdir()
    name, pairs = f"capture{suffix}", capture.view(np.float32).clip(-0.99, 0.99)
    stored = {".cfile": pairs, ".cu8": (127.5 * pairs + 128).astype("u1")}
    stored = stored.get(suffix, (32767 * pairs).astype("<i2"))
    if suffix == ".npy":
        np.save(name, capture)
    elif suffix == ".wav":
        with wave.open(name, "wb") as file:
            file.setparams((2, 2, int(RATE), 0, "NONE", ""))
            file.writeframes(stored.tobytes())
    else:
        stored.tofile(name)
    before = predicted(name, "--annotate", out, "--sample-rate", RATE)
    recording, bursts = annotated(out)
    assert_four_bursts(bursts)
    np.testing.assert_allclose(recording.read_samples(3000, 100), capture[3000:3100], atol=0.02)
    assert recording.get_annotations()[0]["core:freq_upper_edge"] == RATE / 2
    after = predicted(name, "--annotate", out, "--sample-rate", RATE, "--force")
    assert "accuracy" not in after, "its own answers are no labels"
    assert [b["label"] for b in after["bursts"]] == [b["label"] for b in before["bursts"]]
    assert_four_bursts(annotated(out)[1])


@pytest.mark.parametrize("suffix", [".cfile", ".npy"])
def test_annotations_do_not_change_how_their_folder_is_read(capture, suffix):
    for name in ("low", "mid"):
        Path("captures", name).mkdir(parents=True)
        file = f"captures/{name}/a{suffix}"
        np.save(file, capture) if suffix == ".npy" else capture.tofile(file)
    before = predicted("captures")
    cli(file, "--annotate", "captures/mid/a.sigmf-meta")
    after = predicted("captures")
    assert "a.sigmf-meta" in after["left_out"].pop()
    assert after == before
    assert_four_bursts(predicted("captures/mid/a.sigmf-meta")["bursts"])


def test_the_users_metadata_is_replaced_only_when_asked_and_keeps_its_annotations(capture):
    edges = {"freq_lower_edge": 433e6 - 5e4, "freq_upper_edge": 433e6 + 5e4}
    notes = [{"sample_start": 9500, "sample_count": 1500, "label": "mine", **edges}]
    content = write_sigmf(capture, notes, offset=500, author="me")
    with pytest.raises(BadInput, match=r"exists.*--force"):
        cli("rec.sigmf-meta", "--annotate", "rec.sigmf-meta")
    cli("rec.sigmf-meta", "--annotate", "out.sigmf-meta")
    assert json.loads(Path("rec.sigmf-meta").read_text()) == content
    recording, bursts = annotated("out.sigmf-meta")
    assert bursts == [{"start": 9500, "length": 1500, "label": "mid"}]
    assert recording.get_annotations()[0]["core:freq_lower_edge"] == pytest.approx(433e6 - 5e4)
    assert Path("out.sigmf-data").samefile("rec.sigmf-data")

    for _ in range(2):
        cli("rec.sigmf-meta", "--annotate", "rec.sigmf-meta", "--force")
    written = json.loads(Path("rec.sigmf-meta").read_text())
    assert written["global"] == content["global"]
    assert written["annotations"][1:] == content["annotations"]


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("capture.cfile", "out.json", "ends in .sigmf-meta"),
        ("capture.cfile", "nowhere/out.sigmf-meta", "Cannot write in nowhere"),
        ("capture.cfile", "rec.sigmf-meta", "rec.sigmf-data exists, and is not capture.cfile"),
        ("frames.npy", "out.sigmf-meta", "one recording"),
    ],
)
def test_annotations_that_cannot_be_written_change_nothing(capture, source, out, message):
    write_sigmf(capture[:999])
    np.save("frames.npy", SEEN[:9])
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with pytest.raises(BadInput, match=message):
        cli(source, "--annotate", out, "--force")
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_the_api_gives_what_the_command_does_for_files_and_arrays(capture):
    result = bonsma.predict("model.onnx", "capture.cfile", sample_rate=4e5, any_rate=True)
    expected = predicted("capture.cfile", "--sample-rate", 4e5, "--any-rate")
    assert result.model_dump(exclude_none=True) == expected
    assert_four_bursts([dict(burst) for burst in bonsma.predict("model.onnx", capture).bursts])
    frames = labelled([0, 1, 2], seed=8)
    assert bonsma.predict("model.onnx", frames).answers == list(CLASSES)
    assert bonsma.predict("model.onnx", (frames, ["low"] * 3)).accuracy == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        (SEEN[:9], {"sample_rat": 1}, "Did you mean 'sample_rate'"),
        (SEEN[:9], {"sample_rate": "fast"}, "sample_rate: .*number"),
        (SEEN[:9], {"annotate": "out.sigmf-meta"}, "Save them"),
        (SEEN[:9, :8], {}, "`data` has frames of 8 samples"),
        (7, {}, "must be a path"),
    ],
)
def test_the_api_names_bad_input(data, keywords, message):
    with pytest.raises(bonsma.BadInput, match=message):
        bonsma.predict("model.onnx", data, **keywords)
