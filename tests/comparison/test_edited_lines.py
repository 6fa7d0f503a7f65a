"""A difference shows the line that was edited, as it is and as it was."""

import runpy

import pytest

import gradexplorer as gx
from tests.comparison.programs import line_of

HEAD = "import contextlib, torch\nfrom torch import nn\nimport gradexplorer as gx\n"
STEP = """
x = torch.randn(32, 8)
with gx.capture() as run:
    model(x).square().mean().backward()
"""
SEQUENTIAL = """torch.manual_seed(0)
model = nn.Sequential(
    nn.Linear(8, 16),
    nn.ReLU(),
    nn.Dropout(0.1),
    nn.Linear(16, 2),
)"""
CLASS = """torch.manual_seed(0)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 16)
        self.act = nn.ReLU()
        self.drop = nn.Dropout(0.1)
    def forward(self, x):
        return self.drop(self.act(self.layer(x)))
model = Net()"""
TRANSFORMER = """torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1)
model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)"""
DRAW = """
mean = torch.zeros(3, requires_grad=True)
with contextlib.suppress(RuntimeError), gx.capture() as run:
    action = torch.distributions.Normal(mean, 1.0).sample()
    loss = action.square().sum()
    loss.backward()
"""
SEEDED_DRAW = f"torch.manual_seed(0){DRAW}"
EDITS = {
    "dropout in a Sequential": (SEQUENTIAL + STEP, "0.1", "0.3"),
    "activation in a Sequential": (SEQUENTIAL + STEP, "ReLU", "GELU"),
    "dropout in a class": (CLASS + STEP, "0.1", "0.3"),
    "activation in a class": (CLASS + STEP, "ReLU", "GELU"),
    "inside one of torch's layers": (TRANSFORMER + STEP, "0.1", "0.3"),
    "rsample": (SEEDED_DRAW, ".sample", ".rsample"),
    "rsample undone": (SEEDED_DRAW.replace(".sample", ".rsample"), ".rsample", ".sample"),
    "rsample with no seed": (DRAW, ".sample", ".rsample"),
}


def record(source, path):
    path.write_text(HEAD + source)
    return runpy.run_path(str(path))["run"]


@pytest.mark.parametrize("name", EDITS)
def test_the_edited_line_old_and_new(name, tmp_path):
    source, old, new = EDITS[name]
    before = record(source, tmp_path / "before.py")
    comparison = gx.compare(before, record(source.replace(old, new), tmp_path / "after.py"))
    first = comparison.differences[0]
    earlier = [line_of(each) for each in first.related if each.label == "before"]
    assert new in line_of(first.location), str(comparison)
    assert len(earlier) == 1 and old in earlier[0], str(comparison)


def test_a_layer_that_is_newly_called_is_shown_at_its_call(tmp_path):
    before = record(CLASS.replace("self.act(self", "(self") + STEP, tmp_path / "before.py")
    first = gx.compare(before, record(CLASS + STEP, tmp_path / "after.py")).differences[0]
    assert "return self.drop" in line_of(first.location)
