"""An edit changes what it must, and leaves the rest of the file as the user saved it."""

import ast
import random
import subprocess

import pytest

import gradexplorer as gx
from gradexplorer.model.diffs import rows_of, unified
from tests.diagnosis.harness import alarms
from tests.fixes.edited import HEAD, added, first_fix, run_file, written

LOOP = """\
net = nn.Linear(3, 1)  # a naïve model
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(3, 8, 3):
    é = net(x).square().mean()
    # learn from it
    é.backward()  # à la carte
    opt.step()
"""
CURED = LOOP.replace("    # learn", "    opt.zero_grad()\n    # learn")
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "form feed": lambda text: f"\f\n{text}".encode(),
    "mixed ends": lambda text: text.replace("\n", "\r\n", 2).encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_git_applies_the_diff_and_all_other_bytes_stay(way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my modèle.py"
    path.write_bytes(SAVED_AS[way](HEAD + LOOP))
    fix = first_fix(path)
    subprocess.run(
        ["git", "apply"], input=fix.diff.encode(), check=True, capture_output=True, timeout=180
    )
    assert path.read_bytes() == SAVED_AS[way](HEAD + CURED)
    assert fix.files == {str(path): path.read_bytes().decode("utf-8-sig")}


STEP = "w = torch.tensor([0.0, 2.0], requires_grad=True)\n{}\n"
EDITS = [
    ("(2 * (w + 1).detach()).sum().backward()", "(2 * (w + 1)).sum().backward()"),
    ("(w * w).sqrt().sum().backward()", "(w * w + 1e-8).sqrt().sum().backward()"),
    ("torch.sqrt(w).sum().backward()", "torch.sqrt(w + 1e-8).sum().backward()"),
    ("(1 / w).sum().backward()", "(1 / w.clamp(min=1e-8)).sum().backward()"),
    ("torch.tensor(w.sum().item(), requires_grad=True).backward()", "w.sum().backward()"),
    ("(200 * w).softmax(0).log().sum().backward()", "(200 * w).log_softmax(0).sum().backward()"),
    ("torch.log(1 + torch.exp(60 * w)).sum().backward()", "F.softplus(60 * w).sum().backward()"),
    ("(w * 2).backward()", "(w * 2).sum().backward()"),
    ("y = w.exp(); y *= w - 1; y += 0\ny.sum().backward()", "y = w.exp(); y = y * (w - 1); y += 0"),
    ("torch.tensor([[w[0], 1], [0, w[1]]]).sum().backward()",
     "torch.stack([torch.stack([w[0], torch.full_like(w[0], 1)]), "
     "torch.stack([torch.full_like(w[0], 0), w[1]])]).sum().backward()"),
]  # fmt: skip


@pytest.mark.parametrize(("line", "edited"), EDITS)
def test_brackets_and_operands_are_right(line, edited, tmp_path):
    assert added(first_fix(written(tmp_path, STEP.format(line)))) == [edited]


@pytest.mark.parametrize(
    ("head", "spelt"),
    [
        ("import torch\n", "torch.nn.functional.softplus"),
        ("import torch\nfrom torch import nn\n", "nn.functional.softplus"),
        ("import torch\nfrom torch.nn import functional as G\nF = 3\n", "G.softplus"),
    ],
)
def test_it_uses_the_files_own_names_for_torch(head, spelt, tmp_path):
    path = written(tmp_path, STEP.format("(60 * w).exp().log1p().sum().backward()"), head=head)
    assert added(first_fix(path)) == [f"{spelt}(60 * w).sum().backward()"]


@pytest.mark.parametrize(
    ("given", "rate", "edited"),
    [
        ("config = {'rate': 1e-7}", "config['rate']", "config = {'rate': "),
        ("class Config:\n    lr: float = 1e-7", "Config.lr", "lr: float = "),
        (
            "import argparse\np = argparse.ArgumentParser()\n"
            "p.add_argument('--base-lr', default=1e-7)",
            "p.parse_args([]).base_lr",
            "p.add_argument('--base-lr', default=",
        ),
        ("base = 1e-6", "base / 10", "opt = torch.optim.Adam(net.parameters(), "),
    ],
)
def test_a_rate_is_changed_where_its_number_is(given, rate, edited, tmp_path):
    body = f"""{given}
net, x = nn.Linear(4, 1), torch.randn(32, 4)
opt = torch.optim.Adam(net.parameters(), {rate})
for _ in range(40):
    opt.zero_grad()
    F.mse_loss(net(x), x[:, :1]).backward()
    opt.step()
"""
    fix = first_fix(written(tmp_path, body))
    assert len(added(fix)) == 1 and added(fix)[0].startswith(edited)
    assert run_file(written(tmp_path, *fix.files.values(), "new.py", "")).verdict == "healthy"


def test_no_fix_would_lose_a_comment(tmp_path):
    body = STEP.format("torch.tensor(\n    w.sum(),\n    device='cpu',  # keep this\n).backward()")
    assert alarms(run_file(written(tmp_path, body)))[0].fixes == ()


def test_a_file_that_has_changed_since_it_was_compiled_has_no_fix(tmp_path):
    body = STEP.format("open(__file__, 'a').write('x = 1\\n')\nw.detach().sum().backward()")
    (finding,) = run_file(written(tmp_path, body)).findings
    assert (finding.kind, finding.fixes) == ("graph-cut", ())


def test_an_installed_library_is_never_edited(tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    written(packages, "def loss(w):\n    return w.detach().sum()\n", "scoring_library.py")
    monkeypatch.syspath_prepend(packages)
    body = STEP.format("import scoring_library\nscoring_library.loss(w).backward()")
    (finding,) = run_file(written(tmp_path, body)).findings
    assert (finding.kind, finding.fixes) == ("graph-cut", ())


def test_only_what_was_tried_says_so(tmp_path):
    untried = run_file(written(tmp_path, LOOP))
    assert untried.findings[0].fixes[0].tried is None and "= tried" not in str(untried)
    body = "a, b = nn.Linear(2, 2), nn.Linear(2, 1)\n"
    body += "opt = torch.optim.SGD([*a.parameters(), *b.parameters()])\n"
    body += "b(a(torch.randn(4, 2)).detach()).sum().backward()\nopt.step()\n"
    tried = run_file(written(tmp_path, body, "cut.py"))
    assert (
        "the gradient reaches 2 more weights, and the loss is unchanged"
        in tried.findings[0].fixes[0].tried
    )
    assert "+b(a(torch.randn(4, 2))).sum().backward()" in str(tried) and "= tried: " in str(tried)


@pytest.mark.parametrize("suffix", [".json", ".html"])
def test_a_saved_fix_holds_no_secret_and_not_the_file(suffix, tmp_path):
    secret = "TOKEN = '''a\nb\nc\nd\nhunter2'''\nw.detach().sum().backward()  # hunter3\n"
    run = run_file(written(tmp_path, "far_away = 1\n" + "\n" * 9 + STEP.format(secret)))
    assert "hunter2" in run.findings[0].fixes[0].diff
    assert run.save(tmp_path / f"run{suffix}").stat().st_size
    loaded = gx.load(gx.load(run.save(tmp_path / "a.json")).save(tmp_path / "b.json"))
    saved = (tmp_path / "b.json").read_text()
    assert "hunter" not in saved and "far_away" not in saved
    fix = loaded.findings[0].fixes[0]
    assert fix.files == {} and "+w.sum().backward()  # *******" in fix.diff
    assert fix.tried == run.findings[0].fixes[0].tried is not None


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_of_a_diff_are_its_changes_at_their_lines(seed):
    draw = random.Random(seed)
    words = ["-- a/x", "++ b/x", "@@ -1 +1 @@", "", " y", "z = 1", "\\"]
    old, new = ([draw.choice(words) for _ in range(draw.randrange(1, 25))] for _ in range(2))
    rows = rows_of(unified("a b.py", "\n".join(old) + "\n", "\n".join(new) + "\n"))
    assert all(row.file == "a b.py" for row in rows)
    assert all(row.text == (old if row.sign == "-" else new)[row.lineno - 1] for row in rows)
    signs = [row.sign for row in rows]
    assert signs.count("+") - signs.count("-") == len(new) - len(old)


def test_a_layer_goes_into_a_sequential_on_a_line_of_its_own(tmp_path):
    body = """
    net = nn.Sequential(
        nn.Linear(2, 16),  # wide
        nn.Linear(16, 1),
    )
    x = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    opt = torch.optim.Adam(net.parameters(), 0.05)
    for _ in range(60):
        opt.zero_grad()
        F.mse_loss(net(x), (x.sum(1, keepdim=True) == 1).float()).backward()
        opt.step()
    """
    (text,) = first_fix(written(tmp_path, body)).files.values()
    assert "# wide\n    nn.ReLU(),\n    nn.Linear(16, 1),\n" in text and ast.parse(text)


@pytest.mark.parametrize(("given", "is_moved"), [("net.parameters()", True), ("listed", False)])
def test_an_optimizer_is_not_moved_if_its_list_would_stay_the_same(given, is_moved, tmp_path):
    body = f"""
    net = nn.Sequential(nn.Linear(2, 2))
    listed = list(net.parameters())
    opt = torch.optim.SGD({given}, 0.1)
    net.append(nn.Linear(2, 1))
    net(torch.randn(4, 2)).square().mean().backward()
    opt.step()
    """
    (finding,) = alarms(run_file(written(tmp_path, body)))
    assert finding.kind == "not-optimized" and bool(finding.fixes) == is_moved


@pytest.mark.parametrize(
    ("line", "has_fix"), [("pass", True), ("opt.param_groups[0].update(lr=1e-8)", False)]
)
def test_a_rate_is_not_changed_if_an_unknown_line_overwrites_it(line, has_fix, tmp_path):
    body = f"""
    net, x = nn.Linear(4, 1), torch.randn(32, 4)
    opt = torch.optim.SGD(net.parameters(), 1e-7)
    {line}
    for _ in range(60):
        opt.zero_grad()
        F.mse_loss(net(x), 3 * x[:, :1]).backward()
        opt.step()
    """
    (finding,) = alarms(run_file(written(tmp_path, body)))
    assert finding.kind == "update-size" and bool(finding.fixes) == has_fix
