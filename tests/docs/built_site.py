"""The built site, from file:// in Chromium. `scripts/site --check` builds it and runs this file,
which the suite does not collect. A network request or an error on any page fails its test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from docs._site import SITE, exhibits

EXHIBITS = {exhibit.name: exhibit for exhibit in exhibits.by_page().values()}
TEXT_PAGES = sorted(
    path for path in SITE.rglob("*.html") if not path.is_relative_to(SITE / exhibits.FOLDER)
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(
        viewport={"width": 1280, "height": 900}, offline=True, reduced_motion="reduce"
    )
    page = context.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda told: errors.append(told.text) if told.type == "error" else None)
    yield page
    context.close()
    local = (SITE.as_uri(), "data:", "blob:")
    assert [url for url in requests if not url.startswith(local)] == []
    assert errors == []


def test_every_page_of_text_loads_with_its_pictures(page):
    assert len(TEXT_PAGES) > len(EXHIBITS)
    for path in TEXT_PAGES:
        page.goto(path.as_uri())
        expect(page.locator(".sidebar-tree")).to_be_visible()
        broken = page.evaluate(
            """() => Promise.all([...document.images].map((image) => {
                image.loading = "eager";
                return image.decode().then(() => [], () => [image.src]);
            })).then((all) => all.flat())"""
        )
        assert broken == [], path


def test_search_finds_a_page(page):
    page.goto((SITE / "index.html").as_uri())
    page.get_by_placeholder("Search").fill("torchrun")
    page.keyboard.press("Enter")
    expect(page.locator("#search-results")).to_contain_text("Distributed training")


def test_the_gallery_leads_to_each_run_and_back(page):
    page.goto((SITE / "docs/gallery.html").as_uri())
    expect(page.locator(".card")).to_have_count(len(EXHIBITS))
    page.locator(".card", has_text="graph-cut").click()
    expect(page.frame_locator("iframe").locator(".gx-root")).to_be_visible()
    page.get_by_role("link", name="Code and explanation").click()
    expect(page.locator("article h1")).to_contain_text("graph-cut")


@pytest.mark.parametrize("name", EXHIBITS)
def test_a_run_is_drawn_and_answers_a_click(page, name):
    page.goto((SITE / f"{EXHIBITS[name].frame}.html").as_uri())
    explorer = page.frame_locator("iframe").locator(".gx-root")
    if EXHIBITS[name] in exhibits.kinds():
        expect(explorer.locator(".gx-banner")).to_contain_text(name)
    explorer.get_by_role("button", name="Fit the whole graph").click()
    # A click on a group would open it, and one on the selected node would prove nothing.
    card = explorer.locator(".gx-stage .gx-node:not(.gx-selected, .gx-group)").last
    label = card.locator(".gx-name").first.text_content()
    card.click()
    expect(explorer.locator(".gx-stage .gx-selected .gx-name").first).to_have_text(label)
    expect(explorer.locator(".gx-details-name")).to_be_visible()
