import shutil

import pytest
from helpers import TINY, status_of, succeed
from made_up_run import ODD_CLASSES, finished_search
from playwright.sync_api import sync_playwright

from bonsma_hpc.report.run_report import write_report

CHROMIUM = shutil.which("chromium")
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
TEXT_OUTSIDE_ITS_FIGURE = """texts => texts.filter(text => {
    const own = text.getBoundingClientRect(), all = text.ownerSVGElement.getBoundingClientRect();
    return Math.max(all.left - own.left, own.right - all.right, all.top - own.top,
                    own.bottom - all.bottom) > 2;
}).map(text => text.textContent)"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture
def open_alone(tmp_path):
    """Opens a copy of a page, offline and with nothing beside it."""
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(offline=True, viewport={"width": 1200, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        copy = tmp_path / "copy.html"

        def load(path):
            shutil.copy(path, copy)
            page.goto(copy.as_uri())
            return page

        yield load
        assert (requests, complaints) == ([copy.as_uri()], [])


def test_a_real_searchs_page_shows_its_front_without_the_data(tones, tmp_path, open_alone):
    run, data = tmp_path / "run", shutil.copy(tones, tmp_path / "tones.h5")
    succeed("search", run, "--data", data, "--workers", "1", *TINY, "--generations", "1")
    data.unlink()
    (run / "report.html").unlink()  # The search wrote one too.
    page = open_alone(succeed("report", run).stdout.strip())
    front = status_of(run)["front"]
    for member, row in zip(front, page.locator("#front tr:has(td.name)").all(), strict=True):
        _, parameters, *_, validation, test = row.locator("td").all_inner_texts()
        assert parameters == f"{member['parameters']:,}"
        assert validation.startswith(f"{member['validation_accuracy']:.1%}")
        assert test.startswith(f"{member['test_accuracy']:.1%}")
        assert page.locator(f"#network-{member['id']} svg").count() == 2
    assert page.locator("svg text").evaluate_all(TEXT_OUTSIDE_ITS_FIGURE) == []


def test_a_page_that_travels_alone_can_be_read_and_gives_its_files(tmp_path, open_alone):
    run, front = finished_search(tmp_path / "run")
    page = open_alone(write_report(run.root))
    assert page.locator(".tag").all_inner_texts() == list(ODD_CLASSES)

    page.locator(".export code").first.click()
    selected = page.evaluate("getSelection().toString()")
    assert selected == f"bonsma export {run.root} {front[0].id}.onnx --network {front[0].id}"
    page.get_by_role("link", name=front[1].id).click()
    assert 0 < page.locator(f"#network-{front[1].id}").bounding_box()["y"] < 200

    saved = {}
    for link in page.locator("a[download]").all():
        with page.expect_download() as download:
            link.click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
        page.wait_for_timeout(150)  # Chromium drops downloads beyond ten a second.
    assert saved == {path.name: path.read_bytes() for path in (run.root / "report").iterdir()}

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
