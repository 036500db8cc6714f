"""The page holds up in a real browser, and the summary on a terminal."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import need
from tests.support.command_line import ROOT, versus
from tests.support.nasty_text import SHOWN
from tests.support.released import FOLDERS
from versus.explain.analysis import analyse
from versus.report import html
from versus.store.folder import RunFolder

SCROLLS_SIDEWAYS = """() => [...document.querySelectorAll("html, .scroll, table, pre")]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def show(browser, text, **options):
    """The page, and the requests that it made beyond itself."""
    Path("page.html").write_text(text)
    page, requests = browser.new_page(**options), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("page.html").absolute().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page, requests[1:]


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_shows_names_as_text_and_fits_its_screen(browser, nasty, width):
    page, requests = show(browser, html.render(nasty), viewport={"width": width, "height": 800})
    assert not requests
    assert page.locator("img, script, a").count() == 0
    assert page.locator(".case .name").first.text_content() == SHOWN
    assert "newly-failing" in page.locator(".case").first.inner_text()
    assert page.locator(".verdict b").bounding_box()["y"] < 400
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    "example", sorted(path.parent for path in ROOT.glob("reports/*/run.json")), ids=lambda path: path.name
)
def test_real_reports_fit_a_phone_follow_the_dark_and_print_on_white(browser, example):
    folder = RunFolder.open(example)
    page, requests = show(
        browser,
        html.render(analyse(folder.run, folder.samples)),
        viewport={"width": 375, "height": 800},
        color_scheme="dark",
    )
    background = "getComputedStyle(document.body).backgroundColor"
    assert not requests
    assert page.evaluate(SCROLLS_SIDEWAYS) == []
    assert page.evaluate(background) == "rgb(18, 22, 27)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_the_terminal(nasty):
    folder = RunFolder.create("run", nasty.run)
    for sample in nasty.samples:
        folder.add(sample)
    said = versus("report", "run", expect=1, env={**os.environ, "NO_COLOR": "1"})
    assert SHOWN in said
    assert "\x1b" not in said


OVERLAPS = """() => {
    const boxes = [...document.querySelectorAll("svg text, figcaption span, .outcome, .line > b")]
        .map(each => [each.textContent, each.getBoundingClientRect(), each.closest("g")])
        .filter(([text, box, marker]) => text && box.width && !marker);
    return boxes.flatMap(([text, a], index) => boxes.slice(index + 1)
        .filter(([, b]) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3)
        .map(([other]) => [text, other]));
}"""


@pytest.mark.parametrize("name", ["levels-and-preview", "example-h200-inference"])
@pytest.mark.parametrize("width", [375, 1280])
def test_no_labels_overlap(browser, name, width):
    folder = RunFolder.open(FOLDERS[name])
    page, _ = show(browser, html.render(analyse(folder.run, folder.samples)), viewport={"width": width, "height": 800})
    assert page.evaluate(OVERLAPS) == []
    assert min(each.bounding_box()["width"] for each in page.locator("figure").all()) >= 320


def test_every_version_is_on_a_phones_screen(browser, nasty):
    page, _ = show(browser, html.render(nasty), viewport={"width": 375, "height": 800})
    boxes = [each.bounding_box() for each in page.locator(".grid th[scope=col], .grid td b").all()]
    assert len(boxes) > 4
    assert all(0 <= box["x"] < box["x"] + box["width"] <= 375 for box in boxes)


def recorded_page(name):
    folder = RunFolder.open(ROOT / "reports" / name)
    return html.render(analyse(folder.run, folder.samples))


def test_the_first_screen_answers_a_meetings_questions(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_content(recorded_page("h200-flan-t5-overflow"))
    headings, answers = (page.locator(f".answers > {tag}").all_inner_texts() for tag in ("dt", "dd"))
    said = dict(zip(headings, answers, strict=True))
    assert "or take flan.fp16.onnx with the fix that versus export writes" in page.locator(".verdict").inner_text()
    assert "last_hidden_state of flan differs from the baseline by 96%" in said["What is wrong?"]
    assert "wrong in 2 of 2 builds" in said["How sure is it?"]
    assert "51 layers in fp32" in said["What fixes it?"] and "37% faster" in said["What fixes it?"]
    assert said["Must our code change?"].startswith("No:")
    assert "leaves out build time and latency" in said["What was not tested?"]
    last = page.locator(".answers > dd").last.bounding_box()
    assert last["y"] + last["height"] < 720

    assert "layer_norm/Pow" not in page.locator(".answers").inner_text()
    page.locator("dt:text('Why?') + dd summary").click()
    assert "layer_norm/Pow" in page.locator(".answers").inner_text()
    page.locator(".answers .paste summary").click()
    assert "convert = true" in page.locator(".answers").inner_text()
    page.emulate_media(media="print")
    assert page.locator(".worse .paste pre").first.is_visible()
    assert all(folded.is_visible() for folded in page.locator(".answer > p").all())


def test_an_interface_that_was_not_recorded_is_not_called_unchanged(browser):
    page, _ = show(browser, recorded_page("h100-tensorrt-8.5-to-8.6"))
    assert page.locator("dt:text('Must our code change?') + dd").inner_text().startswith("That is not known")


def test_on_a_phone_each_outcome_stands_beside_its_ratio(browser):
    page = browser.new_page(viewport={"width": 375, "height": 800})
    page.set_content(recorded_page("h100-shipped-review"))
    lines = page.locator("summary .line:has(> b)").all()
    assert len(lines) > 5
    for line in lines:
        assert line.locator(".outcome").bounding_box()["x"] > line.locator("> b").bounding_box()["x"]


def test_the_figures_under_load_have_charts(browser):
    page, _ = show(browser, recorded_page("h100-whisper-8.5-to-8.6"))
    captions = " ".join(page.locator("figcaption").all_inner_texts())
    assert "Throughput (4 streams)" in captions and "P99 latency (4 streams)" in captions
