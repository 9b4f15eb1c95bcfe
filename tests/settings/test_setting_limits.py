"""Files and numbers that are too large are refused at once, with the limit named."""

import re
import time
from pathlib import Path

import pytest

import bonsma_hpc as bonsma
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.loading import read_choices, resolve
from bonsma_hpc.settings.network_file import read_network

NESTING, SIZE = "the limit is 32 levels", "the limit is 1,000,000 bytes"
TOML = {
    "brackets": ("seed = " + "[" * 5000 + "]" * 5000, NESTING),
    "fewer brackets": ("seed = " + "[" * 40 + "]" * 40, NESTING),
    "braces": ("seed = " + "{a = " * 5000 + "1" + "}" * 5000, NESTING),
    "dotted key": ("a." * 400_000 + "a = 1", NESTING),
    "section": ("[" + '"a" . ' * 100_000 + "a]", NESTING),
    "size": ("#" * 1_000_001, SIZE),
    "list": ("seed = [" + "1," * 100_001 + "]", "the limit is 100,000 items"),
    "digits": ("seed = " + "9" * 5000, "limit"),
    "hexadecimal digits": ("seed = 0x" + "f" * 5000, "the limit is 2^128"),
}
JSON = {
    "brackets": ("[" * 5000 + "]" * 5000, NESTING),
    "braces": ('{"nodes": ' * 40 + "1" + "}" * 40, NESTING),
    "size": (" " * 1_000_001, SIZE),
    "repeated key": ('{"frame_length": 1, "frame_length": 2}', "frame_length is given twice"),
}


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [pytest.param(read_choices, *case, id=f"TOML {name}") for name, case in TOML.items()]
    + [pytest.param(read_network, *case, id=f"JSON {name}") for name, case in JSON.items()],
)
def test_a_file_past_a_limit(tmp_path, read, text, cause):
    (path := tmp_path / "file").write_text(text)
    began = time.process_time()
    with pytest.raises(BadInput, match=re.escape(cause)):
        read(path)
    assert time.process_time() - began < 2


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("search.population", 1000),
        ("search.offspring", 1000),
        ("search.generations", 10**9),
        ("search.trials", 10_000),
        ("space.max_width", 4096),
        ("training.steps", 10**9),
        ("final.epochs", 10**6),
        ("search.max_parameters", 2**63 - 1),
    ],
)
def test_a_setting_may_reach_its_limit(name, limit):
    section, key = name.split(".")
    assert getattr(getattr(resolve({section: {key: limit}}), section), key) == limit
    with pytest.raises(BadInput, match=f"{name} = .* less than or equal to {limit}"):
        resolve({section: {key: limit + 1}})


def test_a_dictionary_that_holds_itself(tmp_path, tones):
    config = {}
    config["search"] = config
    with pytest.raises(BadInput, match=NESTING):
        bonsma.search(tmp_path / "run", tones, config=config)


@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_files_are_read_as_editors_save_them(tmp_path, newline):
    (path := tmp_path / "file").write_text("seed = 3\nsplit_seed = 4\n", "utf-8-sig", None, newline)
    assert read_choices(path) == {"seed": 3, "split_seed": 4}
    example = Path(__file__).parents[2] / "examples/networks/hand-written.json"
    typed = example.read_text().replace('"relu"', '"ReLU "')
    assert "ReLU" in typed
    path.write_text(typed, "utf-8-sig", None, newline)
    assert read_network(path) == read_network(example)
