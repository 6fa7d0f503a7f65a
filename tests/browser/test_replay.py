"""Replay, predict and presentation modes, and the element grids, as a student meets them."""

import math
import re

import pytest
import torch
from playwright.sync_api import expect

import gradexplorer as gx
from gradexplorer.views.page import step as page_step

NEURON = """\
import torch
import gradexplorer as gx

a = torch.tensor(2.0, requires_grad=True)
b = torch.tensor(-0.75, requires_grad=True)
with gx.capture() as run:
    loss = (a * b + a).tanh()
    loss.backward()
run"""


def shown(*numbers):
    return [f"{torch.as_tensor(number).item():.4g}" for number in numbers]


def press(page, name, times=1):
    for _ in range(times):
        page.get_by_role("button", name=name, exact=True).click()


def step_to(page, title):
    """Steps forward until the panel has this title."""
    for _ in range(int(page.locator(".gx-replay-slider").get_attribute("max"))):
        press(page, "Step forward")
        if page.locator(".gx-chain-title").inner_text().split() == title.split():
            return
    pytest.fail(f"no frame is called {title}")


def node(page, name):
    label = page.locator(".gx-name", has_text=re.compile(f"^{re.escape(name)}$"))
    return page.locator(".gx-node", has=label)


def on_node(page, name):
    """The value and the gradient that can be read on a scalar node."""
    return node(page, name).locator(".gx-number:visible")


def numbers(page, within):
    return page.locator(f".gx-chain {within} :is(.gx-scalar, .gx-cell)")


def sent_to(page, name):
    return numbers(page, f'[data-to="{name}"]')


@pytest.fixture
def neuron(open_report):
    a = torch.tensor(2.0, requires_grad=True)
    b = torch.tensor(-0.75, requires_grad=True)
    with gx.capture() as run:
        loss = (a * b + a).tanh()
        loss.backward()
    return open_report(run)


def test_every_number_of_a_neuron_in_a_saved_report(neuron):
    neuron.context.set_offline(True)
    assert neuron.url.startswith("file://")
    check_every_number(neuron)


def test_every_number_of_a_neuron_in_jupyterlab_without_its_kernel(lab):
    page = lab(NEURON)
    expect(page.locator(".gx-root")).to_be_visible(timeout=120_000)
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    check_every_number(page)


def test_a_class_opens_only_its_own_widget_predicting(lab):
    page = lab(NEURON, 'run.widget().add_class("gx-predict")')
    expect(page.locator(".gx-root")).to_have_count(2, timeout=120_000)
    plain, predicting = page.locator(".gx-root").all()
    expect(predicting.locator(".gx-invitation")).to_be_visible()
    expect(predicting.locator(".gx-grad:visible")).to_have_count(0)
    expect(plain.locator(".gx-grad:visible")).to_have_count(5)


def check_every_number(page):
    a = torch.tensor(2.0, requires_grad=True)
    b = torch.tensor(-0.75, requires_grad=True)
    product = a * b
    total = product + a
    loss = total.tanh()
    to_a, to_b, to_product, to_total = torch.autograd.grad(
        loss, [a, b, product, total], retain_graph=True
    )
    (through_product,) = torch.autograd.grad(product, a, to_product)
    directly = to_a - through_product

    expect(on_node(page, "a")).to_have_text(shown(a, to_a))
    expect(page.locator(".gx-replay")).to_have_count(0)
    press(page, "Teach")
    expect(on_node(page, "a")).to_have_text([*shown(a), "?"])
    expect(on_node(page, "loss")).to_have_count(0)
    marked = page.locator(".gx-chain mark")

    for expression, values in [
        ("a * b", (a, b, product)),
        ("a * b + a", (product, a, total)),
        ("(a * b + a).tanh()", (total, loss)),
    ]:
        press(page, "Step forward")
        expect(marked).to_have_text(expression)
        expect(numbers(page, "")).to_have_text(shown(*values))
        expect(page.locator(".gx-running .gx-value .gx-number")).to_have_text(shown(values[-1]))
    expect(page.locator(".gx-saved")).to_have_text("TanhBackward0 saved loss")
    expect(on_node(page, "loss")).to_have_text([*shown(loss), "?"])

    press(page, "Step forward")
    expect(marked).to_have_text("loss.backward()")
    expect(numbers(page, "")).to_have_text(shown(1))
    expect(on_node(page, "loss")).to_have_text(shown(loss, 1))

    press(page, "Step forward")
    expect(marked).to_have_text("(a * b + a).tanh()")
    expect(numbers(page, "")).to_have_text(shown(1, to_total, to_total))
    expect(page.locator('[data-role="local derivative"] .gx-formula')).to_have_text("1 − loss²")

    press(page, "Step forward")
    expect(marked).to_have_text("a * b + a")
    expect(page.locator(".gx-running .gx-grad .gx-number")).to_have_text(shown(to_total))
    expect(sent_to(page, "a * b")).to_have_text(shown(to_total, 1, to_product))
    expect(sent_to(page, "a")).to_have_text(shown(to_total, 1, directly))
    expect(on_node(page, "a")).to_have_text([*shown(a), f"{shown(directly)[0]}+?"])
    expect(on_node(page, "b")).to_have_text([*shown(b), "?"])
    expect(page.locator(".gx-return-head")).to_have_count(2)

    press(page, "Step forward")
    expect(marked).to_have_text("a * b")
    expect(page.locator(".gx-running .gx-grad .gx-number")).to_have_text(shown(to_product))
    expect(sent_to(page, "a")).to_have_text(shown(to_product, b, through_product))
    expect(sent_to(page, "b")).to_have_text(shown(to_product, a, to_b))
    expect(page.locator(".gx-saved")).to_have_text("MulBackward0 saved a, b")

    step_to(page, "Leaf b")
    expect(numbers(page, "")).to_have_text(shown(to_b, to_b))
    page.locator(".gx-replay-slider").fill("7")
    step_to(page, "Leaf a")
    expect(numbers(page, ".gx-sum")).to_have_text(shown(directly, through_product, to_a))
    expect(numbers(page, ".gx-stored")).to_have_text(shown(to_a, to_a))
    expect(on_node(page, "a")).to_have_text(shown(a, to_a))
    expect(on_node(page, "b")).to_have_text(shown(b, to_b))


