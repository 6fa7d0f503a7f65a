"""The explorer as one HTML file, opened from disk."""

import math
import runpy

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import gradexplorer as gx
from gradexplorer.views.draw import layout
from gradexplorer.views.page import archive
from tests.browser.looking import chosen, figures, fill_of, go_to, is_in_sight, node

MARKUP = '<img src=x onerror="document[\'title\']=1">"\\{</script>'


def record_deep():
    model = nn.Sequential(*(nn.Sequential(nn.Linear(2, 2), nn.ReLU()) for _ in range(20)))
    for parameter in model.parameters():
        nn.init.constant_(parameter, 0.5)  # so that the gradient neither shrinks nor grows
    with gx.capture() as run:
        model(torch.ones(2)).sum().backward()
    return run


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    torch.manual_seed(0)
    return record_deep().save(tmp_path_factory.mktemp("deep") / "report.html")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    steep, flat, fine = (torch.zeros(3, requires_grad=True) for _ in range(3))
    with gx.capture() as run:
        root = steep.sqrt()
        rounded = flat.round()
        scaled = fine * 5
        loss = (root + rounded + scaled).sum()
        loss.backward()
    return run.save(tmp_path_factory.mktemp("faulty") / "report.html")


def test_it_clicks_and_unfolds_with_no_network(page, open_report, deep):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_report(deep)
    node(page, "model.15 … 17").click()
    node(page, "model.17").click()
    node(page, "model.17.0").click()
    node(page, "model.17.0.bias").click()
    expect(chosen(page)).to_have_text("model.17.0.bias")
    expect(figures(page, "NaN")).to_have_text(["0", "0"])
    page.get_by_role("button", name="Fold model.17", exact=True).click()
    expect(node(page, "model.17.0")).to_have_count(0)
    assert requests == [deep.as_uri()]


def test_search_and_the_overview_reach_what_is_out_of_sight(open_report, deep):
    page = open_report(deep)
    page.set_viewport_size({"width": 800, "height": 500})
    go_to(page, "model.16.0.weight")
    expect(node(page, "model.16.0.weight")).to_contain_class("gx-selected")
    assert is_in_sight(page, node(page, "model.16.0.weight"))
    first = node(page, "model.0 … 2")
    assert not is_in_sight(page, first)
    page.get_by_role("button", name="Fit the whole graph").click()
    assert is_in_sight(page, first)
    go_to(page, "model.16.0.weight")
    page.locator(".gx-overview svg").click(position={"x": 25, "y": 2})
    assert is_in_sight(page, first)


def test_the_keyboard_moves_unfolds_and_folds(open_report, deep):
    page = open_report(deep)
    page.locator(".gx-stage").focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(node(page, "model.19")).to_contain_class("gx-selected")
    page.keyboard.press("Enter")
    expect(node(page, "model.19.0")).to_be_visible()
    page.keyboard.press("Backspace")
    expect(node(page, "model.19")).to_contain_class("gx-selected")
    page.keyboard.press("/")
    expect(page.get_by_label("Search nodes")).to_be_focused()


def test_dragging_pans_and_selects_nothing(open_report, faulty):
    page = open_report(faulty)
    label = node(page, "fine").locator(".gx-name")
    selected, before = chosen(page).inner_text(), label.bounding_box()
    page.mouse.move(before["x"], before["y"])
    page.mouse.down()
    page.mouse.move(before["x"] + 40, before["y"] + 30, steps=2)
    page.mouse.up()
    assert label.bounding_box()["x"] == pytest.approx(before["x"] + 40, abs=1)
    expect(chosen(page)).to_have_text(selected)


def test_a_finding_leads_to_its_node_and_lights_its_path(open_report):
    steep, flat, fine = (torch.zeros(3, requires_grad=True) for _ in range(3))
    with gx.capture() as run:
        rounded = flat.round()
        rounded.sum().backward()
        root = steep.sqrt()
        (root + fine).sum().backward()
    page = open_report(run)
    expect(chosen(page)).to_have_text("root")
    expect(page.locator(".gx-details mark")).to_have_text("steep.sqrt()")
    expect(node(page, "root")).to_contain_class("gx-culprit")
    expect(node(page, "steep")).to_contain_class("gx-on-path")
    expect(node(page, "fine")).not_to_contain_class("gx-on-path")
    page.get_by_role("button", name="Next finding").click()
    expect(chosen(page)).to_have_text("rounded")
    expect(page.locator(".gx-culprit")).to_have_count(1)
    page.locator(".gx-link", has_text="flat").click()
    expect(figures(page, "zeros")).to_have_text(["all 3", "all 3"])
    page.locator(".gx-headline").click()
    expect(chosen(page)).to_have_text("rounded")


def test_the_legend_filters_and_the_parameter_table_sorts(open_report, faulty):
    page = open_report(faulty)
    chip = page.locator('.gx-chip[data-health="zero"]')
    expect(chip).to_have_text("zero1")
    chip.click()
    expect(node(page, "flat")).to_have_css("opacity", "1")
    expect(node(page, "fine")).to_have_css("opacity", "0.2")

    page.get_by_role("button", name="Parameters").click()
    page.get_by_role("button", name="Grad norm").click()
    names = page.locator(".gx-parameters td:first-child")
    expect(names).to_have_text(["steep", "fine", "flat"])
    names.nth(1).click()
    expect(figures(page, "mean")).to_have_text(["0", "5"])


