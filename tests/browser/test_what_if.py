"""What if's controls in JupyterLab, by way of what the lessons tell a student to do."""

import re

import pytest
import torch
from playwright.sync_api import expect

import gradexplorer as gx
from tests.browser.looking import node
from tests.browser.test_replay import NEURON, numbers, on_node, press, shown, step_to
from tests.teaching.test_notebooks import FOLDER, read

IMPORTS = "import torch\nimport torch.nn.functional as F\nimport gradexplorer as gx\n"


def lesson(name, marker):
    cells = read(FOLDER / f"{name}.ipynb").cells
    return IMPORTS + next(c.source for c in cells if c.cell_type == "code" and marker in c.source)


@pytest.fixture
def what_if(lab):
    def what_if(*cells):
        page = lab(*cells)
        press(page, "Teach")
        press(page, "What if")
        expect(page.locator(".gx-bench")).to_have_attribute("aria-busy", "false")
        return page

    return what_if


def field(page, name):
    return page.locator(".gx-bench").get_by_label(name, exact=True)


def enter(page, name, text):
    field(page, name).click()
    page.keyboard.type(f"{text}\n")


def drag(page, name, pixels):
    box = field(page, name).bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + pixels, y, steps=abs(pixels))
    page.mouse.up()


def click_edge(page, source, target):
    ends = [node(page, name).get_attribute("data-id") for name in (source, target)]
    line = page.locator('[data-from="{}"][data-to="{}"] .gx-line'.format(*ends))
    middle = """(line) => line.getPointAtLength(line.getTotalLength() / 2)
        .matrixTransform(line.getScreenCTM())"""
    page.mouse.click(*line.evaluate(f"(line) => ((p) => [p.x, p.y])(({middle})(line))"))


def expect_health(page, name, health):
    expect(node(page, name)).to_have_attribute("data-health", health)
    expect(node(page, name).locator(".gx-tag")).to_be_visible()


def neuron(a, b):
    a, b = (torch.tensor(float(each), requires_grad=True) for each in (a, b))
    loss = (a * b + a).tanh()
    loss.backward()
    return a, b, loss


def test_lesson_1_check_step_reset_and_drag(what_if):
    page = what_if(
        lesson("1-chain-rule", "(a * b + a)"), "print(a.item(), b.item(), a.grad.item())"
    )
    loss = page.locator(".gx-bench-now")
    a, b, recorded = neuron(2, -0.75)
    expect(page.locator(".gx-bench")).to_contain_text("branches and arithmetic stay as they ran")
    press(page, "Check a")
    expect(page.locator(".gx-bench-slope")).to_contain_text(
        f"autograd {shown(a.grad)[0]}They agree"
    )
    measured = float(page.locator(".gx-bench-slope .gx-scalar").first.inner_text())
    assert measured == pytest.approx(a.grad.item(), rel=1e-2)

    page.get_by_label("at rate").fill("0.25")
    press(page, "Take a step", times=3)
    for _ in range(3):
        a, b, now = neuron(a - 0.25 * a.grad, b - 0.25 * b.grad)
    expect(loss).to_have_text(shown(now))
    expect(on_node(page, "b")).to_have_text(shown(b, b.grad))
    expect(page.locator(".gx-trail")).to_be_visible()

    press(page, "Reset")
    expect(loss).to_have_text(shown(recorded))
    expect(page.locator(".gx-changed, .gx-bench-verdict")).to_have_count(0)
    drag(page, "b", -15)
    expect(field(page, "b")).to_have_value("-1")
    expect_health(page, "a", "zero")

    page.keyboard.press("ArrowUp")
    a, b, _ = neuron(2, -0.9)
    expect(on_node(page, "a")).to_have_text(shown(a, a.grad))
    step_to(page, "Leaf a")  # the replay has the new numbers
    expect(numbers(page, ".gx-stored")).to_have_text(shown(a.grad, a.grad))
    press(page, "‹ Back to What if")
    expect(field(page, "b")).to_have_value("-0.9")

    press(page, "Teach")
    a, b, _ = neuron(2, -0.75)
    expect(on_node(page, "b")).to_have_text(shown(b, b.grad))
    last = page.locator(".jp-CodeCell").nth(1)
    last.locator(".cm-content").click()
    page.keyboard.press("Control+Enter")
    expect(last.locator(".jp-InputPrompt")).to_have_text("[3]:")
    expect(last.locator(".jp-OutputArea")).to_contain_text(f"2.0 -0.75 {a.grad.item()}")


