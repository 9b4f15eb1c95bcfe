"""What a search makes of --data, --test-data and the [data] settings."""

import pickle

import numpy as np
import pytest
from data_files import as_complex, burst, frames_of, names_of, noise, write_recording

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.importing import shaped, write_dataset
from bonsma_hpc.data.split import TEST
from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.run_data import load_run_data, save_split
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.schema import DataSettings

FRAMES = noise(600, 16, 2)
LABELS, SNRS = np.arange(600) // 200, np.arange(600) // 50 % 4 * 10
CLASSES = ["16QAM", "BPSK", "FM"]


@pytest.fixture
def take(tmp_path):
    def take(path, test=None, stored=None, **choice):
        settings = resolve({"data": choice})
        return load_run_data(path, test, settings, Layout(tmp_path), stored, lambda: None)

    return take


@pytest.fixture
def file(write_file):
    return write_file(X=FRAMES, Y=LABELS, Z=SNRS, classes=CLASSES, attributes={"sample_rate": 1e6})


def placements(dataset, split):
    keys = map(bytes, frames_of(dataset))
    return set(zip(keys, names_of(dataset), dataset.snrs, split, strict=True))


def test_a_choice_of_frames_moves_none_to_another_split(take, file):
    everything = placements(*take(file)[:2])
    dataset, split, facts = take(file, classes=["fm, bpsk"], min_snr=10, max_snr=25, per_cell=20)
    assert placements(dataset, split) < everything
    assert (facts.classes, facts.snr_range) == (("BPSK", "FM"), (10, 20))
    assert facts.split_frames == (64, 8, 8)
    assert dataset.contiguous_offset() is None
    assert take(file)[0].contiguous_offset()
    fewer, more = (placements(*take(file, per_cell=count)[:2]) for count in (3, 30))
    assert fewer < more < everything


def test_a_class_that_is_too_small_can_be_left_out(take, write_file):
    path = write_file(X=FRAMES, Y=np.append(LABELS[:-1], 9))
    with pytest.raises(BadInput, match=r"'9' has too few.*--exclude-class"):
        take(path)
    assert take(path, exclude_classes=["9"])[2].frames == 599


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"classes": ["QAM16", "FM"]}, "no class 'QAM16'. Did you mean '16QAM'"),
        ({"exclude_classes": ["LoRa"]}, "It has '16QAM', 'BPSK', 'FM'"),
        ({"classes": ["FM"]}, "only one class"),
        ({"classes": ["FM"], "exclude_classes": ["fm"]}, "both chosen and excluded"),
        ({"min_snr": 31}, "SNRs from 0 to 30 dB, and none from 31"),
        ({"min_snr": 30, "per_cell": 2}, "raise --per-cell"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(take, file, choice, cause):
    with pytest.raises(BadInput, match=cause):
        take(file, **choice)


def test_a_source_is_the_same_data_as_its_import_and_travels_without_frames(take, tmp_path):
    cells = {(name, 0): noise(40, 2, 512, seed=seed) for seed, name in enumerate("ab")}
    (path := tmp_path / "cells.dat").write_bytes(pickle.dumps(cells))
    write_dataset(open_dataset(path), tmp_path / "a.h5", False, lambda done, total: None)
    dataset, _, facts = take(path)
    assert facts.model_dump(exclude={"path"}) == take(tmp_path / "a.h5")[2].model_dump(
        exclude={"path"}
    )
    assert len(sent := pickle.dumps(dataset)) < 10_000
    assert np.array_equal(frames_of(pickle.loads(sent))[40:], cells["b", 0].swapaxes(1, 2))


def test_a_test_file_is_matched_by_name_and_kept_out_of_training(take, write_file):
    training = write_file(X=FRAMES, Y=LABELS, classes=CLASSES, group=np.arange(600) // 10)
    frames = np.concatenate([FRAMES[599:], noise(7, 16, 2, seed=1)])
    test = write_file(X=frames, Y=np.arange(8) % 4, classes=["fm", "16QAM", "BPSK", "LoRa"])
    dataset, split, facts = take(training, test, exclude_classes=["LoRa"])
    assert np.array_equal(frames_of(dataset)[split == TEST], frames[np.arange(8) % 4 < 3])
    assert names_of(dataset)[-6:] == ["FM", "16QAM", "BPSK"] * 2
    assert np.array_equal(frames_of(dataset)[split != TEST], FRAMES[:590])
    assert (facts.split_frames, facts.test_file.shared_frames) == ((530, 60, 6), 10)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"classes": ["QAM16", "BPSK", "FM"]}, "class 'QAM16'.*Did you mean '16QAM'"),
        ({"Y": np.arange(12) % 2, "classes": CLASSES[:2]}, "has the class 'FM'"),
        ({"X": noise(12, 32, 2)}, "--frame-length 16"),
        ({"attributes": {"sample_rate": 2e6}}, "sampled at 2,000,000 Hz"),
        ({"X": FRAMES, "Y": LABELS}, "none left to train on"),
    ],
)
def test_a_test_file_that_does_not_fit_is_refused(take, file, write_file, entries, cause):
    with pytest.raises(BadInput, match=cause):
        take(file, write_file(**{"classes": CLASSES} | entries))


