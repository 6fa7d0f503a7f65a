"""Times the kernel's answers to a click on GPT-2's logits, and weighs them.

python benchmarks/opening.py
"""

import json
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import gradexplorer as gx
from gradexplorer.views.page.report import ReportView


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model, tokens = GPT2LMHeadModel(GPT2Config()), torch.randint(50257, (4, 128))
    with gx.capture() as run:
        model(tokens, labels=tokens).loss.backward()
    view = ReportView(run._report)
    logits = run.nodes.id[run.nodes["shape"] == (4, 128, 50257)].iloc[-1]
    request = {"ask": "tensor", "id": logits, "output": 0, "run": "after", "firstImage": 0}
    other = {"rows": 1, "columns": 2, "at": [3, 0, 0], "window": (0, 0, 0, 0)}
    for side, slicing in (("value", None), ("value", other), ("gradient", None)):
        start = time.perf_counter()
        answer = view.answer(request | {"side": side, "slicing": slicing})
        size, seconds = len(json.dumps(answer)), time.perf_counter() - start
        shown = answer.get("problem") or answer["shape"]
        print(f"{side} {shown}: {seconds:.2f} s, {size / 1000:.0f} kB")
    print(f"the store holds {run._report.traces[0].store.size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
