import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_map_names_each_file_of_each_package_and_no_other():
    page = (ROOT / "docs/architecture.md").read_text().partition("## Where things are")[2]
    _, *parts = re.split(r"(?m)^\| `(\w+)/` ", page)
    named = {
        (package, file)
        for package, rows in zip(parts[::2], parts[1::2], strict=True)
        for file in re.findall(r"`(\w+\.py)`", rows)
    }
    paths = (path.relative_to(ROOT) for path in ROOT.glob("bonsma_hpc/*/**/[!_]*.py"))
    assert named == {(path.parts[1], path.name) for path in paths}
