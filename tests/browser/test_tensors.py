"""The opened tensor, reach, memory and spikes, by pointer and by keyboard."""

import re
import runpy

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.torch_api import internals
from tests.browser.looking import chosen, fill_of, go_to, node
from tests.browser.test_lab import in_kernel

HEADS = """\
import torch
from torch import nn
import gradexplorer as gx

def record(shift=0.0):
    torch.manual_seed(0)
    conv, images = nn.Conv2d(3, 4, 3, padding=1), torch.rand(16, 3, 16, 16)
    images[2, :, 4:8] += shift
    with gx.capture() as run:
        heads = conv(images)
        kept = heads * torch.tensor([1.0, 0, 0, 0]).view(4, 1, 1)
        wide = torch.ones(4, 50, 5000) * kept.mean()
        wide[2, 30, 4321] = torch.nan
        wide[:2].sum().backward()
    return run

mine = record()
mine"""

TERMS = """\
import torch
from torch import nn
import gradexplorer as gx

torch.manual_seed(0)
encoder, decoder, critic = nn.Linear(8, 64), nn.Linear(64, 8), nn.Linear(64, 1)
x = torch.randn(512, 8)
with gx.capture() as run:
    code = encoder(x).tanh()
    rebuilt = (decoder(code) - x).square().mean()
    judged = critic(code.detach()).square().mean()
    loss = rebuilt + judged
    loss.backward()
run"""


def test_a_tensor_is_opened_sliced_zoomed_and_compared(lab):
    page = lab(HEADS, "gx.compare(mine, record(1.0))")
    expect(page.locator(".gx-root")).to_have_count(2)
    explorer, comparison = page.locator(".gx-root").all()
    readout = explorer.locator(".gx-pointed")
    go_to(explorer, "heads")
    words = "The gradient is zero at indices 1 to 3 of dimension 1."
    expect(explorer.locator(".gx-words")).to_have_text(words)
    expect(explorer.locator(".gx-viewer")).to_have_count(0)

    # By keyboard alone.
    toggle = explorer.get_by_role("button", name="Tensor", exact=True)
    toggle.press("Enter")
    expect(readout).to_have_text(re.compile(r"^\[0, 0, \d+, \d+\] = "))
    expect(toggle).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    tab = explorer.get_by_role("button", name="gradient", exact=True)
    expect(tab).to_have_attribute("aria-pressed", "true")
    expect(tab).to_be_focused()
    explorer.get_by_label("Index along dimension 1").focus()
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    expect(readout).to_have_text("[0, 2, 0, 0] = 0")
    explorer.locator(".gx-map").press("ArrowDown")
    expect(readout).to_have_text("[0, 2, 1, 0] = 0")
    explorer.get_by_label("How dimension 1 is shown").select_option(index=0)
    expect(explorer.get_by_label("Index along dimension 2")).to_be_visible()

    # The number under the pointer is the tensor's own, and the code fetches it.
    explorer.get_by_role("button", name="value", exact=True).click()
    expect(explorer.locator(".gx-copy")).to_have_attribute("title", "mine.value('heads', step=0)")
    explorer.locator(".gx-map").hover(position={"x": 40, "y": 40})
    index, number = readout.inner_text().split(" = ")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    explorer.get_by_role("button", name="Copy code").click()
    code = page.evaluate("navigator.clipboard.readText()")
    assert abs(float(in_kernel(page, f"print({code}{index}.item())")) - float(number)) < 1e-5

    # One NaN among a million shows, and zooming finds it.
    explorer.get_by_label("Search nodes").fill("CopySlices")
    explorer.get_by_role("option").first.click()
    expect(readout).to_have_text("[2, 30, 4320:4352] at worst NaN")
    expect(explorer.locator(".gx-map-ring")).to_have_count(1)
    explorer.locator(".gx-map").press("Enter")
    expect(readout).to_have_text(re.compile(r"\[2, 30, 43\d\d:432\d\] at worst NaN"))
    page.keyboard.press("+")
    expect(readout).to_have_text("[2, 30, 4321] = NaN")

    go_to(explorer, "images")
    expect(explorer.locator(".gx-image")).to_have_count(12)
    explorer.get_by_role("button", name="Later images").press("Enter")
    explorer.get_by_role("button", name="Open image 14").press("Enter")
    expect(readout).to_contain_text("[14, 0, ")

    go_to(comparison, "heads")
    comparison.get_by_role("button", name="Tensor", exact=True).click()
    expect(comparison.locator(".gx-viewer")).to_contain_text("only at index 2 of dimension 0")
    expect(comparison.locator(".gx-pointed")).to_contain_text("[2, ")


