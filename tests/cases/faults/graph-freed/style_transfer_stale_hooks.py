"""A style-transfer notebook's second part raises 'backward through the graph a second time'."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("graph-freed",)


class Tap:
    def __init__(self, module):
        self.handle = module.register_forward_hook(self.keep)

    def keep(self, module, args, out):
        self.features = out

    def close(self):
        self.handle.remove()


def gram(x):
    flat = x.view(x.size(1), -1)
    return flat @ flat.t() / x.numel() * 1e3


def paint(image, loss_fn):
    opt = torch.optim.Adam([image], lr=0.05)
    losses = []
    for _ in range(15):
        opt.zero_grad()
        loss = loss_fn(image)
        loss.backward()
        opt.step()
        losses.append(loss.item())
    return losses


def main(fixed):
    vgg = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU()).eval().requires_grad_(False)
    photo, style = torch.rand(1, 3, 16, 16), torch.rand(1, 3, 16, 16) ** 3
    taps = [Tap(vgg[i]) for i in (1, 3)]
    vgg(photo)
    content_target = taps[1].features.data.clone()
    vgg(style)
    style_targets = [t.features.data.clone() for t in taps]

    def style_loss(x):
        vgg(x)
        return sum(F.mse_loss(gram(t.features), gram(s)) for t, s in zip(taps, style_targets))  # culprit

    def mixed_loss(x):
        return style_loss(x) + 100 * F.mse_loss(taps[1].features, content_target)

    paint(torch.rand(1, 3, 16, 16, requires_grad=True), style_loss)
    for t in taps:
        t.close()  # culprit
    if fixed:
        taps = [Tap(vgg[i]) for i in (1, 3)]
    return paint(torch.rand(1, 3, 16, 16, requires_grad=True), mixed_loss)  # culprit


def ok(losses):
    return losses[-1] < losses[0]
