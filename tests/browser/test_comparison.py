"""Two runs in one explorer."""

import pytest
import torch
from playwright.sync_api import expect

import gradexplorer as gx
from tests.browser.looking import chosen, node
from tests.comparison.training import train


def before():
    weight = torch.tensor([1.0, 2.0], requires_grad=True)
    with gx.capture() as run:
        hidden = weight * 2
        squared = hidden.square()
        kept = squared.detach()
        loss = (kept + weight).sum()
        loss.backward()
    return run


def after():
    weight = torch.tensor([1.0, 2.0], requires_grad=True)
    with gx.capture() as run:
        hidden = weight * 3
        squared = hidden.square()
        loss = (squared + weight).sum()
        loss.backward()
    return run


def test_a_click_on_a_changed_node_shows_both_runs(open_report):
    page = open_report(gx.compare(before(), after()))
    expect(page.locator(".gx-headline")).to_contain_text("is given 3 where it was given 2")
    expect(chosen(page)).to_have_text("hidden")
    sources = page.locator(".gx-run .gx-source-text")
    expect(sources).to_have_text(["hidden = weight * 2", "hidden = weight * 3"])
    expect(node(page, "kept")).to_have_attribute("data-change", "removed")

    expect(node(page, "squared")).to_have_attribute("data-change", "changed")
    node(page, "squared").click()
    expect(sources).to_have_text(["squared = hidden.square()"] * 2)
    value = page.locator('.gx-figures[data-of="value"]')
    expect(value.locator('[data-figure="max"] td')).to_have_text(["16", "36"])
    expect(value).to_contain_text("× 2.25")

    node(page, "kept").click()
    expect(page.locator('[data-run="before"]')).to_contain_text("squared.detach()")
    expect(page.locator('[data-run="after"]')).to_contain_text("Nothing in this run")


def test_another_learning_rate_shows_in_the_details_and_in_the_table(open_report):
    faster = train(optimizer=lambda parameters: torch.optim.SGD(parameters, lr=0.2))
    page = open_report(gx.compare(train(), faster))
    update = page.locator('.gx-figures[data-of="update"]')
    expect(update).to_contain_text("× 2")
    expect(update.locator("tbody tr").last.locator("td")).to_have_text(["0.1", "0.2"])

    page.get_by_role("button", name="Parameters").click()
    expect(page.locator(".gx-parameters thead")).to_contain_text("Update, before → after")
    cells = page.locator(".gx-parameters tbody tr").first.locator("td")
    expect(cells.nth(2)).to_have_text("changed")
    old, new = map(float, cells.nth(4).inner_text().split("→"))
    assert new == pytest.approx(2 * old, rel=1e-3)


def test_a_layer_that_was_edited_in_an_earlier_cell(lab):
    make = "torch.manual_seed(0)\nmodel = nn.Sequential(nn.Linear(4, 4), nn.Dropout({}))"
    step = "with gx.capture() as {}:\n    model(torch.ones(9, 4)).sum().backward()"
    page = lab(
        "import torch\nfrom torch import nn\nimport gradexplorer as gx",
        *(make.format(0.1), step.format("before"), make.format(0.3), step.format("after")),
        "gx.compare(before, after)",
    )
    expect(page.locator(".gx-excerpt")).to_contain_text(["Dropout(0.3)", "Dropout(0.1)", "model("])
