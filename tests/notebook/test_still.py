"""The still copy of a cell that asks for a prediction."""

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.notebook.still import still_copy


def copies_after(seed, depth):
    """Of one forward pass, whose gradients are all in proportion to `seed`."""
    torch.manual_seed(0)
    model = nn.Sequential(*(nn.Sequential(nn.Linear(1, 1), nn.Tanh()) for _ in range(depth)))
    incoming = torch.tensor([seed])
    with gx.capture() as run:
        model(torch.ones(1)).backward(incoming)
    return [
        still_copy(run.widget()._view, "token", is_predicting) for is_predicting in (True, False)
    ]


@pytest.mark.parametrize(
    ("depth", "seeds"),
    [
        *((1, (1.0, seed)) for seed in (-250.0, 0.0, torch.inf, torch.nan)),
        (12, (1.0, -250.0)),
        (12, (1.0, torch.inf)),
        (12, (torch.inf, torch.nan)),
    ],
)
def test_it_does_not_depend_on_the_gradients(depth, seeds):
    (hidden, shown), (other_hidden, other_shown) = (copies_after(seed, depth) for seed in seeds)
    assert hidden == other_hidden
    assert shown != other_shown
