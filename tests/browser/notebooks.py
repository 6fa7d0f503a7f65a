"""The cells that every front end is given."""

import nbformat

HEALTHY = """\
import torch
from torch import nn
import gradexplorer as gx

model = nn.Sequential(*(nn.Sequential(nn.Linear(2, 2), nn.ReLU()) for _ in range(20)))
for parameter in model.parameters():
    nn.init.constant_(parameter, 0.5)  # so that the gradient neither shrinks nor grows
with gx.capture() as deep:
    model(torch.ones(2)).sum().backward()
explorer = deep.widget()
explorer"""

STEEP = """\
weight = torch.tensor([0.0, 1.0, 4.0], requires_grad=True)
bias = torch.tensor([1.0, 2.0, 6.0], requires_grad=True)
with gx.capture() as run:
    root = weight.sqrt()
    loss = (root + bias * bias).sum()
    loss.backward()
run"""

SEVERED = """\
import torch
import gradexplorer as gx

weight = torch.ones(3, requires_grad=True)
with gx.capture() as run:
    hidden = weight.exp()
    loss = hidden.detach().sum()
    loss.backward()"""

TRAINING = """\
import torch
import gradexplorer as gx

torch.manual_seed(0)
model, inputs = torch.nn.Linear(4, 1), torch.randn(32, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
with gx.capture() as run:
    for _ in range(30):
        optimizer.zero_grad()
        (model(inputs) - inputs[:, :1]).square().mean().backward()
        optimizer.step()
run"""

# Named as peft names them, with every curve that a history can have.
ADAPTERS = """\
from collections import OrderedDict
import torch
from torch import nn
import gradexplorer as gx

def named(path, module):
    for name in reversed(path.split(".")):
        module = nn.Sequential(OrderedDict({name: module}))
    return module

torch.manual_seed(0)
layers = (named("attention.q_lin.lora_A.default", nn.Linear(4, 4)) for _ in range(20))
model, x = named("base_model.transformer.layer", nn.Sequential(*layers)), torch.randn(32, 4)
for layer in model.modules():
    if isinstance(layer, nn.Linear):
        nn.init.eye_(layer.weight)
optimizer = torch.optim.Adam(model.parameters(), 1e-2)
schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
with gx.capture() as run:
    for _ in range(12):
        optimizer.zero_grad()
        out = model(x)
        reconstruction_error = (out - x).square().mean()
        size_of_the_output = out.abs().mean()
        (reconstruction_error + 0.1 * size_of_the_output).backward()
        optimizer.step()
        schedule.step()
run"""


def notebook_of(*cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    return notebook
