import re
from pathlib import Path
from typing import get_args

import pytest

from bonsma_hpc.networks.layers import Layer
from bonsma_hpc.settings.network_file import read_network

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/networks.md").read_text()
KEPT = sorted(ROOT.glob("examples/networks/*-[0-9]*.json"))


def test_the_manuals_network_loads(tmp_path):
    (tmp_path / "mine.json").write_text(re.search(r"```json(.*?)```", MANUAL, re.DOTALL)[1])
    assert (
        read_network(tmp_path / "mine.json").parameters == (18 + 1) * 16 + (48 + 1) * 16 + 17 * 11
    )


def test_the_manual_lists_every_layer_and_no_other():
    kinds = {layer.kind for layer in get_args(get_args(Layer)[0])}
    assert set(re.findall(r"^\| `(\w+)` \|", MANUAL, re.MULTILINE)) - {"kind"} == kinds


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.name)
def test_a_kept_network_has_the_size_in_its_name(path):
    assert path.stem.endswith(f"-{read_network(path).parameters}")