def test_play_pause_slider_and_keys(neuron):
    page = neuron
    page.clock.install(time=0)
    page.clock.pause_at(60)
    press(page, "Teach")
    count = page.locator(".gx-replay-count")
    press(page, "Play")
    page.clock.run_for(1000)
    expect(count).to_have_text("2 / 10")
    press(page, "Pause")
    page.clock.run_for(60_000)
    expect(count).to_have_text("2 / 10")
    press(page, "Step back")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(count).to_have_text("3 / 10")
    page.locator(".gx-replay-slider").fill("6")
    expect(page.locator(".gx-chain mark")).to_have_text("a * b + a")
    press(page, "Play")
    page.clock.run_for(60_000)
    expect(count).to_have_text("10 / 10")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()


def test_closing_restores_the_explorer(neuron):
    page = neuron
    before = page.locator(".gx-canvas .gx-number:visible").all_text_contents()
    press(page, "Teach")
    press(page, "Step forward", times=6)
    expect(page.locator(".gx-banner")).to_be_hidden()
    press(page, "Teach")
    expect(page.locator(".gx-canvas .gx-number:visible")).to_have_text(before)
    expect(page.locator(".gx-banner")).to_be_visible()
    expect(page.locator(".gx-details")).to_be_visible()
    expect(page.locator(".gx-replay, .gx-chain, .gx-running")).to_have_count(0)


def test_predict_hides_each_gradient_until_it_is_clicked(neuron):
    page = neuron
    slope = 1 - math.tanh(0.5) ** 2
    press(page, "Teach")
    press(page, "Predict")
    expect(page.locator(".gx-grad:visible")).to_have_count(0)
    node(page, "b").click()
    expect(on_node(page, "b")).to_have_text(shown(-0.75, 2 * slope))
    expect(page.locator(".gx-grad:visible")).to_have_count(1)
    expect(numbers(page, "")).to_have_text(shown(2, 2 * slope))  # the working for b alone

    press(page, "Step back", times=2)
    expect(page.locator('[data-role="local derivative"] .gx-formula')).to_be_empty()
    page.locator('[data-role="local derivative"] button').click()
    expect(page.locator('[data-role="local derivative"] .gx-formula')).to_have_text("1 − loss²")
    expect(numbers(page, "")).to_have_text(shown(slope))

    step_to(page, "Backward add")
    expect(numbers(page, "")).to_have_count(0)
    page.locator('[data-to="a"] [data-role="outgoing"] button').click()
    expect(sent_to(page, "a")).to_have_text(shown(1, slope))
    expect(on_node(page, "a")).to_have_text(["2", "?"])  # one contribution is not the total
    press(page, "Predict")
    expect(sent_to(page, "a")).to_have_text(shown(slope, 1, slope))


