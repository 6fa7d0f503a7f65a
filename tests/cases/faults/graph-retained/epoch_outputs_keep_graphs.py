"""A depth trainer's memory climbs through each epoch and drops at its end."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("graph-retained",)


class Wrapper(nn.Module):
    def __init__(self):
        super().__init__()
        self.depth = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ELU(), nn.Conv2d(8, 1, 3, padding=1))

    def training_step(self, image):
        loss = F.l1_loss(self.depth(image), image.mean(1, keepdim=True))
        return {"loss": loss, "metrics": {"photometric": loss.detach()}}


def train_epoch(module, batches, opt, fixed):
    outputs = []
    for batch in batches:
        opt.zero_grad()
        output = module.training_step(batch)
        output["loss"].backward()
        opt.step()
        if fixed:
            output["loss"] = output["loss"].detach()
        outputs.append(output)  # culprit
    return outputs


def main(fixed):
    module = Wrapper()
    opt = torch.optim.Adam(module.parameters(), lr=3e-3)
    for _epoch in range(2):
        outputs = train_epoch(module, torch.rand(60, 4, 3, 12, 12), opt, fixed)
        print(sum(o["loss"].item() for o in outputs) / len(outputs))
    return sum(o["loss"].grad_fn is not None for o in outputs)


def ok(graphs_held):
    return graphs_held == 0
