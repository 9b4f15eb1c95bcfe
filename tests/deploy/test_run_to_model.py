"""Export and predict on a real run, starting from the commands in docs/models.md."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import status_of, succeed
from pydantic_core import to_json
from typer.testing import CliRunner

from bonsma_hpc.cli.main import app
from bonsma_hpc.data.split import TEST, TRAIN, VALIDATION
from bonsma_hpc.deploy import formats, int8, to_onnx
from bonsma_hpc.deploy.calibration import draw_samples
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.deploy.trained import trained_network
from bonsma_hpc.errors import BadInput, CommandError
from bonsma_hpc.networks.layers import Conv, GlobalPool, View
from bonsma_hpc.networks.network import NetworkBuilder

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
FRAMES_SNIPPET, *SNIPPETS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
CLASSES = ["slow", "[mid]", "π fast"]


def cli(*arguments):
    """In this process, which has TensorFlow loaded already."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def predicted(model, file="runs/demo.h5"):
    return json.loads(cli("predict", model, file, "--json"))


@pytest.fixture(scope="module")
def home(tones, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "runs").mkdir()
    with h5py.File(tones) as source, h5py.File(home / "runs/demo.h5", "w") as file:
        order = np.random.default_rng(0).permutation(len(source["Y"]))
        file["X"], file["Y"] = source["X"][:][order] * 1e-3, source["Y"][:][order]
        file["Z"], file["classes"], file.attrs["sample_rate"] = order % 2 * 10, CLASSES, 2e5
    builder = NetworkBuilder(32)
    for layer in (View("polar"), Conv(8, 9, "relu"), GlobalPool("average")):
        builder.add(layer)
    (home / "small.json").write_bytes(to_json(builder.finish(len(CLASSES))))
    succeed(
        *("train", "runs/demo", "--data", "runs/demo.h5", "--network", "small.json"),
        *("--steps", 150, "--device", "cpu"),
        cwd=home,
    )
    with chdir(home):
        cli("export", "runs/demo", "quick.onnx")
    return home


@pytest.fixture(scope="module")
def printed(home):
    """Runs the page's commands; gives what each printed, by its last word."""
    lines = map(shlex.split, re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines())
    with chdir(home):
        return {words[-1]: cli(*words[1:]) for words in lines}


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


@pytest.fixture
def moved(tmp_path):
    """The run, as on a machine that does not have the data's old place."""
    run = Path(shutil.copytree("runs/demo", tmp_path / "elsewhere" / "run"))
    record = json.loads((run / "run.json").read_bytes())
    record["data"]["path"] = str(tmp_path / "gone" / "demo.h5")
    (run / "run.json").write_text(json.dumps(record))
    return run


def edited(folder, **changes):
    path = shutil.copy("runs/demo.h5", folder / "edited.h5")
    with h5py.File(path, "r+") as file:
        for name, change in changes.items():
            file[name] = change(file.pop(name)[:])
    return path


@pytest.mark.slow
def test_every_format_gives_the_labels_and_the_score_of_the_runs_own_model(printed):
    (member,) = status_of(Path("runs/demo"))["front"]
    own = predicted(f"runs/demo/{member['model']}")
    with h5py.File("runs/demo.h5") as file:
        right, snrs = np.array(CLASSES)[file["Y"][:]] == own["labels"], file["Z"][:]
    tested = np.load("runs/demo/split.npy") == TEST
    assert own["accuracy"] == pytest.approx(right[tested].mean()) == member["test_accuracy"]
    assert own["by_snr"][1]["accuracy"] == pytest.approx(right[tested & (snrs == 10)].mean())
    assert own["accuracy"] > 0.5
    for model in ("best.keras", "best.onnx", "best.tflite"):
        assert predicted(model) == own | {
            "probabilities": pytest.approx(own["probabilities"], abs=1e-3)
        }
    assert np.mean(np.equal(predicted("best-int8.tflite")["labels"], own["labels"])) > 0.9


