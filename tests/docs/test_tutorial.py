"""docs/tutorial.md, run as its reader would, with a shorter search."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import BIN

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
INTERPRETERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
SHORTER = {
    "population = 4": "population = 2",
    "generations = 2": "generations = 1",
    "steps = 300": "steps = 40",
    "steps = 1500": "steps = 300",
    "networks = 4": "networks = 1",
    "--config short.toml": "--config short.toml --workers 1 --device cpu",
}


def shortened(code):
    for theirs, ours in SHORTER.items():
        code = code.replace(theirs, ours)
    return code


def test_the_page_has_what_is_shortened():
    assert [text for text in SHORTER if text not in PAGE] == []


@pytest.mark.slow
def test_the_steps_lead_from_captures_to_a_model_that_knows_a_fresh_one(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, code in BLOCKS:
        if language not in INTERPRETERS or "sbatch" in code:
            continue
        done = subprocess.run(
            [*INTERPRETERS[language], shortened(code)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, code + done.stderr
        printed += done.stdout

    imported = next(code for language, code in BLOCKS if language == "text")
    assert set(imported.splitlines()) <= set(printed.splitlines())
    assert (tmp_path / "runs/mine/report.html").is_file()
    assert re.search(r"Probability\n +0 +12,800 +QPSK ", printed), printed
    assert printed.endswith("Capture: QPSK\n")