def test_it_follows_the_systems_theme(open_report, faulty):
    page = open_report(faulty)
    assert min(fill_of(node(page, "fine"))) > 200
    page.emulate_media(color_scheme="dark")
    assert max(fill_of(node(page, "fine"))) < 80


def test_a_fault_of_order_has_a_timeline(open_report):
    layer = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    with gx.capture() as run:
        loss = layer(torch.ones(2)).sum()
        nn.utils.clip_grad_norm_(layer.parameters(), 0.1)
        loss.backward()
        optimizer.step()
    page = open_report(run)
    expect(page.locator(".gx-moment b")).to_have_text(["forward", "✕ clip", "backward", "step"])
    expect(page.locator(".gx-misplaced")).to_contain_text(f"line {run.findings[0].location.lineno}")


def test_a_click_on_the_history_opens_a_kept_step(open_report):
    layer, batches = nn.Linear(2, 1), torch.ones(40, 2)
    batches[30] = math.nan
    with gx.capture() as run:
        for batch in batches:
            layer.zero_grad()
            layer(batch).sum().backward()
    page = open_report(run)
    step, heat_map = page.get_by_label("Step", exact=True), page.locator(".gx-heat-map")
    expect(step).to_have_value("s30")
    expect(node(page, "layer.weight")).to_have_attribute("data-health", "nan")
    red, green, _, _ = heat_map.evaluate(
        "canvas => [...canvas.getContext('2d').getImageData(30, 0, 1, 1).data]"
    )
    assert red > 2 * green
    heat_map.click(position={"x": 3, "y": 3})
    expect(step).to_have_value("s0")
    expect(node(page, "layer.weight")).to_have_attribute("data-health", "ok")
    step.select_option("s39")
    expect(page.get_by_role("button", name="Open step 39")).to_contain_class("gx-selected")


def test_ranks_have_a_selector_and_shards_are_labelled(open_report, tmp_path):
    for rank in range(2):
        weight = torch.ones(2, requires_grad=True)
        with gx.capture() as run:
            weight.mul(rank + 1).sum().backward()
        (trace,) = run._report.traces
        trace.rank, trace.world_size = rank, 2
        for gradient in trace.steps[0].backward.arrived.values():
            gradient.note = "local shard"
        run.save(tmp_path / "run.json")
    page = open_report(gx.load(tmp_path / "run.json"))
    for rank in range(2):
        page.get_by_label("Rank").select_option(label=f"Rank {rank}")
        node(page, "weight").click()
        expect(figures(page, "mean").nth(1)).to_have_text(str(rank + 1))
        expect(page.locator(".gx-details")).to_contain_text("local shard")


def test_markup_in_a_name_a_source_line_and_a_loaded_record_stays_text(open_report, tmp_path):
    script = tmp_path / "<b>script.py"
    code = "0 and 0<img>0<script>0"  # a file has no comments or strings
    script.write_text(f"loss = weight.sqrt().sum(); {code}\nloss.backward()\n")
    holder = nn.ParameterDict({MARKUP: nn.Parameter(torch.zeros(2))})
    with gx.capture(holder) as run:
        runpy.run_path(str(script), {"weight": holder[MARKUP]})
    run._report.traces[0].unobserved.append(MARKUP)
    page = open_report(gx.load(run.save(tmp_path / "run.json")))

    expect(page.locator(".gx-banner")).to_contain_text(MARKUP)
    expect(page.locator(".gx-source")).to_contain_text(code)
    expect(page.locator(".gx-source-place")).to_have_text("<b>script.py, line 1")
    expect(page.locator(".gx-unobserved")).to_contain_text(MARKUP)
    page.get_by_role("button", name="Parameters").click()
    expect(page.locator(".gx-parameters")).to_contain_text(MARKUP)
    go_to(page, "<img")
    expect(chosen(page)).to_contain_text(MARKUP)
    expect(page.locator(".gx-selected .gx-name")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)
    expect(page).to_have_title("gradexplorer report")


def test_it_says_what_it_left_out(open_report, monkeypatch):
    monkeypatch.setattr(archive, "_MOST_PICTURES", 2)
    page = open_report(record_deep())
    expect(page.locator(".gx-unobserved")).to_contain_text("leaves out the inside of")
    node(page, "model.15 … 17").click()
    expect(node(page, "model.15 … 17").locator(".gx-sign")).to_be_hidden()
    expect(page.locator(".gx-details")).to_contain_text("left out of this report")
    go_to(page, "model.16.0.bias")
    expect(chosen(page)).to_have_text("model.16.0.bias")
    expect(page.locator(".gx-statistics")).to_be_visible()
    expect(page.get_by_role("status")).to_be_empty()


def test_a_layout_that_times_out_leaves_the_rest(open_report, monkeypatch):
    monkeypatch.setattr(layout, "TIME_LIMIT", 0.001)
    page = open_report(record_deep())
    expect(page.locator(".gx-stage")).to_contain_text("did not finish the layout")
    page.get_by_role("button", name="Parameters").click()
    page.get_by_role("cell", name="model.0.0.bias").click()
    expect(chosen(page)).to_have_text("model.0.0.bias")


def test_an_empty_block_says_so(open_report):
    with gx.capture() as run:
        pass
    expect(open_report(run).locator(".gx-headline")).to_contain_text("Nothing was recorded")
