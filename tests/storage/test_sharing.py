"""Saved files hold no secret, no folder and no data, and are still of use."""

import base64
import json
import random
import re
import runpy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from tests.commands.running import data_in_page, gradexplorer
from tests.comparison.training import only_difference, train

pytestmark = pytest.mark.slow

PROGRAM = """\
import contextlib, torch
import gradexplorer as gx

def fetch(*given, **named):
    return torch.ones(3)

class Signed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, key):
        return x * 2
    @staticmethod
    def backward(ctx, grad):
        return grad * 2, None

weight, batch = torch.ones(3, requires_grad=True), {{"inputs": torch.ones(3)}}
with contextlib.suppress(Exception, SystemExit), gx.capture() as run:
{}
    loss = (weight.detach() * batch["inputs"] + weight.exp()).to("cpu").sum()
    loss.backward()
{}
"""
LONG = '"' * 3
SECRETS = {
    "a line above": ('    token = "hunter2"', ""),
    "a line below": ("", "    token = b'hunter2'"),
    "a comment": ("    # it's hunter2", "    pass  # hunter2"),
    "an escaped quote": (r'    token = "a\"hunter2#"', ""),
    "the end of a long string": (f"    key = {LONG}\n\n\nhunter2\nit's hunter2{LONG}", ""),
    "the start of a long string": ("", f"    key = {LONG}hunter2\nhunter2\n\n\n{LONG}"),
    "a long f-string": (
        f"    f{LONG}\n\n\nhunter2\nhunter2 {{weight.sum()}}\nhunter2\n\n\n{LONG}",
        "",
    ),
    "a quoted expression": ("", '    (weight * fetch("hunter2").neg()).sqrt().sum().backward()'),
    "a term of the loss": (
        "",
        '    (weight.sum() + (weight * fetch(k="hunter2")).sum()).backward()',
    ),
    "a comment in an expression": ("", "    (-weight).log(  # hunter2\n    ).sum().backward()"),
    "an argument of a Function": ("", '    Signed.apply(weight, "hunter" + "2").sum().backward()'),
    "an exception": ("", '    raise OSError(f"no login for hunter{1 + 1}. Try hunter{1 + 1}")'),
    "a short exception": ("", '    {}["hunter" + "2"]'),
    "a long exception": ("", '    raise ValueError(("hunter" + "2 \\n ") * 50)'),
    "an exit": ("", '    raise SystemExit("hunter" + "2")'),
    "an exception in a hook": (
        '    weight.register_hook(lambda _: int("hunter" + "2"))',
        "",
    ),
}


def text_of(path):
    return data_in_page(path) if path.suffix == ".html" else path.read_text()


def recorded(folder, above="", below=""):
    path = folder / "train.py"
    path.write_text(PROGRAM.format(above, below))
    return runpy.run_path(str(path))["run"]


@pytest.mark.parametrize("name", SECRETS)
@pytest.mark.parametrize("data", [False, True])
def test_a_secret_is_only_in_the_users_own_view(name, data, tmp_path, monkeypatch):
    run = recorded(tmp_path, *SECRETS[name])
    monkeypatch.chdir(tmp_path)
    own = str(run), json.dumps(run.widget()._page)
    for suffix in (".json", ".html", ".svg") if not data else (".json",):
        text = text_of(run.save(tmp_path / f"run{suffix}", data=data))
        assert "hunter2" not in text.lower() and tmp_path.name not in text
    assert (str(run), json.dumps(run.widget()._page)) == own
    loaded = gx.load(tmp_path / "run.json")
    assert [f.kind for f in loaded.findings] == [f.kind for f in run.findings]
    assert list(loaded.checks.result) == list(run.checks.result)


def test_a_comparison_is_masked_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = recorded(tmp_path, '    token = "hunter2"')
    comparison = gx.compare(before, recorded(tmp_path, *SECRETS["an exception"]))
    assert "hunter2" in str(comparison)
    for suffix in (".html", ".svg"):
        text = text_of(comparison.save(tmp_path / f"both{suffix}"))
        assert "hunter2" not in text and tmp_path.name not in text


