"""Hundreds of mixed cells, in two kernels: with recording on, and without."""

import random

from tests.hosts.kernels import kernel
from tests.notebook.conftest import IMPORTS
from tests.notebook.steps import BACKWARD, CUT, FORWARD, MODEL, STEEP, STEP, TRAIN

CELLS = [
    *[MODEL, FORWARD, BACKWARD, STEP, FORWARD + BACKWARD, CUT, STEEP],
    TRAIN.replace("100", "40") + "print(loss.item())",
    "encoder.append(nn.Dropout(0.1)).append(nn.BatchNorm1d(8));",
    "optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], 0.01)",
    "with torch.no_grad():\n    print(head(encoder(torch.randn(5, 4))).tolist())",
    "print(pd.DataFrame(head.weight.detach().numpy()).sum().sum())",
    "print(torch.rand(1).item(), head.bias.grad)",
    "big = torch.randn(500, 500, requires_grad=True)\n(big @ big).mean().backward()\ndel big",
    "print(torch.autograd.grad(head.bias.pow(3).sum(), head.bias, create_graph=True))",
    "hidden = encoder(x)\nhidden += 1\nhidden.sum().backward()",
    "head.weight.numpy()",
    "undefined",
]
WEIGHTS = "print([p.tolist() for p in [*encoder.parameters(), *head.parameters()]], torch.rand(1))"
HELD = """\
gc.collect()
kinds = (type(each) for each in gc.get_objects())
print(sum(str(kind.__module__).startswith("gradexplorer") for kind in kinds))
"""
# With the variables and the last traceback go all the tensors, unless the recorder holds some.
TENSORS = """\
encoder = head = optimizer = x = y = loss = hidden = weight = None
try:
    1 / 0
except ZeroDivisionError:
    get_ipython().showtraceback()
gc.collect()
print([t.shape for t in gc.get_objects() if type(t) in (torch.Tensor, nn.Parameter)])
"""


def outcome_of(ran):
    errors = [(each["ename"], each["evalue"]) for each in ran.contents("error")]
    return ran.status, ran.text, ran.results, errors


def test_200_cells_give_the_same_results_in_bounded_memory(packages):
    choose, held = random.Random(0).choice, []
    with kernel(*packages) as plain, kernel(*packages) as recorded:
        recorded("%load_ext gradexplorer\n%gradexplorer on run")
        for source in [f"{IMPORTS}import gc, pandas as pd", MODEL]:
            assert plain(source).status == recorded(source).status == "ok"
        for count in range(1, 201):
            source = choose(CELLS) + f"\n# edit {count}" * (count % 3 == 0)
            assert outcome_of(recorded(source)) == outcome_of(plain(source)), (count, source)
            if count % 50 == 0:
                for source in (WEIGHTS, MODEL, TRAIN, TENSORS, MODEL):
                    assert recorded(source).text == plain(source).text
                held.append(int(recorded(HELD).text))
        assert recorded("run").explorers == 1
    assert held[-1] < 1.5 * held[1], held