@pytest.mark.slow
def test_what_the_commands_print(printed):
    size = Path("best-int8.tflite").stat().st_size
    text = printed["--int8"]
    assert f"{size:,} bytes" in text
    assert re.search(r"Latency +[\d.]+ ms", text)
    assert re.search(r"60 validation frames.*\n.* in float32 \([+-][\d.]+ points\)", text)
    assert re.search(r"\[mid\] +20 +[\d.]+%(.|\n)*10 dB", printed["runs/demo.h5"])
    conditions = predicted("best.tflite")["conditions"]
    assert (conditions["snr_range"], conditions["sample_rate"]) == ([0, 10], 2e5)
    assert "any carrier phase" in conditions["in_words"]
    for output in (text, printed["runs/demo.h5"]):
        assert "\n  ".join(["Trained for", *conditions["in_words"]]) in output


def test_the_pages_python_for_a_front_agrees_with_an_export():
    names = {}
    exec(FRAMES_SNIPPET + SNIPPETS[0], names)
    assert names["labels"] == predicted("quick.onnx")["labels"][:20]


@pytest.mark.slow
@pytest.mark.parametrize("snippet", SNIPPETS, ids=["front", "keras", "onnx", "litert"])
def test_the_pages_python_needs_only_the_stock_runtime(snippet, printed):
    absent = ["bonsma_hpc"] + ([] if "keras" in snippet else ["tensorflow", "keras", "onnx"])
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code = f"{hide}{FRAMES_SNIPPET}{snippet}print(json.dumps(labels))"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert json.loads(output.splitlines()[-1]) == predicted("best.onnx")["labels"][:20]


def test_samples_come_from_their_own_splits():
    samples = draw_samples(trained_network(Path("runs/demo"), None), None, None)
    split = np.load("runs/demo/split.npy")
    with h5py.File("runs/demo.h5") as file:
        frames, labels = file["X"][:], file["Y"][:]
    np.testing.assert_array_equal(samples.training, frames[split == TRAIN])
    np.testing.assert_array_equal(samples.validation, frames[split == VALIDATION])
    np.testing.assert_array_equal(samples.validation_labels, labels[split == VALIDATION])


@pytest.mark.slow
def test_a_run_that_has_moved_with_or_without_its_data(moved, tmp_path):
    out = tmp_path / "model.keras"
    assert "frames of noise" in cli("export", moved, out)
    with pytest.raises(BadInput, match=r"int8 is calibrated.*no longer at.*--data"):
        cli("export", moved, tmp_path / "model.tflite", "--int8")
    with pytest.raises(BadInput, match=r"not the data(.|\n)*--data"):
        cli("export", moved, out, "--force", "--data", edited(tmp_path, X=lambda x: x + 1))
    assert "validation frames" in cli("export", moved, out, "--force", "--data", "runs/demo.h5")
    shutil.copy("runs/demo.h5", moved.parent)
    assert "validation frames" in cli("export", moved, out, "--force")


