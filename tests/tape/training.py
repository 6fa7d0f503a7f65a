"""One small model, trained in the ways that a replay has to follow. A fault can strike any step."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

WAYS = (
    "plain",
    "dropout",
    "batch norm",
    "autocast",
    "scaler",
    "accumulation",
    "checkpoint",
    "reentrant",
    "closure",
    "by hand",
    "by data",
    "loader",
    "carried",
    "filled",
    "clipped",
)
FAULTS = "nan", "steep", "error", "zero", "cut", "frozen"


class Net(nn.Module):
    def __init__(self, way):
        super().__init__()
        extra = {"batch norm": nn.BatchNorm1d(8), "plain": nn.Identity()}.get(way, nn.Dropout(0.2))
        self.body = nn.Sequential(nn.Linear(4, 8, bias=way != "batch norm"), extra, nn.Tanh())
        self.head, self.way, self.state = nn.Linear(8, 2), way, torch.zeros(16, 8)

    def forward(self, x, fault):
        """Most faults lie in the numbers alone, so the step that has one runs no new line."""
        if self.way in ("checkpoint", "reentrant"):
            x = x.requires_grad_(self.way == "reentrant")
            hidden = checkpoint(self.body, x, use_reentrant=self.way == "reentrant")
        else:
            hidden = self.body(x)
        if self.way == "carried":
            self.state = hidden = hidden + 0.5 * self.state.detach()
        if self.way == "filled":
            rows, hidden = hidden, torch.zeros(16, 8)
            hidden[:8] = rows[:8]
            hidden[8:].copy_(rows[8:])
        if fault == "cut":
            hidden = hidden.detach()  # cut
        size = torch.tensor({"nan": -1.0, "steep": 0.0}.get(fault, 1.0))
        hidden = hidden * ((hidden.abs() + 1) * size).sqrt()  # nan steep
        hidden = hidden * torch.tensor(float(fault != "zero")) + 0.1  # zero
        columns = torch.tensor([*range(7), 99 if fault == "error" else 7])
        return self.head(hidden.index_select(1, columns))  # error


def train(way, steps, fault=None, since=None):
    """Gives the model. `since` counts backward calls."""
    torch.manual_seed(0)
    net, data = Net(way), torch.randn(16 * steps, 4)
    optimizer = None if way.startswith("by") else torch.optim.Adam(net.parameters(), 0.01)
    scaler = torch.amp.GradScaler("cpu", 64.0, growth_interval=9, enabled=way == "scaler")
    batches = DataLoader(TensorDataset(data), 16) if way == "loader" else zip(data.split(16))

    def backward(x, step):
        now = fault if fault and step >= since else None
        net.body.requires_grad_(now != "frozen")  # frozen
        half = torch.float16 if way == "scaler" else torch.bfloat16
        with torch.autocast("cpu", half, way in ("autocast", "scaler")):
            loss = F.mse_loss(net(x, now).float(), x[:, :2].detach())
        scaler.scale(loss).backward()
        return loss

    for step, (x,) in enumerate(batches):
        if way == "closure":
            optimizer.step(lambda x=x, step=step: (optimizer.zero_grad(), backward(x, step))[1])
            continue
        backward(x, step)
        if way == "clipped":
            nn.utils.clip_grad_norm_(net.parameters(), 0.5)
        if optimizer is None:
            descend(net, way)
        elif way != "accumulation" or step % 3 == 2:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    return net


def descend(net, way):
    for weight in (each for each in net.parameters() if each.grad is not None):
        if way == "by data":
            weight.data = weight.data - 0.1 * weight.grad
            weight.grad = None
        else:
            with torch.no_grad():
                weight -= 0.1 * weight.grad
            weight.grad.zero_()


def told(run):
    """What a reader is told, apart from the figures."""
    shown = (f for f in run.findings if f.severity != "note" or f._unsure)
    return run.verdict, sorted((f.kind, f.severity, str(f.location)) for f in shown)


def kept(run):
    return sorted(set(run.nodes.step))


def taped(run):
    return run._report.traces[0].taped