def test_what_helps_to_debug_stays(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    run = recorded(tmp_path / "src", below="    weight @ torch.ones(4)")
    monkeypatch.chdir(tmp_path)
    loaded = gx.load(run.save("run.json"))
    assert set(loaded.nodes.file.dropna()) == {"src/train.py"}
    assert r"batch[\"inputs\"] + weight.exp()).to(\"cpu\")" in (tmp_path / "run.json").read_text()
    assert "inconsistent tensor size" in " ".join(str(loaded).split())


@pytest.mark.parametrize(
    ("working", "saved"),
    [
        ("home/someone/notebooks", "../src/train.py"),
        ("home", "train.py"),
        ("elsewhere", "train.py"),
    ],
)
def test_no_path_spells_out_the_home(working, saved, tmp_path, monkeypatch):
    home = tmp_path / "home" / "someone"
    for folder in (home / "src", tmp_path / working):
        folder.mkdir(parents=True, exist_ok=True)
    run = recorded(home / "src")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path / working)
    assert set(gx.load(run.save("run.json")).nodes.file.dropna()) == {saved}


def test_torchs_message_loses_the_tensor_that_it_quotes(tmp_path):
    run = recorded(tmp_path, below="    torch.distributions.Normal(0.0, -weight * 777, True)")
    text = run.save(tmp_path / "run.json").read_text()
    assert "tensor([-777" in run._report.traces[0].failure.message
    assert "Expected parameter scale" in text and "tensor([-777" not in text


def numbers_in(path):
    """Of the samples, and the figures that could be elements."""
    tables = json.loads(path.read_text())["tables"]
    packed = (re.fullmatch(r"(f\d):(.*)", cell) for cell in tables["Stats"]["sample"])
    samples = [np.frombuffer(base64.b64decode(each[2]), each[1]) for each in packed if each]
    constants = re.findall(r"\d+\.\d+", json.dumps(tables["Call"]["constants"]))
    return np.abs(np.concatenate([*samples, np.array(constants, float)]))


WAYS_IN = [
    lambda x: x,
    lambda x: x.clone().T.contiguous().T,
    lambda x: torch.tensor(x.tolist()),
    lambda x: torch.from_numpy(x.numpy()),
    lambda x: torch.stack([torch.tensor(row) for row in x.tolist()]),
    lambda x: x.clone().requires_grad_(),
    lambda x: x + nn.Parameter(torch.zeros(())),
    lambda x: x * nn.Parameter(torch.ones(x.shape)),
    lambda x: torch.cat([x, nn.Parameter(torch.ones(x.shape))])[: len(x)],
]


@pytest.mark.parametrize("seed", range(36))
def test_no_element_of_an_input_or_a_label_is_saved_unless_asked_for(seed, tmp_path):
    rng = random.Random(seed)
    rows, width = rng.choice([1, 5, 90]), rng.choice([2, 7])
    x, y = 1000 + 1000 * torch.rand(rows, width), 3000 + 1000 * torch.rand(rows, 2)
    model = nn.Linear(width, 2)
    losses = [lambda out: F.mse_loss(out, y), lambda out: (out * y).sum(), lambda out: out.sum()]
    with gx.capture() as run:
        rng.choice(losses)(model(WAYS_IN[seed % len(WAYS_IN)](x))).backward()
    private = torch.cat([x.flatten(), y.flatten()]).numpy()
    assert not np.isin(private, numbers_in(run.save(tmp_path / "run.json")).astype("f4")).any()
    assert np.isin(
        private, numbers_in(run.save(tmp_path / "run.json", data=True)).astype("f4")
    ).any()


def test_saved_records_still_compare(tmp_path):
    def saved(run):
        return gx.load(run.save(tmp_path / "run.json"))

    def with_rows_swapped(model, x):
        return model(torch.from_numpy(x.numpy()[[1, 0, *range(2, len(x))]]))

    def with_rows_copied(model, x):
        return model(torch.from_numpy(x.numpy().copy()))

    before = saved(train())
    gx.compare(before, saved(train())).assert_same()
    gx.compare(before, train()).assert_same()
    assert "/ divisor" in only_difference(before, saved(train(divisor=2))).message
    runs = (saved(train(forward=each)) for each in (with_rows_copied, with_rows_swapped))
    assert "other data" in gx.compare(*runs).differences[0].message


def test_the_command_masks_its_files_but_not_its_output(tmp_path):
    (tmp_path / "train.py").write_text(
        "import torch\n"
        "x = torch.arange(9.0) + 1000\n"
        "(torch.nn.Linear(9, 1)(x) * float('nan')).sum().backward()  # hunter2\n"
    )
    for flags in ([], ["--data"]):
        result = gradexplorer(tmp_path, *flags, "-o", "run.json", "train.py")
        assert "hunter2" in result.stderr and "hunter2" not in text_of(tmp_path / "run.json")
        assert (1004 in numbers_in(tmp_path / "run.json")) == bool(flags)
