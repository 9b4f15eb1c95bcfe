import pickle

import h5py
import numpy as np
import pytest

from bonsma_hpc.data import layout
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.errors import BadInput

LABELS = np.arange(12) % 3
FRAMES = np.arange(12 * 16 * 2).reshape(12, 16, 2)
NAMES = [b"a", b"b", b"c"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 200)
    monkeypatch.setattr(layout, "LARGEST_BLOCK_BYTES", 700)


@pytest.mark.parametrize(
    ("stored", "names", "classes"),
    [
        (LABELS, None, "012"),
        (LABELS[:, None] + 1.0, None, "123"),
        (LABELS * 4 + 1, None, "159"),
        (np.eye(3, dtype=np.int64)[LABELS], None, "012"),
        (np.eye(3, dtype=bool)[LABELS], NAMES, "abc"),
        (LABELS + 1, NAMES, "abc"),
        (LABELS * 10, ["α", "β", "γ"], "αβγ"),  # noqa: RUF001
        (np.eye(5)[LABELS * 2], list("abcde"), "ace"),
        (LABELS * 2, list("abcde"), "ace"),
        (LABELS * 2 + 1, list("abcde"), "ace"),
    ],
)
def test_labels_in_any_form(write_file, stored, names, classes):
    dataset = open_dataset(write_file(Y=stored, classes=names))
    assert dataset.classes == tuple(classes)
    assert dataset.labels.tolist() == LABELS.tolist()


def test_optional_entries(write_file):
    bare = open_dataset(write_file())
    assert (bare.snrs, bare.groups, bare.sample_rate, bare.symmetries) == (None, None, None, set())
    attributes = {"sample_rate": 1e6, "symmetries": "negation, rotation", "classes": list("abc")}
    full = open_dataset(write_file(Z=-LABELS[:, None], group=["y", "x"] * 6, attributes=attributes))
    assert full.snrs.tolist() == [0, -1, -2] * 4
    assert full.groups.tolist() == [1, 0] * 6
    assert full.classes == ("a", "b", "c")
    assert (full.sample_rate, full.symmetries) == (1e6, {"negation", "rotation"})


def test_deepsigs_file_gets_the_corrected_names(tmp_path):
    with h5py.File(tmp_path / "gold.h5", "w") as file:
        file.create_dataset("X", (2_555_904, 1024, 2), np.float32)  # never written, so not stored
        file["Y"] = np.repeat(np.arange(24, dtype=np.uint8), 106_496)
    dataset = open_dataset(tmp_path / "gold.h5")
    assert dataset.classes[:4] == ("OOK", "4ASK", "8ASK", "BPSK")
    assert dataset.classes[21:] == ("FM", "GMSK", "OQPSK")
    assert dataset.contiguous_offset() is None


@pytest.mark.parametrize(
    ("dtype", "storage", "mappable"),
    [
        ("f4", {}, True),
        (">f4", {}, False),
        ("f8", {}, False),
        ("i2", {}, False),
        ("f4", {"chunks": (12, 4, 1)}, False),
        ("f2", {"chunks": (5, 16, 2), "compression": "gzip"}, False),
    ],
)
def test_frames_in_any_storage(write_file, dtype, storage, mappable):
    dataset = open_dataset(write_file(X=FRAMES.astype(dtype), storage=storage))
    for start, block in dataset.blocks():
        assert block.dtype == np.float32
        assert block.nbytes <= 700
        assert np.array_equal(block, FRAMES[start : start + len(block)])
    assert sum(len(block) for _, block in dataset.blocks()) == 12
    some = np.array([1, 3, 4, 11])
    assert np.array_equal(np.concatenate(list(dataset.select(some))), FRAMES[some])
    assert (dataset.contiguous_offset() is not None) == mappable


@pytest.mark.parametrize("header_bytes", [0, 512])
def test_the_offset_maps_the_frames(tmp_path, header_bytes):
    path = tmp_path / "data.h5"
    with h5py.File(path, "w", userblock_size=header_bytes) as file:
        file.update(Y=LABELS, X=FRAMES.astype(np.float32))
    offset = open_dataset(path).contiguous_offset()
    assert np.array_equal(np.memmap(path, np.float32, "r", offset, FRAMES.shape), FRAMES)


