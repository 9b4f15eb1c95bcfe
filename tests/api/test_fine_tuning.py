import shutil

import h5py
import numpy as np
import pytest
from helpers import bonsma as command
from helpers import succeed

import bonsma_hpc as bonsma
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def origin(tmp_path_factory, tones):
    builder = NetworkBuilder(32)
    builder.add(Conv(12, 9, "relu"))
    builder.add(GlobalPool("average"))
    return bonsma.train(tmp_path_factory.mktemp("origin"), tones, builder.finish(3), steps=200)


def captures(folder, speeds):
    """Three of each class: tones like those that the origin knows as 0, 1 and 2."""
    rng = np.random.default_rng(0)
    for name, speed in speeds.items():
        (folder / name).mkdir(parents=True)
        for take in range(3):
            samples = np.exp(1j * speed * np.arange(3200)) + rng.normal(size=(3200, 2)) @ [1, 1j]
            samples.astype(np.complex64).tofile(folder / name / f"{take}.cfile")
    return folder


def test_one_step_keeps_what_the_model_knew_of_the_classes_that_stay(origin, tmp_path):
    data = captures(tmp_path / "mine", {"2": 0.9, "0": 0.3})
    done = succeed("train", tmp_path / "a", "--data", data, "--from", origin.path, "--steps", 1)
    run = bonsma.load_run(tmp_path / "a")
    assert run.classes == ("0", "2") and run.best.test_accuracy > 0.9
    assert "are dropped: '1'" in done.stderr
    assert bonsma.train(run, data, from_=origin).trials == run.trials
    assert "Fine-tuned from" in (run.path / "report.html").read_text()


def test_an_export_learns_a_new_class_and_the_run_resumes_without_it(origin, tmp_path):
    origin.best.export(model := tmp_path / "model.keras")
    data = captures(tmp_path / "mine", {"0": 0.3, "new": -0.6})
    run = bonsma.train(tmp_path / "a", data, from_=model)
    assert run.best.test_accuracy > 0.9
    with pytest.raises(bonsma.BadInput, match="another model"):
        bonsma.train(run, data, from_=origin.best)
    for other in (origin, tmp_path / "typo"):
        with pytest.raises(bonsma.BadInput, match=r"another model|does not exist"):
            bonsma.train(run, data, from_=other)
    model.unlink()
    assert bonsma.train(run, data, from_=model).trials == run.trials
    assert len(bonsma.train(run, data, steps=3).models) == 2


def test_test_frames_that_the_model_has_learned_from_are_pointed_out(origin, tmp_path, tones):
    for split_seed in (0, 1):
        folder, config = tmp_path / str(split_seed), {"split_seed": split_seed}
        bonsma.train(folder, tones, from_=origin, steps=1, config=config)
        for file in ("logs/master.log", "report.html"):
            assert ("learned from about" in (folder / file).read_text()) == bool(split_seed)


def test_what_cannot_be_fine_tuned_is_refused_before_a_run_is_made(origin, tmp_path, tones):
    (onnx := tmp_path / "model.onnx").touch()
    shutil.copy(origin.best.model, bare := tmp_path / "bare.keras")
    with h5py.File(longer := tmp_path / "longer.h5", "w") as file:
        file["X"], file["Y"] = np.random.default_rng(0).normal(size=(30, 64, 2)), np.arange(30) % 3
    for flags, cause in (
        (["--data", tones], "--network, or a model as --from"),
        (["--data", tones, "--from", onnx], "Give its run folder"),
        (["--data", tones, "--from", bare], "export it again"),
        (["--data", tones, "--from", tmp_path / "gone"], "does not exist"),
        (["--data", tones, "--from", origin.best.model, "--network", "cnn"], "Leave it out"),
        (["--data", longer, "--from", origin.path], "--frame-length 32"),
    ):
        done = command("train", tmp_path / "a", *flags)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
        assert not (tmp_path / "a").exists()
