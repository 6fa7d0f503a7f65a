"""Replay on a projector: what fits, the keys, and pointing at an element."""

import pytest
import torch
import torch.nn.functional as F
from playwright.sync_api import expect

import gradexplorer as gx
from tests.browser.test_replay import node, press
from tests.teaching import scenes
from tests.teaching.test_notebooks import NOTEBOOKS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the lessons provoke torch's

# Steps through every frame and part, and measures each.
SURVEY = """() => {
    const panel = document.querySelector(".gx-chain");
    const slider = document.querySelector(".gx-replay-slider");
    const seen = [];
    while (true) {
        const room = panel.getBoundingClientRect();
        const boxes = [...panel.querySelectorAll(".gx-term, .gx-matrix, .gx-saved, .gx-readout")]
            .map((each) => each.getBoundingClientRect());
        const number = panel.querySelector(".gx-cell, .gx-scalar");
        seen.push({
            title: `${slider.value} ${slider.getAttribute("aria-valuetext")}`,
            fits: panel.scrollHeight <= panel.clientHeight && room.bottom <= innerHeight
                && boxes.every((box) => box.right <= room.right && box.bottom <= room.bottom + 1),
            tiled: panel.querySelectorAll(".gx-tiles").length,
            type: number ? parseFloat(getComputedStyle(number).fontSize) : 20,
        });
        if (slider.value === slider.max) return seen;
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "PageDown", bubbles: true}));
    }
}"""


@pytest.fixture
def present(page, open_report):
    def present(run):
        page.set_viewport_size({"width": 1280, "height": 720})
        open_report(run, data=True)  # as a notebook has it
        press(page, "Teach")
        press(page, "Present")
        expect(page.locator(".gx-root.gx-fill:fullscreen")).to_be_visible()
        assert page.evaluate("[innerWidth, innerHeight]") == [1280, 720]
        return page

    return present


@pytest.mark.parametrize("path", [p for p in NOTEBOOKS if p.stem != "tour"], ids=lambda p: p.stem)
def test_every_frame_of_a_lesson_fits(path, present, tmp_path):
    frames = [
        each for run in scenes.runs_of(path, tmp_path) for each in present(run).evaluate(SURVEY)
    ]
    assert len(frames) > 20
    assert [frame for frame in frames if not frame["fits"]] == []


@pytest.mark.parametrize("seed", range(3))  # the width of the numbers decides what fits
@pytest.mark.parametrize("scene", [scenes.tiny_cnn, scenes.attention_head])
def test_every_frame_of_a_small_model_fits_with_its_numbers(scene, seed, present):
    torch.manual_seed(seed)
    frames = present(scene()).evaluate(SURVEY)
    assert [each for each in frames if not each["fits"] or each["tiled"] or each["type"] < 15] == []


def test_the_largest_grids_fit_too(present):
    frames = present(scenes.wider_layers()).evaluate(SURVEY)
    assert [frame for frame in frames if not frame["fits"] or frame["type"] < 15] == []


def test_multihead_attention_has_its_working(present):
    page = present(scenes.wider_layers())
    step_until(page, "attention.in_proj_weight")
    expect(page.locator(".gx-chain-title")).to_contain_text("multi_head_attention")
    expect(
        page.locator(".gx-chain :is(.gx-formula, .gx-long-formula)", has_text="incoming").first
    ).to_be_visible()


def test_the_keys_step_after_every_kind_of_click(present):
    a, b = torch.tensor([2.0, 1.0], requires_grad=True), torch.tensor(3.0, requires_grad=True)
    with gx.capture() as run:
        for _ in range(2):
            (a * b + a).sum().backward()
    page = present(run)
    press(page, "Predict")
    selector, count = page.get_by_label("Step", exact=True), page.locator(".gx-replay-count")

    def use_the_selector():
        selector.focus()
        selector.select_option(index=0)
        expect(count).to_have_text("4 / 10")

    clicks = [
        page.locator(".gx-cover").first.click,
        page.locator(".gx-lead").first.click,
        page.locator(".gx-chain mark").click,
        node(page, "a").click,
        node(page, "a").click,  # now for its details
        lambda: page.locator(".gx-stage").click(position={"x": 5, "y": 5}),
        page.locator(".gx-replay-slider").click,
        page.get_by_label("Search nodes").click,
        lambda: press(page, "Fit the whole graph"),
        lambda: press(page, "Step back"),
        use_the_selector,
    ]
    for click in clicks:
        page.locator(".gx-replay-slider").fill("6")
        click()
        start, step = int(count.inner_text().split()[0]), selector.input_value()
        for key, offset in [("PageUp", 1), ("PageUp", 2), ("PageDown", 1), ("PageDown", 0)]:
            page.keyboard.press(key)
            expect(count).to_have_text(f"{start - offset} / 10")
        assert selector.input_value() == step
    page.keyboard.press("ArrowRight")
    expect(count).to_have_text("5 / 10")
    assert selector.input_value() == step


