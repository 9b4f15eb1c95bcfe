"""What the benchmarks share: their options, data and tables."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bonsma_hpc.data.generate import generate


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("folder", type=Path, help="for data and results; run again to resume")
    options.add_argument("--workers", type=int, default=1)
    return options


def generated(folder: Path, per_cell: int = 1000, set_name: str = "baseline") -> Path:
    path = folder / f"{set_name}-{per_cell}.h5"
    if not path.exists():
        generate(path, set_name=set_name, per_cell=per_cell, seed=0)
    return path


def bonsma_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "bonsma_hpc", *map(str, arguments)]


def exported_model(folder: Path) -> Path:
    """A network of 1,743 parameters, trained for 6,000 steps on the field set, in ONNX."""
    model, run = folder / "field-1743.onnx", folder / "field-1743"
    if not model.exists():
        folder.mkdir(parents=True, exist_ok=True)
        network = Path(__file__).parents[1] / "examples" / "networks" / "field-1743.json"
        training = ("--data", generated(folder, 500, "field"), "--network", network)
        for arguments in (("train", run, *training, "--steps", 6000), ("export", run, model)):
            subprocess.run(bonsma_command(*arguments), check=True, stdout=sys.stderr)
    return model


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()
