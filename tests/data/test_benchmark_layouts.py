"""RadioML 2016, the paper's authors' generator and MathWorks' example."""

import pickle

import h5py
import numpy as np
import pytest
import scipy.io
from data_files import as_complex, frames_of, names_of, noise, python2_pickle, write_mat73

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.scan import scan
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.data.split import split_frames
from bonsma_hpc.data.to_classify import open_frames
from bonsma_hpc.errors import BadInput

KEYS = [("AM-DSB", -20), ("AM-DSB", 2), ("QPSK", -20), ("QPSK", 2)]
FRAMES = noise(4, 5, 2, 32) / 100
CELLS = dict(reversed(list(zip(KEYS, FRAMES, strict=True))))
NUMPY_KEYS = {(np.bytes_(name), np.int64(snr)): cell for (name, snr), cell in CELLS.items()}


def assert_holds_the_cells(dataset):
    assert np.array_equal(frames_of(dataset), FRAMES.reshape(20, 2, 32).swapaxes(1, 2))
    assert list(zip(names_of(dataset), dataset.snrs, strict=True)) == [
        k for k in KEYS for _ in range(5)
    ]
    assert dataset.groups is None


@pytest.mark.parametrize(
    "content",
    [python2_pickle(CELLS), pickle.dumps(CELLS, 2).replace(b"numpy._core", b"numpy.core")]
    + [pickle.dumps(NUMPY_KEYS, protocol) for protocol in range(6)],
    ids=["python2", "numpy1", *"012345"],
)
def test_radioml_2016_in_any_protocol(tmp_path, content):
    assert len(pickle.loads(content, encoding="latin1")) == 4
    (tmp_path / "RML").write_bytes(content)
    assert_holds_the_cells(open_dataset(tmp_path / "RML"))


def test_a_pickle_runs_nothing(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({("AM", 0): Touch()}))
    np.savez(tmp_path / "a.npz", X=FRAMES[0], Y=np.array([Touch()] * 5))
    for name in ("a.pkl", "a.npz"):
        with pytest.raises(BadInput, match=r"io.open.*could run code"):
            open_dataset(tmp_path / name)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([FRAMES], "not I/Q frames"),
        (CELLS | {(2, "AM"): FRAMES[0]}, r"must be \(class, SNR\)"),
        (CELLS | {("FM", 0): FRAMES[0, ..., :8]}, "frames of one length"),
        (CELLS | {("FM", 0): FRAMES[0, :, 0]}, "not I/Q frames"),
    ],
)
def test_a_malformed_pickle_is_refused(tmp_path, content, cause):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(BadInput, match=cause):
        open_dataset(tmp_path / "a.pkl")


def test_no_sample_of_overlapping_frames_is_in_two_splits(tmp_path):
    series = noise(2, 2, 16 * 101)
    windows = np.lib.stride_tricks.sliding_window_view(series, 32, axis=2)[:, :, ::16].swapaxes(
        1, 2
    )
    scaled = windows / np.abs(windows).sum(axis=(2, 3), keepdims=True)
    (path := tmp_path / "04c").write_bytes(pickle.dumps({("A", 0): scaled[0], ("B", 0): scaled[1]}))
    dataset = open_dataset(path)
    split, frames = split_frames(dataset, scan(dataset).digests, 0), frames_of(dataset)
    halves = [
        {np.sign(half).tobytes() for half in frames[split == part].reshape(-1, 32)}
        for part in range(3)
    ]
    assert sum(map(len, halves)) == len(set.union(*halves))
    assert abs(np.bincount(split) - [146, 18, 18]).max() <= 2
    assert open_frames(path, 32).frames == 200


def test_constant_frames_do_not_pass_for_overlapping_ones(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps({("A", 0): np.ones((20, 2, 32))}))
    assert open_dataset(tmp_path / "a").frames == 20


@pytest.mark.parametrize("version", [5, 7.3])
def test_only_the_received_rows_of_the_authors_files_are_taken(tmp_path, version):
    fields = {
        f"{name}rer{str(snr).replace('-', 'neg')}rer4rer0rer1rer1": np.hstack(
            [cell, noise(5, 12, 32)]
        )
        for (name, snr), cell in CELLS.items()
    }
    if version == 5:
        scipy.io.savemat(tmp_path / "a.mat", {"ds": fields}, long_field_names=True)
    else:
        write_mat73(tmp_path / "a.mat", {f"ds/{name}": value for name, value in fields.items()})
    assert_holds_the_cells(open_dataset(tmp_path / "a.mat"))


def write_frame_files(folder, stems):
    for stem, frame in zip(stems, as_complex(noise(len(stems), 8, 2)), strict=True):
        scipy.io.savemat(folder / f"frame{stem}.mat", {"frame": frame[:, None]})


def test_a_class_may_end_in_a_digit(tmp_path):
    stems = {"BPSK1000": "BPSK", "BPSK1001": "BPSK", "PAM4005": "PAM4", "PAM41000": "PAM4"}
    stems |= {"QAM16001": "QAM16", "QAM161000": "QAM16", "QAM161001": "QAM16", "X-1a007": "X-1a"}
    write_frame_files(tmp_path, stems)
    dataset = open_dataset(tmp_path)
    assert names_of(dataset) == list(stems.values())
    assert np.array_equal(frames_of(dataset), noise(8, 8, 2))
    assert names_of(open_frames(tmp_path / "framePAM4005.mat", 8)) == ["PAM4"]


def test_a_file_name_that_reads_two_ways_is_refused(tmp_path):
    write_frame_files(tmp_path, ["FSK4005"])
    with pytest.raises(BadInput, match=r"'FSK4', 'FSK'.*--class-names"):
        open_dataset(tmp_path)
    assert open_dataset(tmp_path, Reading(class_names=("FSK4",))).classes == ("FSK4",)


def test_mathworks_own_files_equal_their_repacked_copies(outside):
    dataset = open_dataset(outside / "matlab-modclass/frames")
    assert np.bincount(dataset.labels).tolist() == [5] * 8
    with h5py.File(outside / "matlab-modclass/modclass_8x400.h5") as file:
        repacked = file["X"][list(file["source_file"]).index(b"framePAM4003.mat")]
    assert np.array_equal(
        frames_of(dataset)[dataset.labels == dataset.classes.index("PAM4")][2], repacked
    )
