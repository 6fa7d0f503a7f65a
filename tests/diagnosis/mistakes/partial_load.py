import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, fit, labels, mlp, sgd


def keys_with_the_wrappers_prefix(fixed):
    saved = {("" if fixed else "module.") + key: x for key, x in mlp().state_dict().items()}
    net = mlp()
    net.load_state_dict(saved, strict=False)  # at fault
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def head_renamed_before_serving(fixed):
    trained = nn.ModuleDict({"body": mlp(4, 4), "fc": nn.Linear(4, 2)})
    fit(sgd(trained), lambda: F.cross_entropy(trained.fc(trained.body(batch())), labels()))
    served = nn.ModuleDict({"body": mlp(4, 4), "head": nn.Linear(4, 2)})
    served.load_state_dict(trained.state_dict(), strict=False)  # at fault
    if fixed:
        served.head.load_state_dict(trained.fc.state_dict())
    with torch.no_grad():
        served.head(served.body(batch()))