def ask_of(explorer, page):
    expect(explorer.locator(".gx-drawer:visible, .gx-held, .gx-lighting")).to_have_count(0)
    explorer.get_by_role("button", name="Reach").press("Enter")
    row = explorer.locator(".gx-reach tbody tr", has_text="encoder")
    expect(row.locator("td").last).to_contain_text("cut by .detach()")
    explorer.locator(".gx-reach").get_by_role("button", name="judged").press("Enter")
    expect(chosen(explorer)).to_have_text("judged")
    lit = re.compile("gx-reached")
    expect(node(explorer, "critic")).to_have_class(lit)
    expect(node(explorer, "encoder")).not_to_have_class(lit)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(node(explorer, "encoder")).to_have_class(lit)
    expect(node(explorer, "critic")).to_have_css("opacity", "0.2")

    explorer.get_by_role("button", name="Memory").press("Enter")
    expect(explorer.locator(".gx-lighting")).to_have_count(0)
    first = explorer.locator(".gx-memory tr").first
    expect(first).to_contain_text("147 kB")
    expect(first).to_contain_text("code = encoder(x).tanh()")
    expect(node(explorer, "encoder").locator(".gx-held")).to_have_text("16.4 kB")
    expect(explorer.locator(".gx-flow-head")).to_contain_text("memory")
    first.get_by_role("button").press("Enter")
    expect(chosen(explorer)).to_have_text("code")
    assert fill_of(node(explorer, "code")) != fill_of(node(explorer, "loss"))


needs_sizes = pytest.mark.skipif(not internals.SHOWS_SAVED, reason="this torch shows no sizes")


@needs_sizes
def test_reach_and_memory(lab):
    page = lab(TERMS)
    ask_of(page.locator(".gx-root"), page)


@needs_sizes
def test_they_work_in_a_saved_report_too(open_report, tmp_path):
    script = tmp_path / "terms.py"
    script.write_text(TERMS)
    page = open_report(runpy.run_path(str(script))["run"])
    ask_of(page.locator(".gx-root"), page)
    page.get_by_role("button", name="Tensor", exact=True).click()
    expect(page.locator(".gx-viewer")).to_contain_text("A saved report holds no tensors")
    expect(page.locator(".gx-axis-track")).to_have_count(2)


def test_a_spike_is_opened_from_the_history(open_report):
    model = nn.Linear(8, 1)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    with gx.capture() as run:
        for step in range(600):
            x = torch.randn(16, 8)
            y = x.sum(1, keepdim=True)
            y[3] += torch.tensor(4000.0 * (step == 301))
            optimizer.zero_grad()
            (model(x) - y).square().mean().backward()
            optimizer.step()
    page = open_report(run)
    current, flag = page.locator(".gx-history-key .gx-selected"), page.locator(".gx-spike")
    plot, width = page.locator(".gx-plot"), page.locator(".gx-plot").bounding_box()["width"]
    beside = {"x": width * 302 / 600, "y": 60}
    for act in (flag.click, lambda: flag.press("Enter"), lambda: plot.click(position=beside)):
        page.get_by_role("button", name="Open step 0").click()
        expect(current).to_have_text("0")
        act()
        expect(current).to_have_text("301")
