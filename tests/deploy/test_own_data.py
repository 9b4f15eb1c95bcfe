"""On a run's own data, `predict` gives the run's test figure."""

import json
import shutil

import h5py
import numpy as np
import pytest
from helpers import succeed
from pydantic_core import to_json

import bonsma_hpc as bonsma
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder

pytestmark = pytest.mark.slow


def write(path, tones, rows):
    """With unequal classes, and frames of zeros."""
    with h5py.File(tones) as source, h5py.File(path, "w") as file:
        frames = source["X"][:][rows]
        frames[::50] = 0
        file["X"], file["Y"], file["Z"] = frames, source["Y"][:][rows], rows % 3 * 5
    return path


def trained(folder, data, outputs=3, **options):
    builder = NetworkBuilder(32)
    for layer in (Conv(8, 9, "relu"), GlobalPool("average")):
        builder.add(layer)
    (network := folder / "small.json").write_bytes(to_json(builder.finish(outputs)))
    return bonsma.train(folder / "run", data, network, steps=60, device="cpu", **options).best


@pytest.mark.parametrize(
    "options", [{}, {"classes": ["0", "2"], "outputs": 2, "min_snr": 5, "per_cell": 40}]
)
def test_only_the_test_split_is_scored(tones, tmp_path, options):
    data = write(tmp_path / "data.h5", tones, np.arange(520))
    best = trained(tmp_path, data, config={"split_seed": 3}, **options)
    best.export(export := tmp_path / "model.onnx")
    copy = shutil.move(data, tmp_path / "copy.h5")
    tested = json.loads((tmp_path / "run/run.json").read_bytes())["data"]["split_frames"][2]
    for model in (best, export):
        result = bonsma.predict(model, copy)
        assert (result.relation, result.scored_frames) == ("own data", tested)
        assert result.balanced_accuracy == pytest.approx(best.test_accuracy)
        assert len(result.labels) == 520
    printed = succeed("predict", export, copy).stdout
    assert f"Accuracy {best.test_accuracy:.1%}" in printed
    assert "test split" in printed

    part = bonsma.predict(export, write(tmp_path / "part.h5", tones, np.arange(300)))
    assert part.relation == "partly seen"


def test_an_import_of_the_data_is_recognised(tones, tmp_path):
    with h5py.File(tones) as source:
        np.savez(data := tmp_path / "data.npz", X=source["X"], Y=source["Y"])
    best = trained(tmp_path, data)
    succeed("data", "import", data, tmp_path / "imported.h5")
    result = bonsma.predict(best, tmp_path / "imported.h5")
    assert (result.relation, result.accuracy) == ("own data", pytest.approx(best.test_accuracy))


def test_with_a_test_file_only_that_is_scored(tones, tmp_path):
    data = write(tmp_path / "data.h5", tones, np.arange(0, 600, 2))
    test = write(tmp_path / "test.h5", tones, np.arange(1, 520, 2))
    best = trained(tmp_path, data, 2, test_data=test, exclude_class=["1"], min_snr=5)
    result = bonsma.predict(best, test)
    assert result.relation == "own test file"
    assert result.balanced_accuracy == pytest.approx(best.test_accuracy)
    result = bonsma.predict(best, data)
    assert (result.relation, result.accuracy) == ("own training file", None)
    assert "Nothing is scored" in result.warnings[-1]


def test_a_folder_of_captures_is_recognised_also_by_a_fine_tuned_model(tones, tmp_path):
    rng = np.random.default_rng(0)
    for label, number in np.ndindex(3, 4):
        samples = 0.05 * rng.normal(size=(8000, 2)).view(complex)[:, 0]
        samples[1001:6000] += np.exp(0.3j * (label + 1) * np.arange(4999))
        (folder := tmp_path / "captures" / str(label)).mkdir(parents=True, exist_ok=True)
        samples.astype(np.complex64).tofile(folder / f"{number}.cfile")
    first, captures = trained(tmp_path, tones), tmp_path / "captures"
    succeed("train", tmp_path / "tuned", "--data", captures, "--from", first.model, "--steps", 20)
    tuned = bonsma.load_run(tmp_path / "tuned").best
    result = bonsma.predict(tuned, captures)
    assert (result.relation, len(result.bursts)) == ("own data", 12)
    assert result.balanced_accuracy == pytest.approx(tuned.test_accuracy)
    assert bonsma.predict(tuned, tones).seen_frames == 540