def test_a_test_file_needs_no_snrs(take, file, write_file):
    facts = take(file, write_file(X=noise(12, 16, 2, seed=1), classes=CLASSES), min_snr=20)[2]
    assert (facts.split_frames, facts.snr_range) == ((270, 30, 12), (20, 30))


def test_a_resumed_run_gets_the_same_frames_or_none(take, file, write_file, tmp_path):
    test, other = (
        write_file(X=noise(12, 16, 2, seed=s), Z=SNRS[:12], classes=CLASSES) for s in (1, 2)
    )
    dataset, split, facts = take(file, test, per_cell=9)
    save_split(Layout(tmp_path), split)
    assert placements(*take(file, test, facts, per_cell=9)[:2]) == placements(dataset, split)
    for given, cause in ((None, "created with --test-data"), (other, "holds other data")):
        with pytest.raises(BadInput, match=cause):
            take(file, given, facts, per_cell=9)


def test_too_few_recordings_and_the_ways_out(take, tmp_path):
    for seed, name in enumerate(["in/a1", "in/a2", "in/b1", "in/b2", "out/a3", "out/b3"]):
        samples = as_complex(noise(6 * 1024, 2, seed=seed))
        write_recording(tmp_path / name, samples, [burst(name[-2], 0, len(samples))])
    with pytest.raises(BadInput, match=r"too few recordings \(2.*--split-by-time"):
        take(tmp_path / "in")
    assert take(tmp_path / "in", tmp_path / "out")[2].split_frames == (12, 12, 12)
    by_time = shaped(open_dataset(tmp_path / "in"), DataSettings(), split_by_time=True)
    write_dataset(by_time, tmp_path / "a.h5", False, lambda done, total: None)
    facts = take(tmp_path / "a.h5")[2]
    assert (facts.frames, facts.sample_rate) == (16, 1000)


def test_a_split_by_time_keeps_overlapping_frames_apart_when_they_are_also_cut(tmp_path):
    series = noise(2 * 3300, 2, seed=1).reshape(2, 3300, 2)
    frames = [own[start : start + 32] for own in series for start in range(0, 3200, 16)]
    np.savez(path := tmp_path / "a.npz", X=frames, Y=np.repeat([0, 1], 200))
    dataset = shaped(open_dataset(path), DataSettings(), 8, split_by_time=True)
    owners = {
        (bytes(part), at) for part, at in zip(frames_of(dataset), dataset.groups, strict=True)
    }
    assert len(owners) == len(dict(owners)) and len(set(dataset.groups)) == 20


def test_the_parts_of_a_frame_stay_together(file):
    dataset = shaped(open_dataset(file), DataSettings(per_cell=70), frame_length=5)
    parts = {bytes(part): row // 3 for row, part in enumerate(FRAMES[:, :15].reshape(-1, 5, 2))}
    origins = np.array([parts[bytes(frame)] for frame in frames_of(dataset)])
    assert len(origins) == 12 * 70
    assert np.array_equal(dataset.groups, np.unique(origins, return_inverse=True)[1])
    assert np.array_equal(dataset.labels, LABELS[origins])
