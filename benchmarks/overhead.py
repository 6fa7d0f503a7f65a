"""Times a recorded training step against a plain one and `detect_anomaly`, on one thread.

    python benchmarks/overhead.py [WORKLOAD...]

The variants take turns in a shuffled order, and each ratio is the median of those within a round,
so a machine whose speed drifts treats all alike. A recorded step includes its findings.
torchlens patches torch for good, so if it is installed it gets a process of its own.
"""

import gc
import importlib.util
import random
import statistics
import subprocess
import sys
import time
import warnings

import torch
from workloads import WORKLOADS

import gradexplorer as gx

ROUNDS = {"mlp": 200, "resnet": 40, "gpt2": 40}
WARM_UP = 3


def plain(step):
    step()


def anomaly(step):
    with warnings.catch_warnings(action="ignore"), torch.autograd.detect_anomaly():
        step()


def full(step):
    with gx.capture() as run:
        step()
    run.assert_healthy()


def no_stats(step):
    with gx.capture(stats=False) as run:
        step()
    run.assert_healthy()


def torchlens(step):
    import torchlens

    step.model.zero_grad()
    options = torchlens.options.CaptureOptions(save_grads=True, backward_ready=True)
    log = torchlens.trace(step.model, step.inputs, capture=options)
    step.loss(log[log.output_layers[0]].out).backward()


def race(name, variants, rounds):
    """Each variant's seconds in each round."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    step, order = WORKLOADS[name](), random.Random(0)
    seconds = {variant: [] for variant in variants}
    for _ in range(WARM_UP + rounds):
        for variant in order.sample(variants, len(variants)):
            start = time.process_time()
            variant(step)
            gc.collect(1)  # each pays for its own garbage
            seconds[variant].append(time.process_time() - start)
    return {variant: taken[WARM_UP:] for variant, taken in seconds.items()}


def ratio(seconds, base):
    return statistics.median(a / b for a, b in zip(seconds, base, strict=True))


def report(name):
    seconds = race(name, [plain, anomaly, full, no_stats], ROUNDS[name])
    print(f"{name}: a plain step takes {statistics.median(seconds[plain]) * 1000:.1f} ms")
    for variant in (anomaly, full, no_stats):
        print(
            f"  {variant.__name__:9} {ratio(seconds[variant], seconds[plain]):6.2f} × plain"
            f"{ratio(seconds[variant], seconds[anomaly]):8.2f} × detect_anomaly",
            flush=True,
        )
    if importlib.util.find_spec("torchlens"):
        subprocess.run([sys.executable, __file__, "--torchlens", name], check=True, timeout=1800)


def report_torchlens(name):
    before = statistics.median(race(name, [plain], 10)[plain])
    traced = statistics.median(race(name, [torchlens], 5)[torchlens])
    print(f"  torchlens {traced / before:6.2f} × plain")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--torchlens"]:
        report_torchlens(sys.argv[2])
    else:
        for workload in sys.argv[1:] or WORKLOADS:
            report(workload)
