"""No file gives a traceback or a crash, and one that declares too much is refused at once."""

import contextlib
import io
import pickle
import struct
import time
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
from array_files import WRITERS
from data_files import as_complex, frames_of, noise

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.errors import BadInput

FRAMES, LABELS, HUGE = noise(4, 6, 2), np.arange(4) % 2, 10**10
ARRAYS = {"X": as_complex(FRAMES), "Y": np.array(["a", "b"] * 2, object), "Z": LABELS}


def damaged(rng, content):
    changed = bytearray(content)
    for place in rng.choice(
        np.flatnonzero(np.convolve(changed, [1] * 3, "same")), rng.integers(1, 4)
    ):
        changed[place] = rng.choice(
            [0, 255, rng.integers(256), changed[place] ^ 1 << rng.integers(8)]
        )
    return changed[: rng.integers(len(changed))] if rng.random() < 0.1 else changed


def outcome(path, **reading):
    try:
        return len(frames_of(open_dataset(path, Reading(**reading))))
    except BadInput as refusal:
        return str(refusal)


@pytest.mark.parametrize("container", WRITERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, container):
    # The HDF5 library itself never returns from some damage to text of varying length.
    labels = {"Y": ARRAYS["Y"].astype("S")} if container == "hdf5" else {}
    WRITERS[container](path := tmp_path / "a", ARRAYS | labels)
    content, rng, outcomes = path.read_bytes(), np.random.default_rng(0), []
    for _ in range(100):
        path.write_bytes(damaged(rng, content))
        outcomes.append(outcome(path))
    refusals = [said for said in outcomes if isinstance(said, str)]
    assert refusals and all(said.startswith(str(path)) for said in refusals)


ODD = [
    *(np.empty(0), np.empty((0, 4)), np.empty((4, 0)), np.array(1.0), np.array([np.nan])),
    *(np.array(["a"]), np.array([""] * 4), np.array(list("abcd"), object), np.ones(4, complex)),
    *(np.ones((4, 2)), np.ones((4, 4, 4)), np.full(4, 2**63, np.uint64), np.ones(4, bool)),
    *(np.full(4, np.inf), np.array([["a", "b"]] * 4), np.zeros(4, "i4,f4"), FRAMES, LABELS),
]
ROLES = ["X", "Y", "Z", "classes", "mods", "group", "fs", "symmetries", "generator"]


@pytest.mark.parametrize("container", ["hdf5", "npz", "mat5", "pickle"])
def test_a_sound_file_with_odd_arrays_is_never_called_damaged(tmp_path, container):
    tried = 0
    for role in (*ROLES, "format_version"):
        for odd in ODD:
            with contextlib.suppress(TypeError):  # What the format cannot store.
                WRITERS[container](path := tmp_path / "a", {"X": FRAMES, "Y": LABELS, role: odd})
                tried += 1
            assert "damaged" not in str(outcome(path)), (role, odd)
    assert tried > 150


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue()


def hdf5_declaring(**shapes):
    def write(path):
        with h5py.File(path, "w") as file:
            for name, shape in ({"X": (4, 6, 2), "Y": (4,)} | shapes).items():
                file.create_dataset(name, shape, "f4", chunks=True)

    return write


def huge_npz(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("X.npy", npy_header((HUGE, 128, 2)))


def huge_cell(path):
    WRITERS["mat5"](path, {"Y": np.array(["a"] * 77, object)})
    huge = struct.pack("<ii", 50_000, 2**31 - 1)
    path.write_bytes(path.read_bytes().replace(struct.pack("<ii", 1, 77), huge))


def huge_pickle(path):
    content = pickle.dumps({"X": np.zeros((77, 3, 2), "f4")}, 0)
    path.write_bytes(content.replace(b"I77\n", b"I%d\n" % HUGE))


def deep_hdf5(path):
    with h5py.File(path, "w") as file:
        file["a/" * 1000 + "X"] = FRAMES


def deep_mat5(path):
    scipy.io.savemat(path, {})
    head = struct.pack("<8I2I", 6, 8, 1, 0, 5, 8, 1, 1, 1, 0)
    sizes = range(50_000 * (len(head) + 8), 0, -len(head) - 8)
    levels = b"".join(struct.pack("<II", 14, size) + head for size in sizes)
    path.write_bytes(path.read_bytes() + levels + struct.pack("<II", 14, 0))


def cell_that_holds_itself(path):
    WRITERS["mat73"](path, {"X": FRAMES, "Y": np.array(["a"] * 4, object)})
    with h5py.File(path, "a") as file:
        file["Y"][0, 0] = file["Y"].ref


def list_that_holds_itself(path):
    (items := []).append(items)
    path.write_bytes(pickle.dumps({"X": items}))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (hdf5_declaring(X=(HUGE, 128, 2), Y=(HUGE,)), "10,000,000,000 frames.*is 100,000,000"),
        (hdf5_declaring(X=(4, 2**20 + 1, 2)), "1,048,577 samples in a frame.*is 1,048,576"),
        (hdf5_declaring(Y=(4, HUGE)), "classes.*is 10,000"),
        (hdf5_declaring(classes=(HUGE,)), "classes.*is 10,000"),
        (hdf5_declaring(Z=(HUGE,)), "Z has shape"),
        (hdf5_declaring(fs=(10**7, 10**7)), "fs has shape"),
        (hdf5_declaring(symmetries=(10**8,)), "symmetries"),
        (lambda path: path.write_bytes(npy_header((HUGE, 128, 2))), "limit is 100,000,000"),
        (lambda path: path.write_bytes(npy_header((10**7, 128, 2))), "truncated"),
        (huge_npz, "limit is 100,000,000"),
        (huge_cell, "limit is 100,000,000"),
        (huge_pickle, "limit is 100,000,000"),
        (deep_hdf5, "nesting.*is 32"),
        (deep_mat5, "nesting.*is 32"),
        (cell_that_holds_itself, "nesting.*is 32"),
        (list_that_holds_itself, "nesting.*is 32"),
        (lambda path: path.write_bytes(b"\x80\x02" + b"]" * 5000 + b"a" * 4999 + b"."), "nesting"),
    ],
)
def test_what_is_past_a_limit_is_refused_before_it_is_made(tmp_path, write, cause):
    write(path := tmp_path / "a")
    tracemalloc.start()
    began = time.process_time()
    try:
        with pytest.raises(BadInput, match=cause):
            open_dataset(path)
        assert time.process_time() - began < 3 and tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_links_that_multiply_are_followed_once(write_file):
    with h5py.File(path := write_file(), "a") as file:
        groups = [file.create_group(f"g{level}") for level in range(30)]
        for group in groups:
            group.update({f"to{place}": other for place, other in enumerate(groups)})
    assert open_dataset(path).left_out[0].startswith("900 arrays")
