"""No sample is in two splits, however the frames were cut, ordered or scaled."""

import logging

import numpy as np
import pytest
from data_files import as_complex, frames_of
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bonsma_hpc.cli.main import app
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.division import Rules, divide
from bonsma_hpc.data.scan import scan
from bonsma_hpc.data.split import TEST, TRAIN
from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.run_data import load_run_data, save_split
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.schema import DataSettings

LENGTH = 64


def capture(samples, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    symbols = np.exp(0.5j * np.pi * rng.integers(4, size=samples // 4 + 1)).repeat(4)[:samples]
    return symbols + noise * rng.normal(size=(samples, 2)) @ [1, 1j]


def cut(samples, starts):
    return np.array([samples[at : at + LENGTH] for at in starts], np.complex64)


def windows(hop, frames=120, captures=(1, 1)):
    """Frames, labels, and where each starts on an axis on which the captures lie far apart."""
    starts, labels = hop * np.arange(frames), np.repeat(np.arange(len(captures)), captures)
    cuts = [cut(capture(starts[-1] + LENGTH, seed), starts) for seed in range(len(labels))]
    places = np.add.outer(10**6 * np.arange(len(labels)), starts).ravel()
    return np.vstack(cuts), labels.repeat(frames), places


def saved(folder, name="set.npz", **arrays):
    np.savez(folder / name, **arrays)
    return folder / name


def divided(path, test=None, version=2, **choice):
    rules = Rules(DataSettings(**choice), 0, version)
    return divide(scan(open_dataset(path)), test and scan(open_dataset(test)), rules)


def leaks(places, parts, least=1):
    near = np.abs(np.subtract.outer(places, places)) <= LENGTH - least
    return int((near & np.not_equal.outer(parts, parts)).sum())


CHANGES = {
    "none": lambda x: x,
    "unit energy": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "no mean": lambda x: (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True),
    "turned": lambda x: x * np.exp(1j * np.arange(len(x)))[:, None],
    "8 bits": lambda x: np.round(30 * x),
}


def each_part(change):
    return lambda x: change(x.real) + 1j * change(x.imag)


def peak(x):
    return x / np.abs(x).max(axis=1, keepdims=True)


LOSSY = {
    "I and Q apart": each_part(lambda x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)),
    "16 bits": lambda x: np.round(32767 * peak(x)),
    "half precision": lambda x: each_part(lambda part: part.astype("f2").astype("f4"))(peak(x)),
    "8 bits": lambda x: np.round(127 * peak(x)),
    "padded": lambda x: x * (np.arange(LENGTH) < LENGTH - 8),
    "tapered": lambda x: x * np.hanning(2 * LENGTH)[LENGTH // 2 : -LENGTH // 2],
    "detuned": lambda x: x * np.exp(0.02j * np.outer(np.sin(np.arange(len(x))), np.arange(LENGTH))),
}


@pytest.mark.parametrize("hop", [8, 32])
@pytest.mark.parametrize(
    ("change", "is_shuffled"),
    [*((name, False) for name in LOSSY), ("I and Q apart", True), ("16 bits", True)],
)
def test_frames_that_were_altered_one_by_one_are_found(tmp_path, hop, change, is_shuffled):
    frames, labels, places = windows(hop, 300)
    order = np.random.default_rng(0).permutation(600) if is_shuffled else np.arange(600)
    found = divided(saved(tmp_path, X=LOSSY[change](frames)[order], Y=labels[order]))
    assert leaks(places[order][found.used], found.split) == 0
    assert found.test_recordings == (1, 1)


def test_frames_between_a_preamble_and_its_repeat_are_left_alone(tmp_path):
    frames = capture(LENGTH * 600).reshape(-1, LENGTH)
    frames[:, :20] = frames[:, -20:] = capture(20, seed=1)
    frames += 0.01 * capture(frames.size, seed=2).reshape(frames.shape)
    assert divided(saved(tmp_path, X=frames, Y=np.arange(600) // 300)).overlapping_frames == 0


def test_classes_that_take_turns_in_one_capture_are_all_in_every_split(tmp_path):
    frames, _, places = windows(16, 1200, (1,))
    found = divided(saved(tmp_path, X=frames, Y=np.arange(1200) // 3 % 2))
    assert leaks(places[found.used], found.split) == 0 and found.used.mean() > 0.9


@settings(max_examples=40)
@given(st.integers(3, LENGTH - 12), st.sampled_from(sorted(CHANGES)), st.integers(1, 4))
def test_no_sample_is_in_two_splits(tmp_path_factory, hop, change, captures):
    frames, labels, places = windows(hop, 160, (captures, 2))
    order = np.random.default_rng(hop).permutation(len(frames))
    path = saved(tmp_path_factory.mktemp("a"), X=CHANGES[change](frames)[order], Y=labels[order])
    found = divided(path)
    assert leaks(places[order][found.used], found.split) == 0
    assert found.overlapping_frames == len(frames)
    assert found.split_by_time == (("0", "1") if captures < 3 else ("1",))
    assert found.used.mean() > 0.7


@pytest.mark.parametrize("hop", [1, 2, LENGTH - 8, LENGTH - 7, LENGTH - 2, LENGTH - 1])
def test_the_smallest_and_the_largest_overlaps_are_placed_to_the_sample(tmp_path, hop):
    frames, labels, places = windows(hop)
    chains = scan(open_dataset(saved(tmp_path, X=frames[::-1], Y=labels[::-1]))).chains()
    assert len(set(chains.numbers)) == len(set(chains.starts - places[::-1])) == 2


def test_random_crops_of_a_capture_are_found(tmp_path):
    starts = np.random.default_rng(0).integers(20_000, size=600)
    frames = cut(capture(21_000), starts)
    found = divided(saved(tmp_path, X=frames, Y=starts // 10_000))
    assert leaks(starts[found.used], found.split, least=2) == 0


@pytest.mark.parametrize(
    "samples",
    [
        capture(LENGTH * 3000),
        np.round(3 * capture(LENGTH * 3000)),
        capture(LENGTH * 3000, noise=0),
        np.convolve(capture(LENGTH * 3000, noise=0), np.hanning(9), "same"),
        np.exp(0.3j * np.arange(LENGTH * 3000)),
    ],
    ids=["noisy", "3 bits", "noiseless", "noiseless and smooth", "a tone"],
)
def test_frames_that_only_look_alike_are_left_alone(tmp_path, samples):
    path = saved(tmp_path, X=samples.reshape(-1, LENGTH), Y=np.arange(3000) // 1500)
    found = divided(path)
    assert found.overlapping_frames == 0
    assert np.array_equal(found.split, divided(path, version=1).split)


def test_a_copy_at_another_gain_and_phase_stays_with_its_original(tmp_path):
    frames = capture(LENGTH * 200).reshape(-1, LENGTH)
    found = divided(saved(tmp_path, X=np.vstack([frames, 2j * frames]), Y=np.arange(400) % 2))
    assert np.array_equal(found.split[:200], found.split[200:])


def test_enough_captures_stay_whole_and_are_counted(tmp_path):
    frames, labels, places = windows(16, 20, (10, 20))
    found = divided(saved(tmp_path, X=frames, Y=labels))
    assert found.used.all() and not found.split_by_time
    assert len({*zip(places // 10**6, found.split, strict=True)}) == 30
    assert found.test_recordings == (1, 2)


def test_a_capture_for_each_snr_is_tested_at_each(tmp_path):
    frames, labels, places = windows(32, 100, (4, 4))
    snrs = places // 10**6 % 4 * 10
    found = divided(saved(tmp_path, X=frames, Y=labels, snr=snrs))
    assert len(set(found.dataset.cells()[found.split == TEST])) == 8


def test_a_test_file_takes_from_training_only_the_frames_that_touch_it(tmp_path):
    frames, labels, places = windows(16, 400)
    is_late = places % 10**6 >= 16 * 300
    early = saved(tmp_path, X=frames[~is_late], Y=labels[~is_late])
    found = divided(early, saved(tmp_path, "late.npz", X=frames[is_late], Y=labels[is_late]))
    assert found.shared_frames == 2 * 3
    assert leaks(np.r_[places[~is_late][found.used], places[is_late]], found.split) == 0


@pytest.mark.parametrize("flags", [[], ["--frame-length", "32"]])
@pytest.mark.parametrize("hop", [8, 32])
def test_a_split_by_time_with_measured_snrs_leaks_nothing(tmp_path, hop, flags):
    frames, labels, _ = windows(hop, 400)
    snrs = np.random.default_rng(1).normal(3, 1, len(labels))
    source, out = saved(tmp_path, X=frames, Y=labels, snr=snrs), tmp_path / "out.h5"
    line = ["data", "import", str(source), str(out), "--split-by-time", *flags]
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    dataset = open_dataset(out)
    samples = as_complex(frames_of(dataset))
    owners = {(z, group) for row, group in zip(samples, dataset.groups, strict=True) for z in row}
    assert len(owners) == len(dict(owners))
    assert dataset.groups.max() == 19 and samples.size > 0.8 * frames.size


def test_measured_snrs_make_cells_of_one_db(tmp_path):
    snrs = np.random.default_rng(1).uniform(0.5, 4.5, 600)
    frames = capture(LENGTH * 600).reshape(-1, LENGTH)
    path = saved(tmp_path, X=frames, Y=np.arange(600) % 2, snr=snrs)
    assert divided(path, per_cell=5).used.sum() == 2 * 4 * 5
    assert divided(path, per_cell=5, version=1).used.all()


def test_recordings_that_overlap_are_one_and_the_remedy_works(tmp_path):
    frames, labels, _ = windows(32, 200)
    source = saved(tmp_path, X=frames, Y=labels, group=np.arange(400) // 20)
    with pytest.raises(BadInput, match=r"too few recordings \(1.*--split-by-time"):
        divided(source)
    CliRunner().invoke(app, ["data", "import", str(source), f"{tmp_path}/b.h5", "--split-by-time"])
    assert divided(tmp_path / "b.h5").test_recordings == (1, 1)


def test_frames_of_zeros_are_left_out_and_join_no_recordings(tmp_path):
    frames = capture(LENGTH * 60).reshape(-1, LENGTH)
    frames[::10] = 0
    source = saved(tmp_path, X=frames, Y=np.arange(60) // 30, group=np.arange(60) // 10)
    found = divided(source)
    assert np.array_equal(found.used, np.arange(60) % 10 > 0)
    assert "6 frames of zeros" in found.warnings[0]
    done = CliRunner().invoke(app, ["data", "import", str(source), str(tmp_path / "out.h5")])
    assert "Left out     6 frames of zeros" in done.stdout
    assert open_dataset(tmp_path / "out.h5").frames == 54


def test_a_class_of_zeros_is_refused_and_can_be_left_out(tmp_path):
    frames = capture(LENGTH * 60).reshape(-1, LENGTH)
    frames[:20] = 0
    source = saved(tmp_path, X=frames, Y=np.arange(60) // 20)
    with pytest.raises(BadInput, match=r"'0' has only frames of zeros.*--exclude-class"):
        divided(source)
    assert divided(source, exclude_classes=["0"]).dataset.classes == ("1", "2")


def test_a_dc_term_is_named_and_a_carrier_of_any_phase_is_not(tmp_path):
    frames, labels = capture(LENGTH * 300).reshape(-1, LENGTH), np.arange(300) // 100
    frames[:100] += 2
    frames[100:200] += 2 * np.exp(1j * np.arange(100))[:, None]
    (warning,) = divided(saved(tmp_path, X=frames, Y=labels)).warnings
    assert "DC" in warning and "77%" in warning and "frames of '0'." in warning


@pytest.mark.parametrize("damage", [b"", b"\x93NUMPY\x01\x00\x76\x00{'descr': '|u1', (", None])
@pytest.mark.parametrize("hop", [16, LENGTH])
def test_a_resume_makes_the_same_split_again(tmp_path, caplog, hop, damage):
    frames, labels, _ = windows(hop)
    layout, path = Layout(tmp_path), saved(tmp_path, X=frames, Y=labels)
    with caplog.at_level(logging.WARNING):
        dataset, split, facts = load_run_data(path, None, resolve({}), layout, None, lambda: None)
    assert ("240 frames were found to overlap" in caplog.text) == (hop == 16)
    save_split(layout, split)
    if damage is not None:
        layout.split.write_bytes(damage)
    again = load_run_data(path, None, resolve({}), layout, facts, lambda: None)
    assert np.array_equal(again[1], split) and np.array_equal(again[0].groups, dataset.groups)


def test_a_run_of_format_3_keeps_the_split_and_the_samples_that_it_had(tmp_path):
    frames, labels, _ = windows(16)
    frames[3] = 0
    unsigned = (128 + 30 * np.stack([frames.real, frames.imag], -1)).astype(np.uint8)
    path = saved(tmp_path, X=unsigned, Y=labels, snr=np.linspace(0, 9, 240))
    settings, layout = resolve({"data": {"per_cell": 2}}), Layout(tmp_path)
    facts = load_run_data(path, None, resolve({}), layout, None, lambda: None)[2]
    # As 0.3.0 recorded them.
    then = {
        "split_rules": 1,
        "fingerprint": "3f89b9879d99540a2e194ba95426cf074b128a1c32be988e98cf01b32ef81cb7",
        "split_sha256": "88c8b3bdaed20c0e8347ec6fe430b7348cc3ba98f8e581c2ab5e84cdb27ff651",
    }
    dataset, split, _ = load_run_data(
        path, None, settings, layout, facts.model_copy(update=then), lambda: None
    )
    assert np.array_equal(frames_of(dataset), unsigned) and (split == TRAIN).sum() == 192
