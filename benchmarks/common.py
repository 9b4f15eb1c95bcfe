"""What the benchmarks share: their options, data and tables."""

import argparse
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


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()
