"""The explorer outside a live JupyterLab."""

import re
import shutil

import nbclient
import nbconvert
import pytest
import torch
from marionette_driver import By
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

import gradexplorer as gx
from tests.browser.looking import chosen, fill_of, is_in_sight, node
from tests.browser.notebooks import HEALTHY, SEVERED, notebook_of


@pytest.fixture
def steep():
    weight = torch.tensor([0.0, 1.0, 4.0], requires_grad=True)
    bias = torch.tensor([1.0, 2.0, 6.0], requires_grad=True)
    with gx.capture() as run:
        (weight.sqrt() + bias * bias).sum().backward()
    return run


def test_notebook_7_does_not_box_the_explorer_of_a_block_that_raised(lab):
    page = lab(SEVERED, app="notebook")
    expect(page.locator(".gx-place").first).to_have_text("Cell 1, line 7")
    expect(page.locator(".jp-OutputArea")).to_contain_text("does not require grad")
    expect(page.locator(".jp-mod-outputsScrolled")).to_have_count(1)
    assert page.locator(".jp-OutputArea").evaluate("e => e.scrollHeight - e.clientHeight") <= 1
    assert is_in_sight(page, page.locator(".gx-culprit"))
    node(page, "weight").click()
    expect(chosen(page)).to_have_text("weight")


def test_a_saved_widget_without_a_kernel_leaves_the_still_copy(open_notebook, page, tmp_path):
    executed = nbclient.execute(notebook_of(HEALTHY, "deep"), store_widget_state=True, timeout=180)
    open_notebook(executed)
    # `deep.widget()` shows what it can, in the place of its copy.
    expect(page.locator(".gx-root")).to_have_count(1)
    node(page, "model.15 … 17").click()
    expect(page.locator(".gx-root")).to_contain_text("The kernel is gone")
    copies = page.get_by_alt_text("The autograd graph")
    expect(copies.first).to_be_hidden()
    expect(copies.last).to_be_visible()
    expect(page.locator(".gx-root")).to_have_count(1)

    exported = tmp_path / "notebook.html"
    exported.write_text(nbconvert.HTMLExporter().from_notebook_node(executed)[0], encoding="utf-8")
    page.goto(exported.as_uri())
    expect(copies.last).to_be_visible()


@pytest.mark.parametrize(
    ("kind", "is_dark"),
    [("light", False), ("dark", True), ("high-contrast", True), ("high-contrast-light", False)],
)
def test_the_themes_of_vs_code(open_report, steep, kind, is_dark):
    """VS Code marks the body of the page that holds the outputs."""
    page = open_report(steep)
    page.evaluate(
        "kind => { document.body.className = document.body.dataset.vscodeThemeKind = kind }",
        f"vscode-{kind}",
    )
    assert (max(fill_of(node(page, "bias"))) < 80) == is_dark


@pytest.fixture
def firefox(playwright, tmp_path):
    """Driven by Mozilla's own client, since Playwright needs a build that it has patched."""
    binary = shutil.which("firefox-esr") or playwright.firefox.executable_path
    firefox = Marionette(
        app="fxdesktop", bin=binary, port=0, headless=True, gecko_log=str(tmp_path / "firefox.log")
    )
    try:
        firefox.start_session()
        firefox.timeout.implicit = 30
        yield firefox
    finally:
        firefox.cleanup()


def test_the_report_in_firefox(firefox, steep, tmp_path):
    def card(name):
        return firefox.find_element(By.XPATH, f"//*[@class='gx-name' and .='{name}']/..")

    firefox.navigate(steep.save(tmp_path / "report.html").as_uri())
    assert card("weight").get_attribute("data-health") == "inf"
    fill = card("weight").find_element(By.CLASS_NAME, "gx-card").value_of_css_property("fill")
    red, green, blue = map(int, re.findall(r"\d+", fill))
    assert blue > red > green  # purple
    firefox.actions.sequence("pointer", "mouse").click(card("bias")).perform()
    firefox.find_element(By.XPATH, "//*[@class='gx-details-name' and .='bias']")
    means = firefox.find_elements(By.CSS_SELECTOR, '.gx-details [data-figure="mean"] td')
    assert [mean.text for mean in means] == ["3", "6"]


MOUNT = """async ([esm, css, state]) => {
    document.head.appendChild(document.createElement("style")).textContent = css;
    const { default: widget } = await import(URL.createObjectURL(new Blob([esm], { type: "text/javascript" })));
    const model = { get: (name) => state[name], on() {}, widget_manager: { get_model: () => ({}) } };
    await widget.render({ model, el: document.body });
    return document.querySelector(".gx-main").offsetHeight;
}"""  # noqa: E501


def test_a_frame_that_grows_with_its_content_gets_a_picture_of_full_height(page, steep):
    """As Colab's does, from no height at all."""
    widget = steep.widget()
    state = {"_page": widget._page, "_token": "token", "selected": widget.selected}
    page.set_content('<!doctype html><iframe srcdoc="<!doctype html>" width="1200" height="30">')
    plain, framed = (f.evaluate(MOUNT, [widget._esm, widget._css, state]) for f in page.frames)
    assert framed >= 0.85 * plain
