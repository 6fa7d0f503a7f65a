"""Finds a sample that depends on others, a position that sees its target, and unread features."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from gradexplorer.capture.probe.passes import Kept
from gradexplorer.capture.probe.reach import Point, Reach, Support, find_prediction
from gradexplorer.capture.tape.script import Entry, Slot
from gradexplorer.model.trace import Backward, Leak, Probe
from gradexplorer.operations import has

_FEWEST_SAMPLES, _FEWEST_POSITIONS, _FEWEST_TARGETS = 3, 4, 12
_MATCH = 0.97  # of the targets, to be the data moved along

Supports = dict[Point, Support]


class _Alignment(NamedTuple):
    """The targets are the data, `shift` places further along `dim`."""

    dim: int
    shift: int
    position: int  # of one target that counts
    target: int  # the place of the same one among all targets, in row-major order


def find_leaks(tape: Kept, backward: Backward, probe: Probe) -> bool:
    """Whether there was a prediction, and data, to ask about."""
    found = find_prediction(tape, backward)
    if found is None:
        return False
    loss, prediction = found
    reach = Reach(tape, loss, prediction)
    if not reach.data or not reach.prediction.requires_grad or not reach.prediction.numel():
        return False
    probe.leaks = (*_between_samples(reach), *(_from_targets(reach, loss) if loss else ()))
    supports = reach.supports(torch.rand_like(reach.prediction) + 0.5)
    for slot, numbers in reach.data.items():
        if slot.value and numbers.is_floating_point() and numbers.ndim == 2:
            size, read = supports.get((None, slot), [(0, [])])[-1]
            if len(read) < size:
                probe.unread[slot.value] = tuple(sorted(set(range(size)) - set(read)))
    return True


def _between_samples(reach: Reach) -> Iterator[Leak]:
    shape = reach.prediction.shape
    if not shape or shape[0] < _FEWEST_SAMPLES:
        return
    places = tuple(size - 1 for size in shape), tuple((size - 1) // 2 for size in shape)
    last, middle = (reach.supports(_only(reach.prediction, place)) for place in places)

    def own_dims(point: Point) -> list[int]:
        """The sizes of the dimensions along which each of the two reaches only its own index."""
        pairs = zip(last[point], middle[point], strict=True)
        return [size for (size, one), (_, two) in pairs if len(one) == len(two) == 1 and one != two]

    seen = last.keys() & middle.keys()
    for entry in reach.mixers:
        result = entry, entry.outputs[0]
        if entry.call is None or has(entry.call, "layer") or result not in seen:
            continue
        if shape[0] not in own_dims(result):
            continue
        for slot in entry.inputs:
            if (entry, slot) not in seen or shape[0] in own_dims((entry, slot)):
                continue
            data = [(None, source) for source in reach.sources[slot] if (None, source) in seen]
            others = _others(last[entry, slot], shape[0])
            is_batch = any(_is_batch(entry, last[point], shape[0]) for point in data)
            if is_batch and others and not any(map(own_dims, data)):
                yield Leak("samples", entry.call, shape[0] - 1, others, shape[0])
                return


def _is_batch(entry: Entry, data: Support, samples: int) -> bool:
    """One sequence alone has no samples to mix, and its positions are meant to be."""
    sizes = [size for size, _ in data[:-1] if size > 1]
    return samples in sizes and (len(sizes) > 1 or not has(entry.call, "sequence"))


def _others(support: Support, samples: int) -> int:
    """How many other samples the gradient reaches."""
    rows = support[:-1] or support  # the last of several dimensions holds features
    return max((len(reached) - 1 for size, reached in rows if size == samples), default=0)


def _from_targets(reach: Reach, loss: Entry) -> list[Leak]:
    """An encoder may see the whole of what its decoder is to write, so all such data must leak."""
    targets = next(slot.given for slot in loss.inputs[:2] if slot.given is not None)
    leaks = []
    for slot, numbers in reach.data.items():
        if alignments := list(_alignments(numbers, targets)):
            found = (_leak_along(reach, loss, slot, targets, each) for each in alignments)
            leaks.append(next(filter(None, found), None))
    return [leak for leak in leaks[:1] if leak and all(leaks)]


def _leak_along(
    reach: Reach, loss: Entry, slot: Slot, targets: Tensor, alignment: _Alignment
) -> Leak | None:
    dim, shift, position, index = alignment
    weights = _of_target(reach.prediction, targets, index)
    supports = {} if weights is None else reach.supports(weights)
    if (None, slot) not in supports or loss.call is None:
        return None
    size, reached = supports[None, slot][dim]
    if shift and position + shift in reached:
        mixer = _looks_ahead(reach, supports, size, position)
        later = sum(each > position for each in reached)
        if mixer is None and targets.is_floating_point():
            return None  # one feature may well be predicted from the next
        return Leak("future", (mixer and mixer.call) or loss.call, position, later, size)
    if not shift and reached[0] < reached[-1] == position:
        return Leak("unshifted", loss.call, position, len(reached) - 1, size)
    return None


def _alignments(data: Tensor, targets: Tensor) -> Iterator[_Alignment]:
    """Real numbers that equal their targets are an autoencoder's, and so must be shifted."""
    is_real = data.is_floating_point()
    if is_real != targets.is_floating_point() or data.device != targets.device:
        return
    if data.ndim not in ((3,) if is_real else (1, 2)):  # no batch of sequences
        return
    for dim, size in enumerate(data.shape):
        for length in (size, size - 1) if size >= _FEWEST_POSITIONS else ():
            shape = [*data.shape[:dim], length, *data.shape[dim + 1 :]]
            if math.prod(shape) != targets.numel():
                continue
            laid_out = targets.reshape(shape)
            counts = torch.ones_like(laid_out, dtype=torch.bool) if is_real else laid_out >= 0
            same, following = (_matches(data, laid_out, counts, dim, shift) for shift in (0, 1))
            counts.narrow(dim, 0, 1).fill_(False)
            counts.narrow(dim, size - 2, length - size + 2).fill_(False)
            if same != following and (following or not is_real) and counts.any():
                indices = counts.reshape(-1).nonzero()
                index = int(indices[len(indices) // 8])
                position = index // math.prod(shape[dim + 1 :]) % length
                yield _Alignment(dim, int(following), position, index)


def _matches(data: Tensor, targets: Tensor, counts: Tensor, dim: int, shift: int) -> bool:
    length = min(data.shape[dim] - shift, targets.shape[dim])
    counts = counts.narrow(dim, 0, length)
    equal = (data.narrow(dim, shift, length) == targets.narrow(dim, 0, length)) & counts
    return int(equal.sum()) >= max(_MATCH * int(counts.sum()), _FEWEST_TARGETS)


def _of_target(prediction: Tensor, targets: Tensor, index: int) -> Tensor | None:
    """Picks the prediction of one target. Where it has classes, they are its second dimension."""
    place = tuple(int(each) for each in torch.unravel_index(torch.tensor(index), targets.shape))
    if prediction.shape == targets.shape:
        return _only(prediction, place)
    has_classes = prediction.shape[:1] + prediction.shape[2:] == targets.shape
    return _only(prediction, (place[0], 0, *place[1:])) if has_classes else None


def _looks_ahead(reach: Reach, supports: Supports, size: int, position: int) -> Entry | None:
    """The call whose result at this position first draws on later ones."""

    def is_ahead(entry: Entry, slot: Slot) -> bool:
        ends = [reached[-1] for length, reached in supports[entry, slot] if length == size]
        return bool(ends) and all(end != position for end in ends) and max(ends) > position

    for entry in reach.mixers:
        if has(entry.call, "sequence", "layer") and (entry, entry.outputs[0]) in supports:
            fed = [slot for slot in entry.inputs if (entry, slot) in supports]
            if not is_ahead(entry, entry.outputs[0]) and any(is_ahead(entry, s) for s in fed):
                return entry
    return None


def _only(like: Tensor, place: tuple[int, ...]) -> Tensor:
    weights = torch.zeros_like(like)
    weights[place] = 1
    return weights
