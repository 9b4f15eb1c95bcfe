"""Frames in lists, records, folders and files for each signal; and what is left out of them."""

import pickle
from collections import defaultdict

import h5py
import numpy as np
import pytest
import scipy.io
from array_files import WRITERS, write_torchsig
from data_files import as_complex, frames_of, names_of, noise, write_mat73

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.arrays.benchmark_classes import RADIOML_2018_CLASSES
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.errors import BadInput

FRAMES = (noise(12, 16, 2) * 20).round()
COMPLEX = as_complex(FRAMES)
NAMES = np.repeat(["BPSK", "QPSK"], 6)
SNRS = np.arange(12)
CLASSES_TXT = (
    *("32PSK", "16APSK", "32QAM", "FM", "GMSK", "32APSK", "OQPSK", "8ASK", "BPSK", "8PSK"),
    *("AM-SSB-SC", "4ASK", "16PSK", "64APSK", "128QAM", "128APSK", "AM-DSB-SC", "AM-SSB-WC"),
    *("64QAM", "QPSK", "256QAM", "AM-DSB-WC", "OOK", "16QAM"),
)


def read_whole(path, **reading):
    dataset = pickle.loads(pickle.dumps(open_dataset(path, Reading(**reading))))
    assert np.array_equal(frames_of(dataset), FRAMES)
    assert names_of(dataset) == NAMES.tolist()
    return dataset


def as_cell(items):
    return np.fromiter(items, object)


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize(
    "content",
    [
        {"X": list(COMPLEX), "Y": list(NAMES)},
        {"X": FRAMES.tolist(), "Y": NAMES.tolist(), "snrs_swept": range(3), "seen": {1}},
        {"X": COMPLEX.tolist(), "lbl": [(name.encode(), 10) for name in NAMES]},
        {"set": {"frames": FRAMES, "labels": NAMES}},
        defaultdict(list, {("BPSK", 0): COMPLEX[:6], ("QPSK", 0): list(COMPLEX[6:]), "by": "me"}),
        {"QPSK": FRAMES[6:], "BPSK": FRAMES[:6]},
    ],
)
def test_pickles_as_people_gather_them(tmp_path, content, protocol):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content, protocol))
    read_whole(tmp_path / "a.pkl")


@pytest.mark.parametrize("container", ["npz", "mat5", "mat73", "pickle"])
def test_a_cell_of_frames(tmp_path, container):
    WRITERS[container](path := tmp_path / "a", {"rx": as_cell(COMPLEX[..., None]), "y": NAMES})
    read_whole(path)
    WRITERS[container](path, {"rx": as_cell([*COMPLEX[:11], COMPLEX[0, :9]]), "y": NAMES})
    with pytest.raises(BadInput, match=r"item 11 of rx .* one length"):
        frames_of(open_dataset(path))


@pytest.mark.parametrize("container", ["hdf5", "npz", "mat5"])
def test_a_table_with_a_record_for_each_frame(tmp_path, container):
    fields = [("iq", "c8", 16), ("label", "S4"), ("snr", "f4"), ("gain", "f4")]
    table = np.array(list(zip(COMPLEX, NAMES, SNRS, SNRS, strict=True)), fields)
    WRITERS[container](path := tmp_path / "a", {"rows": table})
    dataset = read_whole(path)
    assert dataset.snrs.tolist() == SNRS.tolist()
    assert dataset.left_out == ["1 array, not used: 'rows.gain'"]


def test_integers_in_fields_for_i_and_q(write_file):
    stored = (FRAMES + 128).astype("u1").view([("I", "u1"), ("Q", "u1")])[..., 0]
    read_whole(write_file(X=stored, Y=NAMES.astype("S")))


def test_unsigned_samples_lose_their_offset_unless_a_stored_run_needs_it(tmp_path, write_file):
    unsigned = (FRAMES + 128).astype(np.uint8)
    path = write_file(X=unsigned, Y=NAMES.astype("S"))
    assert "Unsigned samples: 128 is taken as zero" in read_whole(path).found
    assert open_dataset(path).contiguous_offset() is None
    assert np.array_equal(frames_of(open_dataset(path, Reading(as_before_format_4=True))), unsigned)
    cells = {("BPSK", 0): unsigned[:6].mT, ("QPSK", 0): unsigned[6:].mT}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(cells))
    read_whole(tmp_path / "a.pkl")
    unsigned[3] = 0
    assert not frames_of(open_dataset(write_file(X=unsigned)))[3].any()