def test_a_click_during_a_replay_shows_the_details_and_a_way_back(neuron):
    page = neuron
    press(page, "Teach")
    step_to(page, "Backward tanh")
    node(page, "b").click()
    expect(page.locator(".gx-details")).to_contain_text("-0.75")
    assert "1.573" not in page.locator(".gx-details").inner_text()  # it has not arrived yet
    press(page, "‹ Back to the replay")
    expect(page.locator(".gx-chain mark")).to_be_visible()
    expect(page.locator(".gx-replay-count")).to_have_text("5 / 10")


def test_presentation_fills_a_projector_with_large_type(neuron):
    page = neuron
    page.set_viewport_size({"width": 1280, "height": 720})
    press(page, "Teach")
    press(page, "Present")
    expect(page.locator(".gx-root.gx-fill:fullscreen")).to_be_visible()
    for _ in range(7):
        page.keyboard.press("PageDown")
    expect(page.locator(".gx-replay-count")).to_have_text("7 / 10")
    screen = page.evaluate("({x: 0, y: 0, width: innerWidth, height: innerHeight})")
    assert page.locator(".gx-root").bounding_box() == screen
    assert sent_to(page, "a").first.evaluate("e => parseFloat(getComputedStyle(e).fontSize)") >= 20
    assert on_node(page, "a").first.bounding_box()["height"] >= 18
    expect(page.locator(".gx-saved")).to_be_in_viewport(ratio=1)
    press(page, "Present")
    expect(page.locator(".gx-fill")).to_have_count(0)


def test_broadcasting_and_two_backward_calls(open_report):
    x = torch.tensor([[1.0, 2.0], [3.0, -4.0]])
    scale = torch.tensor([0.5, 2.0], requires_grad=True)
    with gx.capture() as run:
        loss = (x * scale).sum()
        loss.backward(retain_graph=True)
        once = scale.grad.clone()
        loss.backward()
    page = open_report(run, data=True)
    press(page, "Teach")
    page.get_by_label("Step", exact=True).select_option(index=0)
    step_to(page, "Backward mul")
    expect(numbers(page, '[data-role="product"]')).to_have_text(shown(*x.flatten()))
    expect(numbers(page, '[data-role="outgoing"]')).to_have_text(shown(*once))
    expect(page.locator('.gx-term[data-role="sum"]')).to_contain_text("dim 0")
    page.get_by_label("Step", exact=True).select_option(index=1)
    expect(page.locator(".gx-chain")).to_contain_text("ran earlier")
    step_to(page, "Leaf scale")
    expect(numbers(page, ".gx-stored")).to_have_text(shown(*once, *once, *scale.grad))
    press(page, "Predict")
    page.locator('[data-role="arrived"] button').click()
    expect(numbers(page, ".gx-stored")).to_have_text(shown(*once, *once))


def test_a_larger_tensor_shrinks_to_tiles_and_counts_its_bad_elements(open_report):
    x = torch.ones(16, 8)
    x[3, 5], x[9, 0] = -1, 0
    x.requires_grad_()
    with gx.capture() as run:
        x.sqrt().sum().backward()
    page = open_report(run)
    press(page, "Teach")
    step_to(page, "Backward sqrt")
    outgoing = page.locator('[data-role="outgoing"]')
    expect(outgoing).to_be_in_viewport(ratio=1)
    expect(outgoing).to_contain_text("(16, 8) · 1 NaN · 1 Inf")
    expect(outgoing.locator('[data-health="nan"]')).to_have_attribute("title", "[3, 5] = NaN")


def test_details_mark_bad_elements_and_hide_them_from_a_prediction(open_report):
    small = torch.tensor([[4.0, 0.0], [-1.0, math.inf]], requires_grad=True)
    large = torch.ones(20, 30)
    large[3, 17] = -1
    large.requires_grad_()
    with gx.capture() as run:
        (small.sqrt().sum() + large.sqrt().sum()).backward()
    page = open_report(run)
    press(page, "Fit the whole graph")
    node(page, "large").click()
    expect(page.locator(".gx-positions")).to_have_text("1 NaN, at [3, 17]")
    node(page, "small").click()
    expect(page.locator('[data-side="value"] .gx-cell')).to_have_text(["4", "0", "-1", "Inf"])
    cells = page.locator('[data-side="gradient"] .gx-cell')
    expect(cells).to_have_text(["0.25", "Inf", "NaN", "0"])
    healths = [cell.get_attribute("data-health") for cell in cells.all()]
    assert healths == [None, "inf", "nan", "zero"]
    colours = {cell.evaluate("e => getComputedStyle(e).backgroundColor") for cell in cells.all()}
    assert len(colours) == 4

    press(page, "Teach")
    press(page, "Fit the whole graph")
    node(page, "small").click()
    expect(page.locator('[data-side="value"]')).to_be_visible()
    expect(cells).to_have_count(0)