def test_frames_linked_from_another_file_are_not_mapped(write_file):
    path = write_file(X=None)
    with h5py.File(path, "a") as file:
        file["X"] = h5py.ExternalLink(write_file(), "X")
    assert open_dataset(path).contiguous_offset() is None


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"X": None}, "no array of frames .it holds 'Y'"),
        ({"Y": None}, "has no labels"),
        ({"X": FRAMES[..., 0]}, r"shape \(12, 16\)"),
        ({"X": FRAMES[:0]}, "empty"),
        ({"Y": LABELS[:-1]}, r"Y has shape \(11,\), but X has shape \(12, 16, 2\)"),
        ({"Y": [b"a", b" "] * 6}, "frame 1 has no label"),
        ({"Y": LABELS + 1, "classes": list("abcde")}, "from 0 or from 1.*--class-names"),
        ({"Y": np.eye(12)[:, :11]}, "row 11 of Y is not one-hot"),
        ({"Y": np.ones((12, 3))}, "row 0 of Y is not one-hot"),
        ({"Y": LABELS / 2}, "label of frame 1 is 0.5"),
        ({"Y": np.full(12, np.nan)}, "label of frame 0 is nan"),
        ({"Z": np.zeros(5)}, "Z has shape"),
        ({"Z": [0] * 11 + [np.nan]}, "SNR of frame 11 is nan"),
        ({"group": np.zeros((12, 2))}, "group has shape"),
        ({"classes": NAMES[:2]}, "2 class names for labels 0 to 2"),
        ({"Y": np.eye(3)[LABELS], "classes": list("abcd")}, "4 class names for 3 columns"),
        ({"classes": list("aba")}, "has 'a' 2 times"),
        ({"attributes": {"format_version": 2}}, "version is 2.*Upgrade"),
        ({"attributes": {"symmetries": ["mirror"]}}, "unknown entry 'mirror'"),
        ({"attributes": {"sample_rate": "fast"}}, "sample_rate is fast"),
    ],
)
def test_a_malformed_entry_is_refused(write_file, entries, cause):
    path = write_file(**entries)
    with pytest.raises(BadInput, match=cause) as refusal:
        open_dataset(path)
    assert str(path) in str(refusal.value)


def test_an_unreadable_file_is_refused(write_file, tmp_path):
    (tmp_path / "cut.h5").write_bytes(write_file().read_bytes()[:-100])
    (tmp_path / "text.h5").write_text("frames")
    (tmp_path / "empty.h5").touch()
    for name, cause in [
        ("absent.h5", "does not exist"),
        (".", "is a folder"),
        ("cut.h5", "is truncated"),
        ("text.h5", "not an HDF5, MAT"),
        ("empty.h5", "not an HDF5, MAT"),
    ]:
        with pytest.raises(BadInput, match=cause):
            open_dataset(tmp_path / name)


def test_a_damaged_chunk_is_refused(write_file):
    path = write_file(storage={"chunks": (4, 16, 2), "compression": "gzip"})
    with h5py.File(path) as file:
        offset = file["X"].id.get_chunk_info(1).byte_offset
    with path.open("r+b") as raw:
        raw.seek(offset)
        raw.write(bytes(20))
    with pytest.raises(BadInput, match="frames 4 to 7 cannot be read"):
        list(open_dataset(path).blocks())


def test_a_file_that_was_replaced_is_refused(write_file):
    dataset = open_dataset(write_file())
    write_file(X=FRAMES[:6]).replace(dataset.path)
    with pytest.raises(BadInput, match="changed while it was in use"):
        list(dataset.blocks())


@pytest.mark.parametrize("shape", [(4096,), (10, 16)])
@pytest.mark.parametrize("save", [np.save, lambda file, x: pickle.dump({"X": x, "Y": 1}, file)])
def test_a_file_that_was_appended_to_is_not_taken_for_its_first_part(tmp_path, shape, save):
    with (path := tmp_path / "log.npy").open("wb") as file:
        for _ in range(3):
            save(file, np.ones(shape, np.complex64))
    with pytest.raises(BadInput, match="saved one after another"):
        open_dataset(path)
