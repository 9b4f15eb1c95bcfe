"""The rule as docs/predict.md spells it out gives the command's answers, without this package."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bonsma_hpc as bonsma
from bonsma_hpc.data.generate import generate
from bonsma_hpc.receiver.features import as_signal, features
from bonsma_hpc.signals.field import FIELD_CHANNEL, FieldSet

ROOT = Path(__file__).parents[2]
(SNIPPET,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/predict.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("length", [21, 128])
def test_its_features_are_ours(length):
    names = {"np": np, "length": length}
    exec(SNIPPET[SNIPPET.index("def mean") : SNIPPET.index("def answer")], names)
    field, rng = FieldSet(frame_length=length), np.random.default_rng(0)
    drawn = [field.draw_frames(rng, name, 10, 3, FIELD_CHANNEL) for name in field.classes]
    frames = np.concatenate(drawn)
    found = names["features"](frames.view(np.complex64)[..., 0].astype(complex))
    np.testing.assert_allclose(found, features(as_signal(frames)), atol=1e-4)


@pytest.mark.slow
def test_its_answers_are_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate(Path("field.h5"), set_name="field", per_cell=30, seed=0)
    network = ROOT / "examples/networks/field-500.json"
    bonsma.train("run", "field.h5", network, steps=200, device="cpu").best.export("best.onnx")

    field, rng = FieldSet(frame_length=700), np.random.default_rng(1)
    bursts = [field.draw_frames(rng, name, 6, 1, FIELD_CHANNEL)[0] for name in field.classes]
    bursts = [burst.view(np.complex64)[:, 0] for burst in bursts]
    noise = rng.normal(size=(700, 2)).view(complex)[:, 0]
    bursts += [noise, np.exp(0.9j * np.arange(700)) + 0.05 * noise, bursts[0][:128]]
    expected = []
    for number, burst in enumerate(bursts):
        burst.astype(np.complex64).tofile(f"{number}.cfile")
        (answer,) = bonsma.predict("best.onnx", f"{number}.cfile", keep_silence=True).bursts
        expected.append([answer.label, pytest.approx(answer.probability, abs=1e-4)])
    assert [label == "unknown" for label, _ in expected[-4:]] == [False, True, True, False]

    Path("capture.cfile").symlink_to("0.cfile")
    hide = "import sys; sys.modules.update(dict.fromkeys(['bonsma_hpc', 'scipy', 'keras']))\n"
    files = f"(np.fromfile(f'{{n}}.cfile', np.complex64) for n in range({len(bursts)}))"
    code = f"{hide}{SNIPPET}print(json.dumps(list(map(answer, {files}))))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == expected
