"""A notebook that is saved, and opened again without its kernel or its widgets' state."""

import base64

from playwright.sync_api import expect

SETUP = """\
import torch
import gradexplorer as gx
from notebooks import workshop

weight = torch.tensor(0.0, requires_grad=True)
bias = torch.tensor(3.5, requires_grad=True)
with gx.capture() as run:
    loss = weight.sqrt() + 617 * bias
    loss.backward()
workshop.predict(run)"""
SAVE = """async () => {
    const { context, sessionContext } = jupyterapp.shell.currentWidget;
    await sessionContext.shutdown();
    await context.save();
}"""


def drawing(copy):
    source = copy.get_by_alt_text("The autograd graph").get_attribute("src")
    return base64.b64decode(source.partition(",")[2]).decode()


def test_bare_widgets_reopen_as_still_copies_and_predict_keeps_its_secrets(lab):
    page = lab(SETUP, "run.widget()")
    expect(page.locator(".gx-root")).to_have_count(2)
    expect(page.locator(".gx-fallback:visible")).to_have_count(0)

    page.evaluate(SAVE)
    page.reload()
    expect(page.locator(".gx-fallback:visible")).to_have_count(2)
    expect(page.get_by_text("model not found")).to_have_count(2)
    expect(page.get_by_text("model not found").locator("visible=true")).to_have_count(0)

    predicting, plain = page.locator(".gx-fallback").all()
    expect(plain).to_contain_text("non-finite-backward")
    assert ">617<" in drawing(plain) and "Inf" in drawing(plain)
    expect(predicting).to_contain_text("The gradients are hidden")
    expect(predicting).not_to_contain_text("non-finite-backward")
    assert ">3.5<" in drawing(predicting)
    assert ">617<" not in drawing(predicting) and "Inf" not in drawing(predicting)
