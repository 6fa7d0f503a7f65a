"""Times the way from the end of a recorded block to a picture, on large graphs.

    python benchmarks/pictures.py

Each figure is the median over fresh processes, so it includes what a first use imports.
"""

import json
import statistics
import subprocess
import sys
import time

REPEATS = 5


def mlp(torch):
    layers = [layer for _ in range(6) for layer in (torch.nn.Linear(8, 8), torch.nn.Tanh())]
    model, batch = torch.nn.Sequential(*layers), torch.randn(16, 8)
    return lambda: model(batch).square().mean().backward()


def gpt2(torch):
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config())
    tokens = torch.randint(1000, (1, 32))
    return lambda: model(tokens, labels=tokens, use_cache=False).loss.backward()


def recurrent(torch, length):
    cell, series = torch.nn.RNNCell(4, 8), torch.randn(length, 2, 4)

    def step():
        hidden = torch.zeros(2, 8)
        loss = 0
        for sample in series:
            hidden = cell(sample, hidden)
            loss = loss + hidden.square().mean()
        loss.backward()

    return step


WORKLOADS = {
    "MLP, 6 layers": mlp,
    "GPT-2, 12 layers": gpt2,
    "RNN cell × 300": lambda torch: recurrent(torch, 300),
    "RNN cell × 3,000": lambda torch: recurrent(torch, 3000),
}


def measure(name):
    import ipykernel.ipkernel  # noqa: F401  a notebook has this loaded already
    import torch

    import gradexplorer as gx

    torch.set_num_threads(1)
    torch.manual_seed(0)
    step = WORKLOADS[name](torch)
    start = time.perf_counter()
    with gx.capture() as run:
        step()
        end_of_block = time.perf_counter()
    widget = run.widget()
    json.dumps(widget.get_state())
    drawn = time.perf_counter()

    first = widget._page["first"]
    folding = widget._view.first.folding
    folded = [item for item in folding.visible(folding.initial) if hasattr(item, "children")]
    largest = max(folded, key=lambda group: group.size)
    request = {"ask": "picture", "step": first["key"], "open": first["picture"]["open"]}
    before = time.perf_counter()
    picture = widget._view.answer(request | {"action": "open", "target": largest.id})
    opened = time.perf_counter()
    assert first["picture"]["svg"] and largest.id in picture["open"]

    from gradexplorer.views import export

    size = len(export.html(run._report))
    return {
        "nodes": first["size"],
        "in sight": len(folding.visible(folding.initial)),
        "first picture, s": drawn - end_of_block,
        "block and picture, s": drawn - start,
        "open a group, s": opened - before,
        "save HTML, s": time.perf_counter() - opened,
        "HTML, kB": round(size / 1000),
    }


def main():
    runs = {name: [] for name in WORKLOADS}
    for _ in range(REPEATS):
        for name in WORKLOADS:
            output = subprocess.check_output([sys.executable, __file__, name], timeout=1800)
            runs[name].append(json.loads(output.splitlines()[-1]))
    columns = list(next(iter(runs.values()))[0])
    print("| |", " | ".join(columns), "|")
    print("| --- " * (len(columns) + 1) + "|")
    for name, results in runs.items():
        medians = (statistics.median(result[column] for result in results) for column in columns)
        cells = (
            f"{median:,}" if isinstance(median, int) else f"{median:.2f}" for median in medians
        )
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
