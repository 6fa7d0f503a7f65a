"""The history keeps each trouble through merging, and leads to the step that had it."""

import math
from itertools import pairwise

import torch
from playwright.sync_api import expect
from torch import nn

import gradexplorer as gx
from tests.browser.looking import is_on_screen
from tests.browser.notebooks import ADAPTERS

RED, AMBER = [214, 47, 71], [233, 169, 58]


def cells(page, colour):
    """The columns of this colour, in each row of the heat map."""
    return page.locator(".gx-heat-map").evaluate(
        """(canvas, colour) => Array.from({ length: canvas.height }, (_, y) => {
            const { data } = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
            const columns = Array.from({ length: canvas.width }, (_, x) => x);
            return columns.filter((x) => colour.every((part, i) => data[4 * x + i] === part));
        })""",
        colour,
    )


def test_the_first_red_column_opens_the_step_that_went_nan(open_report):
    weight, batches = torch.ones(2, requires_grad=True), torch.ones(500, 2)
    batches[299] = math.nan
    with gx.capture() as run:
        for batch in batches:
            weight.grad = None
            (weight * batch).sum().backward()
    page = open_report(run)
    step, heat_map = page.get_by_label("Step", exact=True), page.locator(".gx-heat-map")
    step.select_option("s0")
    column, columns = cells(page, RED)[0][0], int(heat_map.get_attribute("width"))
    assert columns < 500
    heat_map.click(
        position={"x": (column + 0.5) / columns * heat_map.bounding_box()["width"], "y": 3}
    )
    expect(step).to_have_value("s299")

    page.set_viewport_size({"width": 390, "height": 2000})
    expect(page.locator(".gx-kind")).to_contain_text("step 299")
    heat_map.hover()
    for part in page.locator(".gx-kind, .gx-history :is(span, b, button)").all():
        assert is_on_screen(page, part)
    assert page.locator(".gx-history-readout").evaluate(
        "line => line.scrollWidth <= line.clientWidth"
    )


def test_each_of_a_gans_losses_has_a_curve_and_only_a_real_gap_is_amber(open_report):
    maker, critic, spare = (nn.Parameter(torch.ones(2)) for _ in range(3))
    nets = nn.ParameterDict({"maker": maker, "critic": critic, "spare": spare})
    with gx.capture(nets) as run:
        for turn in range(6):
            nets.zero_grad()
            d_loss = (critic * maker.detach()).sum()
            d_loss.backward()
            nets.zero_grad()
            g_loss = -(critic * (maker.detach() if turn == 4 else maker)).sum()
            g_loss.backward()
    page = open_report(run)
    expect(page.locator(".gx-loss-axis b")).to_have_text(["d_loss", "g_loss"])
    names = page.locator(".gx-row-labels span").all_inner_texts()
    assert dict(zip(names, cells(page, AMBER), strict=True)) == {
        "critic": [],
        "maker": [4],
        "spare": list(range(6)),
    }


def test_labels_keep_the_layers_number_and_never_overprint(open_report):
    namespace = {}
    exec(ADAPTERS, namespace)
    page = open_report(namespace["run"])
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 2000})
        blocks = page.locator(".gx-row-labels .gx-label > :first-child")
        assert blocks.all_inner_texts() == [f"layer.{index}" for index in range(0, 20, 3)]
        assert all(is_on_screen(page, block) for block in blocks.all())
        texts = ".gx-loss-axis > *, .gx-row-labels .gx-label, .gx-history-readout, .gx-history-key"
        boxes = [text.bounding_box() for text in page.locator(texts).all()]
        assert all(a["y"] + a["height"] <= b["y"] + 1 for a, b in pairwise(boxes))

    page.get_by_label("Figure to plot").select_option("learning rate")
    expect(page.locator(".gx-loss-axis").last).to_contain_text("0.01")
