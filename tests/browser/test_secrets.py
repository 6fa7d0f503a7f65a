"""Nothing on the page depends on an answer that is hidden.

Twin programs share their source and their values, and their gradients differ from one node back.
Whatever is done in Predict, short of uncovering one of those, they must look alike.
"""

import math
import random

import pytest
import torch
from playwright.sync_api import expect

import gradexplorer as gx
from tests.browser.test_replay import node, press
from tests.teaching import scenes
from tests.teaching.test_notebooks import FOLDER

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FACTORS = [0.0, math.nan, math.inf, -1.234e-9]
STEPS = [
    "{}.tanh()",
    "{} * weight",
    "{} + bias",
    "{0} * {0}",
    "{}.abs()",
    "{0}.softmax(-1) * {0}",
    "layer({})",
]
# Each element in sight: its words and tooltips, its place and its colours.
SEEN = """() => [...document.querySelectorAll(".gx-root, .gx-root *")]
    .filter((each) => each.checkVisibility({visibilityProperty: true}))
    .map((each) => {
        const words = [...each.childNodes].filter((n) => n.nodeType === 3 || n.tagName === "title");
        const {x, y, width, height} = each.getBoundingClientRect();
        const style = getComputedStyle(each);
        const paint = each instanceof SVGElement
            ? [style.fill, style.stroke, style.strokeWidth, style.strokeDasharray]
            : [style.color, style.backgroundColor, style.boxShadow, style.fontSize];
        return [
            each.tagName, each.title, each.ariaLabel, ...words.map((n) => n.textContent),
            ...[x, y, width, height].map(Math.round), style.opacity, ...paint,
        ].join("|");
    })"""


class Spoil(torch.autograd.Function):
    factor = 1.0

    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, incoming):
        return incoming * Spoil.factor


def program(seed):
    """Its source, and the names whose gradients are the same in every twin, from the loss back."""
    rng = random.Random(seed)
    steps = [rng.choice(STEPS) for _ in range(rng.choice([3, 5, 12]))]
    spoilt = rng.randrange(len(steps) - 1, len(steps) + 1)
    steps.insert(spoilt, "Spoil.apply({})")
    lines = [f"h{n + 1} = {step.format(f'h{n}')}" for n, step in enumerate(steps)]
    lines += [f"loss = h{len(steps)}.square().sum()", "loss.backward()"]
    source = "with gx.capture() as run:\n" + "".join(f"    {line}\n" for line in lines)
    return source, ["loss", *(f"h{n}" for n in range(len(steps), spoilt, -1))]


def recorded(seed, factor, folder):
    torch.manual_seed(seed)
    Spoil.factor, shape = factor, [(1,), (3,), (2, 3)][seed % 3]
    names = {name: torch.randn(shape, requires_grad=True) for name in ("h0", "weight")}
    names |= {
        "bias": torch.randn((), requires_grad=True),
        "layer": torch.nn.Linear(shape[-1], shape[-1]),
    }
    names |= {"gx": gx, "Spoil": Spoil}
    path = folder / "twin.py"
    path.write_text(program(seed)[0])
    exec(compile(path.read_text(), path, "exec"), names)
    return names["run"]


def looks(page, uncover, presenting):
    """After each thing that an instructor might do."""

    def look(what):
        page.mouse.move(0, 0)
        page.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return what, page.evaluate(SEEN)

    def click(name):
        node(page, name).dispatch_event("click")

    press(page, "Teach")
    yield look("the start")
    press(page, "Predict")
    if presenting:
        press(page, "Present")
        expect(page.locator(".gx-root.gx-fill:fullscreen")).to_be_visible()
    slider = page.locator(".gx-replay-slider")
    for name in [name for name in uncover if node(page, name).count()]:
        click(name)
        yield look(f"the working of {name}")
        click(name)
        yield look(f"the details of {name}")
    page.locator(".gx-stage").press("Enter" if presenting else "ArrowUp")
    yield look("a key in the picture")
    slider.focus()
    while slider.input_value() != slider.get_attribute("max"):
        page.keyboard.press("PageDown")
        yield look(slider.get_attribute("aria-valuetext"))


@pytest.mark.parametrize("seed", range(8))
def test_twins_that_differ_in_hidden_gradients_look_alike(seed, open_report, page, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 720})
    twins = [recorded(seed, factor, tmp_path) for factor in (1.0, FACTORS[seed % len(FACTORS)])]
    assert not twins[0].parameters.equals(twins[1].parameters)
    plain, spoilt = (
        list(looks(open_report(run, data=True), program(seed)[1], seed % 2)) for run in twins
    )
    assert len(plain) > 8
    for (what, seen), (_, its_own) in zip(plain, spoilt, strict=True):
        assert set(seen) ^ set(its_own) == set(), what


@pytest.mark.parametrize(
    "lesson, kind, uncover, word",
    [
        ("4-nan-and-inf", "non-finite-backward", ["loss", "guarded", "logs"], "NaN"),
        ("4-nan-and-inf", "non-finite-backward", ["loss"], "Inf"),
        ("5-gradient-size", "zero-gradient", ["loss", "after"], "zero"),
    ],
)
def test_a_lesson_keeps_its_ending(lesson, kind, uncover, word, open_report, tmp_path):
    runs = scenes.runs_of(FOLDER / f"{lesson}.ipynb", tmp_path)
    run = next(
        run
        for run in runs
        if run.findings and run.findings[0].kind == kind and set(uncover) <= set(run.nodes.name)
    )
    page = open_report(run, data=True)
    assert word in "".join(page.evaluate(SEEN))
    for what, seen in looks(page, uncover, presenting=True):
        said = [each for each in seen if not each.startswith("TH|")]  # a table's own headings
        assert [each for each in said if word in each or "backward gives" in each] == [], what