def test_all_that_an_hdf5_file_holds_is_used_or_named(write_file):
    path = write_file(snr_est=SNRS, clean=FRAMES, attributes={"author": "me", "fs": 1.0})
    with h5py.File(path, "a") as file:
        file["X"].attrs["gain"] = 3
        file["a/loop"], file["gone"] = file["/"], h5py.SoftLink("/gone")
    perhaps, unused = open_dataset(path).left_out
    assert "--snrs-from" in perhaps and "'snr_est'" in perhaps
    assert (
        unused == "5 arrays, not used: 'a/loop', 'attribute gain of X', 'author', 'clean', 'gone'"
    )
    assert open_dataset(path, Reading(snrs_from="snr_est")).snrs.tolist() == SNRS.tolist()


def test_what_is_made_of_the_labels_is_said(write_file):
    dataset = open_dataset(write_file(Y=[b"fm", b"FM", b"FM", b"AM"] * 3, Z=7))
    assert "Taken as the class that differs only in case: 'fm'" in dataset.found
    assert "SNRs from Z: one value for every frame" in dataset.found
    dataset = open_dataset(write_file(Y=np.eye(3)[np.arange(12) % 2 * 2], classes=list("abc")))
    assert dataset.left_out == ["1 class name, without frames: 'b'"]


def test_what_a_pickle_keeps_apart_is_not_taken_for_the_frames_own(tmp_path):
    meta = {"snrs": [0, 10], "mods": ["QPSK", "BPSK"]}
    (tmp_path / "a").write_bytes(pickle.dumps({"X": FRAMES, "Y": NAMES, "meta": meta}))
    assert read_whole(tmp_path / "a").left_out == ["2 arrays, not used: 'meta.mods', 'meta.snrs'"]


@pytest.mark.parametrize("form", ["{role}_{part}", "{part}/{role}", "{part}{role}"])
def test_labels_and_snrs_go_with_the_frames_of_their_name(write_file, form):
    own = {"X": FRAMES, "y": NAMES.astype("S"), "snr": SNRS}
    arrays = {form.format(role=role, part="test"): array for role, array in own.items()}
    assert read_whole(write_file(X=None, Y=None, **arrays)).snrs.tolist() == SNRS.tolist()
    others = {form.format(role=role, part="train"): array[::-1] for role, array in own.items()}
    chosen = form.format(role="X", part="test")
    both = read_whole(write_file(X=None, Y=None, **arrays, **others), frames_from=chosen)
    assert both.snrs.tolist() == SNRS.tolist() and both.left_out[0].startswith("3 arrays")
    path = write_file(X=None, Y=None, **{chosen: FRAMES}, **others)
    unlabelled = open_dataset(path, Reading(frames_from=chosen, needs_labels=False))
    assert (unlabelled.classes, unlabelled.snrs) == ((), None)


def test_radioml_2018s_wrong_list_is_corrected(write_file):
    entries = {"X": noise(24, 16, 2), "Y": np.eye(24), "classes": CLASSES_TXT}
    dataset = open_dataset(path := write_file(**entries))
    assert dataset.classes == RADIOML_2018_CLASSES and "classes.txt" in dataset.left_out[0]
    ours = write_file(**entries, attributes={"format_version": 1})
    for kept in (open_dataset(path, Reading(class_names=CLASSES_TXT)), open_dataset(ours)):
        assert kept.classes == CLASSES_TXT and "classes.txt, which is wrong" in str(kept.found)


