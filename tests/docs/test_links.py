"""Every relative link of the manual leads to a file, and to a heading where it names one."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them: no punctuation, hyphens for spaces, and a number on a repeat."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [link for link in links if "://" not in link and not resolves(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A run's `front`\n```sh\n# comment\n```\n"
        "[a](#a-runs-front) [b](page.md#a-runs-front) [c](#comment) [d](gone.md)\n"
    )
    assert broken_links(page) == ["#comment", "gone.md"]
