"""Times whole training runs under `gx.capture()` with its defaults, against plain ones.

python benchmarks/whole_runs.py [PROGRAM...]
"""

import sys
from functools import partial

import torch
import torch.nn.functional as F
from racing import Bare, prepare, ratios
from torch import nn
from torch.utils.data import DataLoader, Dataset
from workloads import WORKLOADS

import gradexplorer as gx


class Digits(Dataset):
    def __init__(self, count):
        self.images = torch.randint(255, (count, 1, 28, 28), dtype=torch.uint8)
        self.labels = torch.randint(10, (count,))

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = (self.images[index].float() / 255 - 0.13) / 0.31
        return image.flip(-1) if torch.rand(1) < 0.5 else image, self.labels[index]


def script():
    training, validation = DataLoader(Digits(3200), 64, shuffle=True), DataLoader(Digits(800), 256)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 10)),
    )
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        model.train()
        for images, labels in training:
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
        model.eval()
        with torch.no_grad():
            sum((model(images).argmax(1) == labels).sum().item() for images, labels in validation)


def by_hand():
    """A lecture's character model, with no module and no optimizer."""
    shapes = (27, 10), (30, 200), (200,), (200, 27)
    table, hidden, bias, out = weights = [torch.randn(s).mul(0.1).requires_grad_() for s in shapes]
    text = torch.randint(27, (5000, 3))
    for _ in range(2000):
        batch = text[torch.randint(len(text), (32,))]
        scores = torch.tanh(table[batch].view(-1, 30) @ hidden + bias) @ out
        for weight in weights:
            weight.grad = None
        F.cross_entropy(scores, batch[:, -1]).backward()
        for weight in weights:
            weight.data += -0.1 * weight.grad


def rollout():
    """A policy gradient, with 100 tiny forward passes under no_grad for each update."""
    policy = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 2))
    optimizer = torch.optim.Adam(policy.parameters(), 1e-2)
    for _ in range(100):
        states, actions = torch.randn(100, 4), []
        for state in states:
            with torch.no_grad():
                choice = torch.distributions.Categorical(logits=policy(state))
                actions.append(choice.sample().item())
        taken = torch.tensor(actions)
        reward = (taken == (states[:, 0] > 0)).float() - 0.5
        optimizer.zero_grad()
        (F.cross_entropy(policy(states), taken, reduction="none") * reward).mean().backward()
        optimizer.step()


def training_of(name, steps):
    step = WORKLOADS[name]()
    optimizer = torch.optim.AdamW(step.model.parameters(), 1e-4)

    def train(count):
        for _ in range(count):
            step()
            optimizer.step()

    train(1)
    return partial(train, steps)


PROGRAMS = {
    "resnet": partial(training_of, "resnet", 200),
    "gpt2": partial(training_of, "gpt2", 200),
    "mlp": partial(training_of, "mlp", 1000),
    "script": lambda: script,
    "by_hand": lambda: by_hand,
    "rollout": lambda: rollout,
}

if __name__ == "__main__":
    prepare()
    for name in sys.argv[1:] or PROGRAMS:
        recorded, bare = ratios(PROGRAMS[name](), gx.capture, Bare)
        print(f"{name}: {recorded:.2f} × plain; a bare function mode, {bare:.2f}", flush=True)
