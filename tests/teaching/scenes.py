"""Runs that a teacher would put on the projector."""

from contextlib import suppress

import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from tests.teaching.test_notebooks import claims, read


def runs_of(path, folder):
    """Each run that a notebook records, without a kernel."""
    return (run for _, _, run in cells_of(path, folder))


def cells_of(path, folder, snapshot=dict):
    """Each cell that records: its source, a snapshot of the names before it, and its run."""
    names = {}
    for cell in read(path).cells:
        if cell.cell_type != "code" or cell.source.startswith("%%"):
            continue
        lines = [line for line in cell.source.splitlines() if not line.startswith("%")]
        source = "\n".join(lines).replace("import workshop", "from notebooks import workshop")
        script = folder / f"{cell.id}.py"
        failure = "raises-exception" in cell.metadata.get("tags", [])
        script.write_text(source, encoding="utf-8")
        before = snapshot(names)
        with suppress(*[RuntimeError] * failure):
            exec(compile(source, script, "exec"), names)
        if claims(cell):
            yield source, before, names["run"]


def tiny_cnn():
    conv, norm, head = nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.Linear(8, 3)
    image, label = torch.rand(1, 1, 4, 4, requires_grad=True), torch.tensor([1])
    with gx.capture() as run:
        maps = conv(image)
        active = norm(maps).relu()
        pooled = F.max_pool2d(active, 2)
        features = F.dropout(pooled.flatten(1), 0.25)
        loss = F.cross_entropy(head(features), label)
        loss.backward()
    return run


def attention_head():
    embed, norm, project = nn.Embedding(5, 4), nn.LayerNorm(4), nn.Linear(4, 4)
    to_query, to_key = nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False)
    tokens, future = torch.tensor([1, 3, 1]), torch.ones(3, 3).triu(1).bool()
    with gx.capture() as run:
        x = norm(embed(tokens))
        query, key, value = to_query(x), to_key(x), project(x)
        scores = (query @ key.T / 2).masked_fill(future, -torch.inf)
        by_hand = scores.softmax(-1) @ value
        fused = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        loss = torch.cat([by_hand, fused], dim=1).square().mean()
        loss.backward()
    return run


def wider_layers():
    """Tensors as large as can be listed, and a layer with many operands."""
    linear, attention = nn.Linear(16, 8), nn.MultiheadAttention(8, 2)
    with gx.capture() as run:
        x = linear(torch.randn(8, 16, requires_grad=True))
        attention(x, x, x)[0].sum().backward()
    return run