def test_the_network_is_the_most_accurate_unless_one_is_named(moved):
    status = json.loads((moved / "status.json").read_bytes())
    (real,) = status["front"]
    rival = real | {"id": "x" * 12, "validation_accuracy": 1.01, "model": "models/lost.keras"}
    (moved / "status.json").write_text(json.dumps(status | {"front": [real, rival]}))
    assert trained_network(moved, real["id"][:5].upper()).about.network == real["id"]
    with pytest.raises(BadInput, match=r"lost\.keras is missing"):
        trained_network(moved, None)
    (moved / "status.json").write_text(json.dumps(status | {"front": [rival]}))
    assert trained_network(moved, real["id"]).file == moved / real["model"], "as in a study"
    with (moved / real["model"]).open("ab") as file:
        file.write(b"0")
    with pytest.raises(BadInput, match="not as the run saved it"):
        trained_network(moved, real["id"])
    (moved / "status.json").write_text(json.dumps(status | {"front": [real | {"model": None}]}))
    shutil.rmtree(moved / "models")
    (moved / "journal.jsonl").write_bytes(b"")
    with pytest.raises(BadInput, match="--final-epochs"):
        trained_network(moved, None)


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "message"), [(1.1, "differ"), (np.nan, "NaN")])
def test_a_wrong_export_replaces_nothing(factor, message, tmp_path, monkeypatch):
    write = to_onnx.write_onnx

    def write_wrongly(model, about, path):
        wrong = model.__class__.from_config(model.get_config())
        wrong.set_weights(
            [*model.get_weights()[:-2], *(w * factor for w in model.get_weights()[-2:])]
        )
        write(wrong, about, path)

    monkeypatch.setattr(to_onnx, "write_onnx", write_wrongly)
    (out := tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(CommandError, match=message):
        cli("export", "runs/demo", out, "--force")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.slow
def test_int8_that_loses_much_is_refused(tmp_path, monkeypatch):
    quantise = int8._convert
    # With the scaling in int8 too, calibrated on loud frames, the real ones round to silence.
    monkeypatch.setattr(int8, "_convert", lambda c, _, frames: quantise(c, [], frames * 1e4))
    with pytest.raises(BadInput, match="int8 takes this network from"):
        cli("export", "runs/demo", tmp_path / "model.tflite", "--int8")
    assert not list(tmp_path.iterdir())


def test_labels_are_matched_by_name(tmp_path):
    file = edited(tmp_path, Y=lambda labels: 2 - labels, classes=lambda names: names[::-1])
    turned = predicted("quick.onnx", file)
    with h5py.File("runs/demo.h5") as plain:
        right = np.array(CLASSES)[plain["Y"][:]] == turned["labels"]
    assert turned["accuracy"] == pytest.approx(right.mean())
    assert (turned["relation"], turned["seen_frames"]) == ("partly seen", 540)


def test_frames_that_do_not_suit_the_model_are_refused(tmp_path):
    with pytest.raises(BadInput, match=r"16 samples.*32"):
        predicted("quick.onnx", edited(tmp_path, X=lambda frames: frames[:, :16]))
    with h5py.File(path := edited(tmp_path), "r+") as file:
        file["X"][7, 0, 0] = np.nan
    with pytest.raises(BadInput, match="frame 7 holds NaN"):
        predicted("quick.onnx", path)
    with h5py.File(path, "r+") as file:
        file.attrs["sample_rate"] = 1e6
    with pytest.raises(BadInput, match=r"1,000,000 samples a second.*200,000"):
        predicted("quick.onnx", path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export runs/demo quick.onnx", "exists.*--force"),
        ("export runs/demo new.pt", "must end in"),
        ("export runs/demo new.onnx --int8", r"new\.tflite"),
        ("export runs/demo nowhere/new.onnx", "Cannot write in nowhere"),
        ("export runs/demo new.onnx --network x", r"It has \w{12}"),
        ("export runs/demo new.onnx --data none.h5", "does not exist"),
        ("export runs new.onnx", "not a run folder"),
        ("predict none.onnx runs/demo.h5", "no model file"),
    ],
)
def test_bad_input(line, message):
    with pytest.raises(BadInput, match=message):
        cli(*line.split())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["best.keras", "best.onnx", "best.tflite"])
def test_a_truncated_model_is_named(name, tmp_path, printed):
    content = Path(name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(BadInput, match=r"cannot be loaded.*Export it again|if it is truncated"):
        open_model(tmp_path / name)


def test_a_model_taken_out_of_its_run_has_no_classes(tmp_path):
    copy = shutil.copy(next(Path("runs/demo/models").iterdir()), tmp_path)
    with pytest.raises(BadInput, match=r"no class names.*bonsma export"):
        open_model(Path(copy))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda package: None)
    for line in ("export runs/demo new.onnx", "predict best.tflite runs/demo.h5"):
        with pytest.raises(BadInput, match=re.escape("pip install '.[export]'")):
            cli(*line.split())
