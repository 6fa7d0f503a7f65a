"""The first view on a laptop's screen, gradient sizes, the flow view and the details."""

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.torch_api import internals
from tests.browser.looking import chosen, figures, go_to, is_in_sight, is_on_screen, node


@pytest.fixture(autouse=True)
def laptop(page):
    page.set_viewport_size({"width": 1280, "height": 620})  # what JupyterLab leaves of 720


def stack(activation, layers):
    return nn.Sequential(*(m for _ in range(layers) for m in (nn.Linear(8, 8), activation())))


def widths(parts):
    return [part.bounding_box()["width"] for part in parts.all()]


def test_a_healthy_model_opens_whole_and_a_group_is_described_by_its_output(open_report):
    model, batch = stack(nn.ReLU, 3), torch.randn(32, 8)
    with gx.capture() as run:
        for _ in range(10):  # long enough for the history to open by itself
            model.zero_grad()
            hidden = model(batch)
            hidden.retain_grad()
            hidden.square().mean().backward()
    page = open_report(run)
    assert all(is_in_sight(page, card) for card in page.locator(".gx-node").all())
    assert node(page, "model.0").locator(".gx-name").bounding_box()["height"] >= 11
    shown = node(page, "model.5").locator(".gx-size text").text_content()
    assert float(shown.removeprefix("∇")) == pytest.approx(hidden.grad.norm().item(), rel=0.05)

    node(page, "model.0").click()
    expect(chosen(page)).to_have_text("model.0")
    expect(page.locator(".gx-facts")).to_have_text(
        "Linear · 4 nodes · 72 weights" + " · holds 1.02 kB" * internals.SHOWS_SAVED
    )
    mean = figures(page, "mean").first.inner_text()
    assert float(mean) == pytest.approx(model[0](batch).mean().item(), rel=1e-3)
    expect(page.locator(".gx-details")).to_contain_text("alpha=1")
    seen = hasattr(torch._C._autograd.SavedTensor, "data")
    saved = page.locator(".gx-saved-sizes tr", has_text="mat1")
    expect(saved).to_contain_text("(32, 8) float321.02 kB" if seen else "size not seen")

    for name, drawer in (("History", ".gx-history"), ("Parameters", ".gx-parameters")):
        page.get_by_role("button", name=name).click()
        assert is_on_screen(page, page.locator(drawer))

    expect(page.locator(".gx-checks")).to_be_hidden()
    page.get_by_role("button", name="Checks").click()
    assert is_on_screen(page, page.locator(".gx-checks"))


def test_vanishing_is_plain_in_the_picture_and_in_the_flow_view(open_report):
    model = stack(nn.Sigmoid, 14)
    with gx.capture() as run:
        model(torch.randn(32, 8)).square().mean().backward()
    page = open_report(run)
    assert all(is_in_sight(page, card) for card in page.locator(".gx-on-path.gx-group").all())
    gauges = widths(page.locator(".gx-group .gx-gauge"))
    bars = widths(page.locator(".gx-flow-cell[data-health] .gx-bar"))
    assert len(gauges) > 3 and gauges == sorted(gauges) and gauges[-1] > 3 * gauges[0]
    assert len(bars) == 14 and bars == sorted(bars) and bars[-1] > 3 * bars[0]

    # From the flow view to the graph, and back.
    page.locator('.gx-flow-row[data-name="model.12"]').click()
    expect(chosen(page)).to_have_text("model.12")
    expect(node(page, "model.12")).to_contain_class("gx-selected")
    assert is_in_sight(page, node(page, "model.12"))
    page.keyboard.press("ArrowDown")
    expect(chosen(page)).to_have_text("model.14")
    go_to(page, "model.22.bias")
    expect(page.locator(".gx-flow-row.gx-selected")).to_have_attribute("data-name", "model.22")


def test_a_culprit_opens_with_its_path_in_sight_and_shows_that_it_is_selected(open_report):
    log_scale = torch.zeros(4, requires_grad=True)
    with gx.capture() as run:
        scale = log_scale.exp()
        lower = torch.arange(4.0) / scale
        hazard = lower**0.5
        hazard.neg().tanh().exp().sum().backward()
    page = open_report(run)
    path = page.locator(".gx-node.gx-on-path").all()
    assert len(path) == 4 and all(is_in_sight(page, card) for card in path)
    assert is_on_screen(page, page.locator(".gx-footer-bar"))
    halo = page.locator(".gx-culprit .gx-halo")
    expect(halo).not_to_have_css("stroke", "none")
    node(page, "lower").click()
    expect(halo).to_have_css("stroke", "none")
