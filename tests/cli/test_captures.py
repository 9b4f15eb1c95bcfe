import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.streams import modulated
from bonsma_hpc.cli.data import app


def run(*arguments):
    done = CliRunner().invoke(app, [str(argument) for argument in arguments])
    assert done.exit_code == 0, done.exception
    return done


def write_captures(root, takes):
    rng = np.random.default_rng(0)
    for name in ("BPSK", "QPSK"):
        (root / name).mkdir(parents=True)
        for take in range(takes):
            np.save(root / name / f"{take}.npy", modulated(rng, name, 4096))
    return root


def test_a_folder_of_vectors_for_each_class_gives_a_recording_for_each_file(tmp_path):
    tuning = "--sample-rate", 4e5, "--resample", "1/2", "--frame-length", 128
    run("import", write_captures(tmp_path / "in", 3), tmp_path / "out.h5", *tuning)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["X"].shape == (96, 128, 2) and file.attrs["sample_rate"] == 2e5
        assert file["Y"][::16].tolist() == [0, 0, 0, 1, 1, 1]
        assert file["group"][::16].tolist() == list(range(6))


@pytest.mark.parametrize("takes", [1, 2])
def test_the_remedy_for_too_few_captures_works_even_for_short_ones(tmp_path, takes):
    line = "import", write_captures(tmp_path / "in", takes), tmp_path / "out.h5", "--force"
    refusal = run(*line).stderr
    assert "cannot train" in refusal and "--split-by-time" in refusal
    assert "cannot train" not in run(*line, "--split-by-time").stderr
