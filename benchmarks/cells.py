"""In a real kernel: the live view's share of a training cell, and what `on` adds after a cell.

python benchmarks/cells.py [WORKLOAD...]
"""

import sys
from pathlib import Path

from jupyter_client.manager import run_kernel
from workloads import WORKLOADS

SETUP = """
import time, torch
from workloads import WORKLOADS
from gradexplorer.capture.pacing.progress import Progress
from gradexplorer.notebook.live import LiveView
from gradexplorer.session import Session

torch.set_num_threads(1)
spent = {"live": 0.0, "end": 0.0}

def timed(owner, name, account):
    method = getattr(owner, name)
    def wrapper(*args):
        began = time.perf_counter()
        method(*args)
        spent[account] += time.perf_counter() - began
    setattr(owner, name, wrapper)

for name in ("analysed", "taped", "deliver"):  # the last of which draws
    timed(Progress, name, "live")
timed(LiveView, "step_closed", "live")
timed(Session, "_cell_ended", "end")
%load_ext gradexplorer
"""
MAKE = """
step = WORKLOADS[{name!r}]()
optimizer = torch.optim.AdamW(step.model.parameters(), 1e-4)
def train(seconds):
    spent.update(live=0.0, end=0.0)
    began = time.perf_counter()
    while True:
        step()
        optimizer.step()
        if (took := time.perf_counter() - began) > seconds:
            return took
"""
SECONDS = 30


def measure(client, name):
    def run(source):
        printed = []
        reply = client.execute_interactive(
            source,
            output_hook=lambda message: printed.append(message["content"].get("text", "")),
            timeout=600,
        )
        assert reply["content"]["status"] == "ok", reply["content"].get("evalue")
        return "".join(printed)

    run("%gradexplorer on" + MAKE.format(name=name))
    run("train(0)")
    after_one = float(run("print(spent['end'])"))
    run(f"took = train({SECONDS})")
    share, after_many = map(float, run("print(spent['live'] / took, spent['end'])").split())
    print(
        f"{name}: the live view takes {share:.1%} of {SECONDS} s. A cell ends {after_one:.2f} s "
        f"later after one step, and {after_many:.2f} s after that training."
    )


if __name__ == "__main__":
    with run_kernel(cwd=Path(__file__).parent) as client:
        client.execute_interactive(SETUP, timeout=600)
        for name in sys.argv[1:] or WORKLOADS:
            measure(client, name)
