import numpy as np
import pytest
from data_files import as_complex, burst, frames_of, names_of, noise, write_recording

from bonsma_hpc.data import layout
from bonsma_hpc.data.chains import copies_only
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.importing import shaped
from bonsma_hpc.data.sources.source import UNLABELLED, Reading
from bonsma_hpc.data.stretches import GAP, stretches
from bonsma_hpc.data.to_classify import open_frames
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import DataSettings

SAMPLES = as_complex(noise(200, 2))
BY_16 = Reading(frame_length=16, verify_checksums=True)


def samples_of(dataset):
    return as_complex(frames_of(dataset)).ravel()


@pytest.mark.parametrize(("tuned", "centre"), [(None, -130), (2.4e9, 2.4e9 - 130), (2.4e9, -130)])
def test_a_burst_is_shifted_to_baseband(tmp_path, monkeypatch, tuned, centre):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 600)
    on_air = SAMPLES * np.exp(-2j * np.pi * 0.13 * (np.arange(200) - 20))
    captures = [{"sample_start": 0, "frequency": tuned}]
    path = write_recording(tmp_path / "a", on_air, [burst("FM", 20, 90, centre)], captures)
    dataset = open_dataset(path, BY_16)
    assert np.allclose(samples_of(dataset), SAMPLES[20:100], atol=1e-5)
    assert np.array_equal(frames_of(dataset.take(np.arange(5) % 3 == 1)), frames_of(dataset)[1::3])
    assert np.array_equal(frames_of(open_frames(path, 16)), frames_of(dataset))
    assert dataset.sample_rate == 1000


def test_annotations_that_repeat_lack_a_label_or_cross_captures(tmp_path):
    notes = [
        burst("a", 1000, 20),
        burst("A", 1010, 26),
        burst(None, 1050, 16),
        burst("b", 1090, 30),
    ]
    notes += [burst("b", 1180, None), burst("a", 1130, 5)]
    captures = [{"sample_start": 1000}, {"sample_start": 1100}]
    path = write_recording(tmp_path / "a", SAMPLES, notes, captures, offset=1000)
    dataset = open_dataset(path, BY_16)
    expected = [SAMPLES[start : start + 16] for start in (0, 20, 100, 180)]
    assert np.array_equal(samples_of(dataset), np.ravel(expected))
    assert names_of(dataset) == ["A", "A", "b", "b"]
    assert open_frames(path, 16).labels.tolist() == [0, 0, UNLABELLED, 1, 1]


def test_a_recording_without_annotations_is_cut_whole(tmp_path):
    counts = np.arange(400, dtype=">i2")
    path = write_recording(tmp_path / "a", counts, [], datatype="ci16_be")
    source = open_frames(path.with_suffix(".sigmf-data"), 16)
    assert np.array_equal(frames_of(source).ravel() * 2**15, counts[:384])
    assert source.classes == ()


@pytest.mark.parametrize(
    ("notes", "whole", "cause"),
    [
        ([], {}, "no annotation has a `core:label`"),
        ([burst("a", 0, 9)], {}, "longest burst has 9 samples.*--frame-length"),
        ([burst("a", 100, 101)], {}, "reaches sample 201.*truncated"),
        ([burst("a", -1, 99)], {}, "not valid SigMF: annotations 0 core:sample_start"),
        ([burst("a", 0, 99, 600)], {}, "outside the recorded"),
        ([burst("a", 0, 99, 60)], {"sample_rate": None}, "Add `core:sample_rate`"),
        ([burst("a", 0, 99)], {"datatype": "rf32_le"}, "real samples"),
        ([burst("a", 0, 99)], {"sha512": "0" * 128}, "hash does not match"),
    ],
)
def test_a_faulty_recording_is_refused(tmp_path, notes, whole, cause):
    with pytest.raises(BadInput, match=cause):
        open_dataset(write_recording(tmp_path / "a", SAMPLES, notes, **whole), BY_16)


def test_a_folder_must_be_whole_and_of_one_rate(tmp_path):
    for name, rate in (("a", 1000), ("b", 2000)):
        write_recording(tmp_path / name, SAMPLES, [burst(name, 0, 99)], sample_rate=rate)
    with pytest.raises(BadInput, match="differ in sample rate"):
        open_dataset(tmp_path, BY_16)
    (tmp_path / "b.sigmf-data").unlink()
    with pytest.raises(BadInput, match=r"b.sigmf-data is missing"):
        open_dataset(tmp_path, BY_16)


def test_classes_that_overlap_in_time_need_a_decision(tmp_path):
    notes = [burst("pilot", 0, 200, 100), burst("a", 0, 64, -100), burst("b", 64, 64, -100)]
    dataset = open_dataset(write_recording(tmp_path / "a", SAMPLES, notes), BY_16)
    with pytest.raises(BadInput, match=r"--exclude-class pilot.*--keep-overlaps"):
        shaped(dataset, DataSettings())
    assert shaped(dataset, DataSettings(exclude_classes=("pilot",))).frames == 8
    assert shaped(dataset, DataSettings(), keep_overlaps=True).frames == 20
    for keep in (False, True):
        with pytest.raises(BadInput, match="would put in two splits"):
            shaped(dataset, DataSettings(), keep_overlaps=keep, split_by_time=True)


def test_stretches_are_never_adjacent():
    for frames in [*range(5, 70), 399, 5000]:
        places = stretches(*np.zeros((2, frames), int), copies_only(np.arange(frames)), 16)
        kept = np.flatnonzero(places != GAP)
        assert (np.diff(kept)[np.diff(places[kept]) != 0] > max(1, frames // 200)).all()
        assert len(set(places[kept])) == min(10, max(3, frames // 5))
        assert len(kept) >= 0.6 * frames


def test_other_peoples_recordings(outside):
    whole = open_dataset(outside / "sigmf-bursts", Reading(verify_checksums=True))
    dataset = shaped(whole, DataSettings(exclude_classes=("ref_tone",)))
    assert np.bincount(dataset.groups).tolist() == [20] * 8
    # Squaring strips BPSK, and leaves a line at twice what is left of the carrier.
    for recording in as_complex(frames_of(dataset)[dataset.labels == 0]).reshape(4, -1):
        assert np.abs(np.fft.fft(recording**2)).argmax() == 0
    with pytest.raises(BadInput, match="real samples"):
        open_dataset(outside / "sigmf-not-iq")


def test_an_annotated_neighbour_stays_out_of_a_burst_s_frames(tmp_path):
    wanted, neighbour = (np.exp(2j * np.pi * at * np.arange(1600)) for at in (0.2, 0.35))
    annotations = [burst(None, 0, 1600, 350), burst("FM", 600, 400, 200)]
    path = write_recording(tmp_path / "a", wanted + neighbour, annotations)
    assert np.allclose(samples_of(open_dataset(path, BY_16)), 1, atol=3e-3)
