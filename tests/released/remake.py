"""Remakes runs.tar.xz: small run folders and models, as the first release wrote them.

mkdir /tmp/first && git archive 520c2d0 | tar -x -C /tmp/first
python tests/released/remake.py /tmp/first
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

ARCHIVE = Path(__file__).with_name("runs.tar.xz")
SETTINGS = """
search = {population = 3, generations = 1, max_parameters = 800, screening = 1}
training = {steps = 20, precision = "float32"}
final = {steps = 40, networks = 2}
"""
STUDY = """
seeds = 1
arms = [
    {name = "Radio"},
    {name = "Random", algorithm = "random"},
    {name = "Blocks", space = {kind = "paper"}},
    {name = "Paper", preset = "paper"},
]
"""
_JOB = "--data frames.h5 --device cpu --workers 1"
_SEARCH = f"{_JOB} --config search.toml"
COMMANDS = {
    "finished": f"search finished {_SEARCH}",
    "searching": f"search searching {_SEARCH} --generations 2",
    "finishing": f"search finishing {_SEARCH} --final-steps 1500 --checkpoint-steps 100",
    "trained": f"train trained {_JOB} --network network.json --steps 40",
    "study": f"compare study {_JOB} --config study.toml",
}
MODELS = ("model.keras", "model.onnx", "model.tflite")


def write_frames(path):
    """Three noisy tones at any phase."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(3), 60)
    phases = 0.3 * (labels[:, None] + 1) * np.arange(32) + rng.uniform(0, 2 * np.pi, (180, 1))
    frames = np.stack([np.cos(phases), np.sin(phases)], axis=-1) + rng.normal(0, 1, (180, 32, 2))
    with h5py.File(path, "w") as file:
        file["X"], file["Y"] = (np.round(8 * frames) / 8).astype(np.float32), labels


def bonsma(release, line, stop_when=None):
    job = subprocess.Popen(
        [sys.executable, "-m", "bonsma_hpc", *line.split()],
        env=os.environ | {"PYTHONPATH": str(release)},
    )
    if stop_when:
        while job.poll() is None and not stop_when():
            time.sleep(0.01)
        job.terminate()
    assert job.wait() == (75 if stop_when else 0), line


def make_runs(release):
    write_frames("frames.h5")
    Path("search.toml").write_text(SETTINGS)
    Path("study.toml").write_text(SETTINGS + STUDY)
    bonsma(release, COMMANDS["finished"])
    bonsma(release, COMMANDS["searching"], Path("searching/generations/0000.json").exists)
    bonsma(release, COMMANDS["finishing"], lambda: any(Path("finishing").glob("*/*.npz")))
    shutil.copy(min(Path("finished/networks").iterdir()), "network.json")
    bonsma(release, COMMANDS["trained"])
    bonsma(release, COMMANDS["study"])
    for model in MODELS:
        bonsma(release, f"export trained {model}")


def drop_local_paths(run):
    for folder in ("logs", "report", ".bonsma-lease"):
        shutil.rmtree(run / folder, ignore_errors=True)
    (run / "report.html").unlink(missing_ok=True)
    record = json.loads((run / "run.json").read_text())
    record["data"]["path"] = "frames.h5"
    (run / "run.json").write_text(json.dumps(record, indent=2) + "\n")


def main():
    release, out = Path(sys.argv[1]).resolve(), ARCHIVE.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_runs(release)
        for run in COMMANDS:
            drop_local_paths(Path(run))
        with tarfile.open(out, "w:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)


if __name__ == "__main__":
    main()