@pytest.mark.parametrize("on, back", [("Space", "Shift+Space"), ("ArrowDown", "ArrowUp")])
def test_a_clicker_steps_and_neither_presses_nor_uncovers(present, on, back):
    a, b = torch.tensor(2.0, requires_grad=True), torch.tensor(-0.75, requires_grad=True)
    with gx.capture() as run:
        loss = (a * b + a).tanh()
        loss.backward()
    page = present(run)
    count, gradients = page.locator(".gx-replay-count"), page.locator(".gx-grad:visible")

    def steps_from(start, uncovered):
        for key, offset in [(on, 1), (on, 2), (back, 1), (back, 0)]:
            page.keyboard.press(key)
            expect(count).to_have_text(f"{start + offset} / 10")
            expect(gradients).to_have_count(uncovered)
        expect(page.locator(".gx-root.gx-fill:fullscreen")).to_be_visible()

    steps_from(0, 0)
    press(page, "Predict")
    steps_from(4, 0)
    page.get_by_role("button", name="Predict", exact=True).focus()
    steps_from(4, 0)
    node(page, "loss").click()
    steps_from(4, 1)
    page.locator(".gx-replay-slider").fill("5")
    page.locator('[data-role="outgoing"] .gx-cover').click()  # hands the focus to no other answer
    steps_from(5, 2)


def test_pointing_spells_out_scalar_factors_and_the_terms_that_matter(present):
    bias, scale = torch.tensor([0.5, -1.0], requires_grad=True), torch.tensor(3.0)
    seeds = torch.zeros(30, 2)
    seeds[[11, 17, 28], 0] = torch.tensor([0.125, -4.0, 2.0])
    with gx.capture() as run:
        scores = torch.ones(30, 2) + bias
        (scores * scale).backward(seeds)
    page = present(run)
    readout = page.locator(".gx-readout")
    step_until(page, "scores").nth(34).hover()
    expect(readout).to_have_text("[17, 0] = (-4) × 3")
    step_until(page, "bias").first.hover()
    expect(readout).to_have_text("[0] = (-12) × 1 + 6 × 1 + 0.375 × 1 + 27 zeros")
    assert bias.grad[0] == -12 + 6 + 0.375


def lit(page, role):
    cells = page.locator(f'.gx-send:has(.gx-lit) [data-role="{role}"] .gx-cell')
    return cells.evaluate_all("all => all.flatMap((e, at) => e.matches('.gx-lit') ? [at] : [])")


def step_until(page, name):
    while not page.locator(f'[data-to="{name}"]').count():
        page.keyboard.press("PageDown")
    return page.locator(f'[data-to="{name}"] [data-role="outgoing"] .gx-cell')


def test_pointing_lights_the_elements_that_autograd_says_matter(present):
    image = torch.arange(16.0).view(1, 4, 4).requires_grad_()
    kernel = torch.tensor([[[[0.1, 0.2], [-0.3, 0.05]]]], requires_grad=True)
    with gx.capture() as run:
        maps = F.conv2d(image, kernel)
        chances = maps.softmax(-1)
        chances.backward(torch.arange(9.0).view(1, 3, 3))
    page = present(run)

    step_until(page, "maps").nth(4).hover()
    assert (lit(page, "incoming"), lit(page, "centred")) == ([3, 4, 5], [4])
    step_until(page, "image").nth(7).hover()
    jacobian = torch.autograd.functional.jacobian(lambda x: F.conv2d(x, kernel), image).view(9, 16)
    assert lit(page, "incoming") == jacobian[:, 7].nonzero().flatten().tolist()
    assert lit(page, "local derivative") == [1, 3]
    sum_text = page.locator(".gx-readout").inner_text().removeprefix("[0, 1, 3] = ")
    assert eval(sum_text.replace("×", "*")) == pytest.approx(image.grad[0, 1, 3].item(), rel=5e-3)
    page.locator(".gx-chain-title").hover()
    expect(page.locator(".gx-lit")).to_have_count(0)


def test_search_keeps_a_hidden_colour_hidden(open_report):
    weight = torch.tensor(0.0, requires_grad=True)
    with gx.capture() as run:
        weight.sqrt().backward()
    page = open_report(run)
    press(page, "Teach")
    press(page, "Predict")
    page.get_by_label("Search nodes").fill("weight")
    match = page.get_by_role("option").first
    expect(match).to_contain_text("weight")
    expect(page.locator(".gx-matches [data-health]:visible")).to_have_count(0)
    press(page, "Teach")
    page.get_by_label("Search nodes").focus()
    expect(match.locator('[data-health="inf"]')).to_be_visible()