def test_hisarmods_files(tmp_path):
    codes = [*range(0, 60, 10), *range(1, 70, 10), *range(2, 40, 10), 3, 13, 23, *range(4, 60, 10)]
    write_mat73(tmp_path / "train.mat", {"data_save": (frames := noise(26, 16, 2))})
    np.savetxt(labels := tmp_path / "train_labels.csv", codes, "%d")
    np.savetxt(snrs := tmp_path / "train_snr.csv", np.arange(26) - 20, "%d")
    dataset = open_dataset(tmp_path, Reading(label_file=labels, snr_file=snrs))
    assert np.array_equal(frames_of(dataset), frames)
    assert [
        names_of(dataset)[at] for at in (0, 1, 12, 13, 25)
    ] == "BPSK QPSK 256QAM 2FSK PM".split()  # noqa: SIM905
    assert (dataset.snrs.tolist(), dataset.left_out) == (list(range(-20, 6)), [])


def test_torchsigs_files(tmp_path):
    signals = [(f, [(str(name), snr)]) for f, name, snr in zip(COMPLEX, NAMES, SNRS, strict=True)]
    mixed, noise_only = (COMPLEX[0], [("FM", 0), ("AM", 0)]), (COMPLEX[0], [])
    write_torchsig(tmp_path / "data.h5", [mixed, *signals, noise_only])
    (tmp_path / "dataset_info.yaml").touch()
    dataset = read_whole(tmp_path)
    assert (dataset.snrs.tolist(), dataset.sample_rate) == (SNRS.tolist(), 1e6)
    for name in ("'1000'", "'870'", "'snr_db_max'", "'dataset_info.yaml'"):
        assert name in str(dataset.left_out)
    with h5py.File(path := tmp_path / "plain.h5", "w") as file:
        for key, frame in enumerate(COMPLEX):
            file[f"data/{key}"], file[f"metadata/{key}/class_name"] = frame, str(NAMES[key])
    assert read_whole(path).left_out == []


def test_mathworks_frames_in_either_version(tmp_path):
    for place, (frame, name) in enumerate(zip(COMPLEX, NAMES, strict=True)):
        save = write_mat73 if place % 2 else scipy.io.savemat
        save(tmp_path / f"frame{name}{place + 1:03}.mat", {"frame": frame[:, None], "SNR": 30})
    (tmp_path / "frameFM1.mat").touch()
    variable, file = read_whole(tmp_path).left_out
    assert "'SNR'" in variable and "'frameFM1.mat'" in file


def test_a_folder_of_frames_for_each_class(tmp_path):
    for name in ("BPSK", "QPSK", "FM"):
        (tmp_path / name).mkdir()
    np.save(tmp_path / "BPSK/x.npy", COMPLEX[:6])
    np.save(tmp_path / "QPSK/a.npy", FRAMES[6:].mT)
    dataset = read_whole(tmp_path)
    assert (dataset.groups, dataset.left_out) == (
        None,
        ["1 folder, with nothing that is used: 'FM'"],
    )
    np.save(tmp_path / "QPSK/a.npy", FRAMES[6:9])
    np.savez(tmp_path / "QPSK/b.npz", X=(FRAMES[9:] + 128).astype("u1"), snr=[1, 2, 3], gain=1)
    dataset = read_whole(tmp_path)
    assert dataset.groups.tolist() == [0] * 6 + [1] * 3 + [2] * 3
    assert "other files lack; in: 'QPSK/b.npz'" in dataset.left_out[0]
    assert dataset.left_out[1] == "In QPSK/b.npz: 1 array, not used: 'gain'"
    np.save(tmp_path / "FM/x.npy", FRAMES[:, :8])
    with pytest.raises(BadInput, match=r"16 samples, and FM/x.npy of 8"):
        open_dataset(tmp_path)


def test_folders_of_splits_are_not_taken_for_classes(tmp_path):
    for folder in ("train/BPSK", "train/QPSK", "test/BPSK", "test/QPSK"):
        (tmp_path / folder).mkdir(parents=True)
        np.save(tmp_path / folder / "x.npy", FRAMES[:6] if "BPSK" in folder else FRAMES[6:])
    with pytest.raises(BadInput, match="'test', 'train', may not be classes"):
        open_dataset(tmp_path)
    read_whole(tmp_path / "train")


@pytest.mark.parametrize(
    "arrays", [{"x_train": FRAMES, "y_train": NAMES}, {"BPSK": FRAMES[:6], "QPSK": COMPLEX[6:]}]
)
def test_a_folder_of_named_arrays(tmp_path, arrays):
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    assert read_whole(tmp_path).left_out == []