def test_lesson_3_snip_and_mend(what_if):
    page = what_if(lesson("3-cuts", "0.5 * w + 3"))
    w = torch.tensor(2.0, requires_grad=True)
    whole, cut = (
        torch.autograd.grad((w - t) ** 2, w)[0] for t in (0.5 * w + 3, (0.5 * w + 3).detach())
    )
    assert cut == 2 * whole
    click_edge(page, "target", "w - target")
    expect(on_node(page, "w")).to_have_text(shown(w, cut))
    expect(page.locator(".gx-edge-label")).to_have_text(".detach()")
    expect_health(page, "target", "none")
    press(page, "Check w")
    expect(page.locator(".gx-bench-verdict")).to_contain_text("They differ")
    node(page, "w - target").click()
    press(page, "Mend target")
    expect(on_node(page, "w")).to_have_text(shown(w, whole))
    expect(page.locator(".gx-bench-verdict")).to_have_text("They agree.")


def test_lesson_4_the_nan_lives_at_one_point(what_if):
    page = what_if(lesson("4-nan-and-inf", "squared.sqrt()"))
    expect_health(page, "w", "nan")
    drag(page, "w", 10)
    expect(on_node(page, "w")).to_have_text(["1.2", "1"])
    drag(page, "w", -10)
    expect_health(page, "squared", "inf")


def test_lesson_5_a_unit_wakes_on_the_projector(what_if):
    page = what_if(lesson("5-gradient-size", "before.relu()"))
    press(page, "Present")
    expect(page.locator(".gx-root.gx-fill:fullscreen")).to_be_visible()
    press(page, "Take a step")
    expect(page.locator(".gx-bench-loss")).to_contain_text("1was 1")
    expect_health(page, "weight", "zero")
    drag(page, "bias", 25)
    expect_health(page, "weight", "ok")
    page.keyboard.press("ArrowDown")  # in a number, it is no clicker's key
    expect_health(page, "weight", "zero")
    page.keyboard.press("ArrowUp")
    node(page, "after").click()
    values = page.locator('.gx-bench [data-side="value"] .gx-cell')
    expect(values).to_have_text(["0.5", "0", "0.6"])
    press(page, "Take a step")
    expect(values.first).to_have_text(re.compile(r"0\.5\d"))


def test_bad_input_and_a_folded_model(what_if):
    page = what_if(
        f"""{IMPORTS}torch.manual_seed(0)
model = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(5)))
x, labels = torch.randn(3, 2), torch.tensor([0, 1, 1])
with gx.capture() as run:
    loss = F.cross_entropy(model(x), labels)
    loss.backward()
run"""
    )
    loss, problem = (
        page.locator(".gx-bench-now"),
        page.get_by_role("alert").filter(has_text="torch"),
    )
    recorded = loss.inner_text()
    enter(page, "x[0, 1]", "5")
    expect(loss).not_to_have_text(recorded)
    changed = loss.inner_text()
    enter(page, "x[0, 1]", "dd")  # no number, and no command to the notebook
    expect(field(page, "x[0, 1]")).to_have_value("5")
    enter(page, "labels[2]", "9")
    expect(problem).to_contain_text("Target 9 is out of bounds")
    expect(field(page, "labels[2]")).to_have_value("1")

    node(page, "model.0").click()
    expect(node(page, "model.0.weight")).to_be_visible()
    expect(loss).to_have_text(changed)
    enter(page, "model.1.weight[0, 0]", "1e39")
    expect(node(page, "model.0.weight")).to_have_attribute("data-health", "nan")
    press(page, "What if")
    expect(page.locator(".gx-bench")).to_be_hidden()
    expect(page.locator('.gx-node[data-health="nan"]')).to_have_count(0)


def test_it_says_why_it_cannot_and_keeps_predict_s_secrets(lab):
    hook = "    loss.register_hook(torch.neg)\n    loss.backward()"
    page = lab(NEURON.replace("    loss.backward()", hook))
    press(page, "Teach")
    press(page, "Predict")
    press(page, "What if")
    expect(page.locator(".gx-bench")).to_contain_text("a hook may have changed them")
    expect(page.locator(".gx-grad:visible")).to_have_count(0)
    press(page, "Step forward")
    expect(page.locator(".gx-chain .gx-cover").first).to_be_visible()


def test_a_saved_report_does_not_offer_it(open_report):
    with gx.capture() as run:
        torch.ones((), requires_grad=True).exp().backward()
    page = open_report(run)
    press(page, "Teach")
    expect(page.get_by_role("button", name="Predict")).to_be_visible()
    expect(page.get_by_role("button", name="What if")).to_have_count(0)
