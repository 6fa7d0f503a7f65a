"""What if runs a step from an accelerator on the CPU."""

import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from tests.device.devices import on_accelerators
from tests.whatif.asking import Student, as_shown


@on_accelerators
def test_a_changed_batch_gives_the_device_s_own_gradients(device):
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2)).to(device)
    x, labels = torch.randn(4, 2), torch.tensor([0, 1, 1, 0])

    def backward():
        model.zero_grad()
        loss = F.cross_entropy(model(x.to(device)), labels.to(device))
        loss.backward()
        return loss.cpu()

    with gx.capture(model) as run:
        backward()
    student = Student(run)
    assert student.problem is None
    assert "out of bounds" in student.set("labels", 0, 7)  # which would end a GPU's process
    student.set("x", 1, 3.0)
    x[0, 1] = 3.0
    assert [student.loss] == as_shown(backward())
    assert student.numbers("0.weight", "gradient") == as_shown(model[0].weight.grad.cpu())


@on_accelerators
def test_the_device_s_dropout_is_refused(device):
    weight = torch.ones(8, device=device, requires_grad=True)
    with gx.capture() as run:
        kept = F.dropout(weight)
        kept.sum().backward()
    assert "`kept` cannot be repeated" in Student(run).problem