def test_markup_in_a_name_stays_text(open_report):
    name = '<img src=x>"\\{y}'
    model = torch.nn.ParameterDict({name: torch.tensor(2.0)})
    with gx.capture(model) as run:
        model[name].log().backward()
    page = open_report(run)
    press(page, "Teach")
    step_to(page, "Backward log")
    expect(page.locator('[data-role="local derivative"] .gx-formula')).to_contain_text(name)
    expect(page.locator(".gx-root img")).to_have_count(0)


def test_a_name_that_is_used_twice_has_two_captions(open_report):
    weight = torch.tensor(3.0, requires_grad=True)
    with gx.capture() as run:
        loss = weight.square()
        loss = loss / 4
        loss.backward()
    page = open_report(run)
    press(page, "Teach")
    step_to(page, "Backward div")
    for role, caption, number in [
        ("incoming", "∂loss₂/∂loss₂", 1),
        ("outgoing", "∂loss₂/∂loss₁", 0.25),
    ]:
        expect(page.locator(f'[data-role="{role}"] .gx-formula')).to_have_text(caption)
        expect(numbers(page, f'[data-role="{role}"]')).to_have_text(shown(number))
    expect(on_node(page, "loss₁")).to_have_text(shown(9, 0.25))


def test_a_long_loop_replays_a_range_at_a_time(open_report):
    state = torch.ones(2, requires_grad=True)
    with gx.capture() as run:
        for _ in range(200):
            state = state.sin()
        state.sum().backward()
    page = open_report(run)
    press(page, "Teach")
    slider = page.locator(".gx-replay-slider")
    assert int(slider.get_attribute("max")) < 30
    slider.fill(str(int(slider.get_attribute("max")) - 4))
    expect(page.locator(".gx-group.gx-running")).to_be_in_viewport()
    while page.locator(".gx-passage").count():
        press(page, "Step inside")
    formula = page.locator('[data-role="local derivative"] .gx-formula')
    expect(formula).to_have_text(re.compile(r"cos\(state[₀-₉]+\)"))


def test_a_large_model_replays_a_module_at_a_time(open_report):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
    model, x = torch.nn.TransformerEncoder(layer, 12), torch.randn(4, 5, 16)
    with gx.capture() as run:
        model(x)[..., 0].square().mean().backward()
    hidden = model.layers[0](x)
    hidden.retain_grad()
    kept = {name: weight.grad.clone() for name, weight in model.layers[1].named_parameters()}
    torch.nn.Sequential(*model.layers[1:])(hidden)[..., 0].square().mean().backward()

    page = open_report(run)
    press(page, "Teach")
    slider = page.locator(".gx-replay-slider")
    length = int(slider.get_attribute("max"))
    assert 24 < length < 40
    step_to(page, "Forward model.layers.0")
    expect(numbers(page, '[data-role="result"]')).to_contain_text(shown(hidden.norm()))
    step_to(page, "Backward model.layers.1")
    expect(numbers(page, '[data-role="outgoing"]')).to_contain_text(shown(hidden.grad.norm()))
    rows = [row.split() for row in page.locator(".gx-weight").all_inner_texts()]
    norms = {name: pytest.approx(each.norm().item(), rel=0.01) for name, each in kept.items()}
    assert {name: float(norm) for name, _, norm in rows} == norms

    press(page, "Step inside")
    expect(page.locator(".gx-chain-title")).to_contain_text(re.compile("norm2|layer_norm"))
    expect(page.locator(".gx-frame-title", has_text="model.layers.1 ")).to_be_visible()
    assert int(slider.get_attribute("max")) > length
    press(page, "Fit the whole graph")
    page.locator(".gx-frame-title", has_text="model.layers.1 ").click()
    expect(page.locator(".gx-chain-title code")).to_have_text("model.layers.1")


def test_a_step_too_large_to_replay_says_so_and_keeps_its_positions(open_report, monkeypatch):
    monkeypatch.setattr(page_step, "_MOST_SENT", 2)
    large = torch.ones(20, 30)
    large[3, 17] = -1
    large.requires_grad_()
    with gx.capture() as run:
        large.sqrt().sum().backward()
    page = open_report(run)
    node(page, "large").click()
    expect(page.locator(".gx-positions")).to_have_text("1 NaN, at [3, 17]")
    press(page, "Teach")
    expect(page.locator(".gx-chain")).to_contain_text("too large to replay")
    expect(page.get_by_role("button", name="Step forward")).to_be_disabled()
