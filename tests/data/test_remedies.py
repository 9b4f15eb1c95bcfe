"""Each refusal is given to a user of the command line, who then does what it says."""

import pickle
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
from data_files import as_complex, frames_of, names_of, noise
from typer.testing import CliRunner

from bonsma_hpc.cli.data import app
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.errors import BadInput

FRAMES = noise(12, 16, 2)
NUMBERS = np.arange(12) // 6
NAMES = np.array(["0", "1"])[NUMBERS]
COLUMN = "".join(f"{number}\n" for number in NUMBERS)


def write(name, content):
    if isinstance(content, str):
        with open(name, "w") as file:  # noqa: PTH123
            file.write(content)
    elif name.endswith(".mat"):
        scipy.io.savemat(name, content)
    elif name.endswith(".npy"):
        np.save(name, content)
    elif name.endswith(".npz"):
        np.savez(name, **content)
    else:
        with open(name, "wb") as file:  # noqa: PTH123
            pickle.dump(content, file)


@pytest.mark.parametrize(
    ("files", "cause", "remedy"),
    [
        ({"a.mat": {"x": FRAMES, "y": NUMBERS, "SNR": [0, 10]}}, "SNR has shape", "--no-snrs"),
        ({"a.npz": {"a": FRAMES, "b": -FRAMES, "y": NUMBERS}}, "any of", "--frames-from a"),
        ({"a.npz": {"X": FRAMES, "kind": NUMBERS}}, "no labels", "--labels-from kind"),
        ({"a.npz": {"X": FRAMES, "y": [0, 1], "b": NUMBERS}}, "y has shape", "--labels-from b"),
        ({"a.pkl": (FRAMES, NUMBERS)}, "no labels", "--labels-from 1"),
        ({"a.npz": {"X": FRAMES, "Y": NUMBERS, "mods": ["a"]}}, "1 class", "--class-names 0,1"),
        ({"a.npy": FRAMES, "a.csv": "0\n" + COLUMN}, "13 rows", "--labels-from 0"),
        ({"a.npy": FRAMES, "a.csv": "kind\n" + COLUMN}, "'kind'", "--labels-from kind"),
        ({"a.npy": FRAMES, "b.npy": NUMBERS}, "no CSV file", "--label-file b.npy"),
        ({"a.mat": {"x": FRAMES}, "b.csv": COLUMN}, "no labels", "--label-file b.csv"),
        (
            {"a.npz": {"X": FRAMES, "Y": NUMBERS, "snr": NAMES, "SNR": NUMBERS}},
            "any of",
            "--snrs-from SNR",
        ),
        (
            {"a.npz": {"X": as_complex(FRAMES[:, :12]).T, "Y": NUMBERS}},
            "more than one way",
            "--axes samples,frames",
        ),
    ],
)
def test_the_flag_that_a_refusal_names_works(tmp_path, monkeypatch, files, cause, remedy):
    monkeypatch.chdir(tmp_path)
    for name, content in files.items():
        write(name, content)
    source, flags = next(iter(files)), remedy.split()
    for command in (["info", source], ["import", source, "out.h5"]):
        refusal = str(CliRunner().invoke(app, command).exception)
        assert cause in refusal and flags[0] in refusal
        assert CliRunner().invoke(app, command + flags).exit_code == 0
    # A search has no such flags.
    with pytest.raises(BadInput, match=f"{flags[0]}.*`bonsma data import`"):
        open_dataset(tmp_path / source)
    dataset = open_dataset(tmp_path / "out.h5")
    assert np.array_equal(frames_of(dataset), FRAMES[:, : dataset.frame_length])
    assert (names_of(dataset), dataset.left_out) == (NAMES.tolist(), [])


def test_a_file_that_is_being_written_can_be_read_once_it_is_closed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        file["X"], file["Y"] = FRAMES, NUMBERS
        file.flush()
        shutil.copy(tmp_path / "a.h5", tmp_path / "held.h5")
    with pytest.raises(BadInput, match=r"open for writing\. Close it"):
        open_dataset(tmp_path / "held.h5")
    assert open_dataset(shutil.copy(tmp_path / "a.h5", tmp_path / "held.h5")).frames == 12


def test_a_link_to_a_file_that_is_missing_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X"], file["Y"] = h5py.ExternalLink("frames.h5", "X"), NUMBERS
    with pytest.raises(BadInput, match=r"X is a link to 'frames.h5', which is not there"):
        open_dataset(tmp_path / "a.h5")
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file["X"] = FRAMES
    assert np.array_equal(frames_of(open_dataset(tmp_path / "a.h5")), FRAMES)
