"""Times someone's script, unedited, up to its 200th backward call.

python benchmarks/any_script.py train.py [ARGUMENT...]
"""

import contextlib
import os
import runpy
import sys
from functools import partial

import torch
from racing import prepare, ratios

import gradexplorer as gx

STEPS = 200


class Enough(BaseException):
    pass


def run(steps):
    left, backward = iter(range(steps)), torch.autograd.backward

    def counted(*args, **kwargs):
        if next(left, None) is None:
            raise Enough
        return backward(*args, **kwargs)

    torch.autograd.backward = counted
    try:
        with (
            contextlib.suppress(Enough),
            open(os.devnull, "w") as sink,
            contextlib.redirect_stdout(sink),
        ):
            runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        torch.autograd.backward = backward


if __name__ == "__main__":
    del sys.argv[0]
    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
    prepare()
    run(1)  # for its imports
    default, whole = ratios(partial(run, STEPS), gx.capture, partial(gx.capture, every=1))
    print(f"{' '.join(sys.argv)}: {default:.2f} × plain by default, {whole:.2f} with every=1")
