"""The explorer in a real JupyterLab. Starting a kernel is slow, so each test is a whole visit."""

import pytest
from playwright.sync_api import expect

from tests.browser.looking import assert_keys_stay_in, chosen, figures, fill_of, is_in_sight, node
from tests.browser.notebooks import ADAPTERS, HEALTHY, SEVERED, STEEP, TRAINING


def in_kernel(page, code):
    """Runs the code, and gives what it printed."""
    return page.evaluate(
        """async (code) => {
            const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
            const future = kernel.requestExecute({ code });
            let printed = "";
            future.onIOPub = ({ content }) => { printed += content.text ?? content.evalue ?? ""; };
            await future.done;
            return printed.trim();
        }""",
        code,
    )


def command(page, name, **arguments):
    page.evaluate(
        "async ([name, arguments_]) => { await jupyterapp.commands.execute(name, arguments_); }",
        [name, arguments],
    )


def test_two_explorers_at_work(lab):
    page = lab(HEALTHY, STEEP)
    expect(page.locator(".gx-root")).to_have_count(2)
    deep, steep = page.locator(".gx-root").all()
    expect(page.locator(".gx-fallback:visible")).to_have_count(0)

    expect(steep.locator(".gx-place").first).to_have_text("Cell 2, line 4")
    expect(node(steep, "weight")).to_have_attribute("data-health", "inf")
    red, green, blue = fill_of(node(steep, "weight"))
    assert blue > red > green  # purple
    red, green, blue = fill_of(node(steep, "bias"))
    assert green > max(red, blue)

    selected_above = chosen(deep).inner_text()
    node(steep, "bias").click()
    expect(figures(steep, "mean")).to_have_text(["3", "6"])
    expect(figures(steep, "max")).to_have_text(["6", "12"])
    expect(chosen(deep)).to_have_text(selected_above)

    # The kernel lays out a group that opens, and again when it closes.
    expect(node(deep, "model.17.1")).to_have_count(0)
    node(deep, "model.15 … 17").click()
    node(deep, "model.17").click()
    expect(node(deep, "model.17.1")).to_be_visible()
    deep.locator(".gx-frame-title", has_text="model.17").click()
    expect(node(deep, "model.17.1")).to_have_count(0)

    # `selected` goes both ways.
    in_kernel(page, "ids = deep.nodes.set_index('name')['id']")
    in_kernel(page, "explorer.selected = ids['model.3.0.bias']")
    expect(chosen(deep)).to_have_text("model.3.0.bias")
    expect(node(deep, "model.3.0.bias")).to_be_visible()
    assert is_in_sight(deep, node(deep, "model.3.0.bias"))
    node(deep, "model.3.0.weight").click()
    expect(chosen(deep)).to_have_text("model.3.0.weight")
    assert in_kernel(page, "print(explorer.selected == ids['model.3.0.weight'])") == "True"

    # The wheel scrolls the notebook, and zooms only with Ctrl.
    picture = steep.locator(".gx-canvas > svg")
    steep.locator(".gx-stage").hover()
    placed, top = picture.get_attribute("style"), steep.bounding_box()["y"]
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(picture).not_to_have_attribute("style", placed)
    placed = picture.get_attribute("style")
    page.mouse.wheel(0, -200)
    page.wait_for_function(
        "([root, top]) => root.getBoundingClientRect().y > top + 100",
        arg=[steep.element_handle(), top],
    )
    assert picture.get_attribute("style") == placed

    assert min(fill_of(node(steep, "bias"))) > 200
    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    assert max(fill_of(node(steep, "bias"))) < 80
    command(page, "apputils:change-theme", theme="JupyterLab Light")  # the server remembers it
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "true")

    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    deep.locator(".gx-stage").press("0")
    node(deep, "model.6 … 8").click()
    expect(deep.get_by_role("status")).to_contain_text("Run the cell again")


def test_a_failing_backward_shows_the_explorer_and_outlives_its_kernel(lab):
    page = lab(SEVERED)
    expect(page.locator(".gx-place").first).to_have_text("Cell 1, line 7")
    expect(page.locator(".gx-cut")).to_have_text(".detach()")
    expect(node(page, "hidden")).to_have_attribute("data-health", "none")
    expect(page.locator(".jp-OutputArea")).to_contain_text("does not require grad")
    assert is_in_sight(page, page.locator(".gx-culprit"))

    page.evaluate(
        """async () => {
            const { context, sessionContext } = jupyterapp.shell.currentWidget;
            await sessionContext.shutdown();
            await context.save();
        }"""
    )
    page.reload()
    twin = page.locator(".jp-OutputArea-output", has=page.get_by_alt_text("The autograd graph"))
    expect(twin).to_be_visible()
    expect(twin).to_contain_text("error[graph-cut]")
    assert twin.locator("img").evaluate("image => image.decode().then(() => image.naturalHeight)")
    expect(page.locator(".gx-root")).to_have_count(0)
    lost = page.get_by_text("model not found")
    expect(lost).to_have_count(1)
    expect(lost).to_be_hidden()


def test_a_doubt_shows_its_line_and_its_fix_under_the_verdict(lab):
    page = lab(TRAINING.replace("optimizer.step()", "_ < 10 and optimizer.step()"))
    banner = page.locator(".gx-banner")
    expect(banner).to_contain_text("Check this: From step 10 on")
    expect(banner.locator(".gx-places")).to_contain_text("optimizer.step()")
    expect(banner.locator(".gx-help")).to_be_visible()


def test_the_checks_unfold_in_columns_under_the_styles_of_the_notebook(lab):
    page = lab(TRAINING)
    checks, toggle = page.locator(".gx-checks"), page.get_by_role("button", name="Checks")
    expect(toggle).to_be_visible()
    expect(checks).to_be_hidden()
    toggle.click()
    expect(checks).to_contain_text("probe=True")
    label, value = (checks.locator(part).first.bounding_box() for part in ("dt", "dd"))
    assert label["y"] == value["y"] and label["x"] + label["width"] <= value["x"]

    toggle.click()
    expect(checks).to_be_hidden()


@pytest.mark.parametrize("app", ["lab", "notebook"])
def test_keys_belong_to_the_explorer(lab, app):
    page = lab("import torch\nimport gradexplorer as gx", STEEP, app=app)
    editor = page.locator(".jp-CodeCell .cm-content").nth(1)
    assert_keys_stay_in(page.locator(".gx-root"), page, editor)
    expect(page.locator(".jp-CodeCell")).to_have_count(2)
    expect(page.locator(".jp-Dialog")).to_have_count(0)

    # After a look at the picture, Shift+Enter still runs the cell.
    node(page, "weight").click()
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".gx-place").first).to_have_text("Cell 3, line 4")


def test_a_copy_of_the_notebook_shows_its_outputs_beside_the_original(lab):
    page = lab(SEVERED)
    expect(page.locator(".gx-root")).to_be_visible()
    page.evaluate(
        """async () => {
            const { context } = jupyterapp.shell.currentWidget;
            await context.save();
            const { path } = await jupyterapp.serviceManager.contents.copy(context.path, "");
            const options = { mode: "split-right" };
            await jupyterapp.commands.execute("docmanager:open", { path, options });
        }"""
    )
    expect(page.locator(".jp-NotebookPanel")).to_have_count(2)
    original, copy = (
        page.locator(".jp-NotebookPanel").filter(**{has: page.locator(".gx-root")})
        for has in ("has", "has_not")
    )
    expect(copy.get_by_alt_text("The autograd graph")).to_be_visible()
    expect(original.get_by_alt_text("The autograd graph")).to_be_hidden()


def test_with_its_history_open_it_fits_the_window(lab):
    page = lab(ADAPTERS)
    expect(page.locator(".gx-history")).to_be_visible()
    assert page.locator(".gx-root").bounding_box()["height"] <= page.viewport_size["height"]
