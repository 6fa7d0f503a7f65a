"""Takes a taped step's loss and norms, with one transfer, and says whether the step matters."""

from __future__ import annotations

import math
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.pacing.schedule import FIRST_STEPS
from gradexplorer.capture.spikes import Spikes
from gradexplorer.capture.stats.norms import norms_of
from gradexplorer.capture.tape.spots import Spot
from gradexplorer.capture.tape.tape import Note, Tape
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import NO_GRADIENT, Event, Leaf, Step, TapedStep, total_of

Trouble = Literal["none", "zero", "broken"]

_FAULT, _SPIKE = 4, 2  # steps that are analysed from a step that matters on
_LASTING = 8  # steps, after which a trouble that used to come and go is looked at again
_DRIFT = 1e3  # times, by which a leaf's gradient has grown or shrunk since the last look
_LOOKS, _STEPS_A_LOOK = 12, 64  # so many are allowed at once, and one more in so many steps


@dataclass(slots=True, eq=False)
class Taped:
    """A step that has had its backward pass, and may yet be replayed."""

    step: TapedStep
    note: Note  # of that pass
    series: int
    accumulates: bool
    earlier: dict[Leaf, float]  # the most that each `.grad` held before it, where it held any
    used: list[Leaf]  # of those that it starved


@dataclass(slots=True)
class _Course:
    """How the steps of one loss have gone."""

    troubles: dict[Leaf | None, Trouble]  # of the latest. None stands for the loss.
    seen: set[tuple[Leaf | None, Trouble]] = field(default_factory=set)  # each as it began
    lasted: int = _LASTING  # steps, since a trouble last began with no look at it
    norms: dict[Leaf, float] | None = None  # just after the last look


class Lookout:
    def __init__(self, leaves: Leaves, tape: Tape, spikes: Spikes) -> None:
        self._leaves, self._tape, self._spikes = leaves, tape, spikes
        self._courses: dict[object, _Course] = {}
        self._tensors: list[tuple[Tensor, Leaf]] = []
        self._held: list[object] = []  # what each one's `.grad` was before the pass
        self._latest: dict[Leaf, float] = {}  # norms, scaled
        self._losses: deque[weakref.ref[Tensor]] = deque(maxlen=_LASTING)
        self._looks, self._has_hoard = 0, False

    def analysed(self, spot: Spot, series: int, step: Step) -> None:
        if (backward := step.backward) is None:
            return
        troubles: dict[Leaf | None, Trouble] = {}
        for leaf, state in step.leaves.items():
            gradient = backward.arrived.get(leaf)
            if gradient is None and state.trainable:
                troubles[leaf] = "none"
            elif gradient is not None and (gradient.non_finite or not gradient.norm):
                troubles[leaf] = "broken" if gradient.non_finite else "zero"
        if any(root.stats and root.stats.non_finite for root in backward.roots):
            troubles[None] = "broken"
        course = self._courses.setdefault((spot, series), _Course(troubles))
        course.troubles, course.norms, course.lasted = troubles, None, _LASTING

    def begin(self) -> list[Tensor]:
        """Steps may be taped. Gives the weights that they would change."""
        alive = self._leaves.alive()
        self._tensors = [(t, x) for t, x in alive if x.is_parameter or x.passes > 1 or x.updates]
        self._latest = {}
        weights = [tensor for tensor, leaf in self._tensors if leaf.passes or leaf.updates]
        self._tensors = self._tensors if weights else []
        return weights

    def end(self) -> None:
        self._tensors, self._held = [], []
        self._losses.clear()

    def before_backward(self) -> None:
        grads = [tensor.grad for tensor, _ in self._tensors]
        self._held = [grad if grad is None else _state_of(grad) for grad in grads]

    def measure(self, index: int, series: int, note: Note, call: tuple[Any, ...]) -> Taped:
        """`call` is the arguments of the backward call, and its result."""
        (args, kwargs, result), spot = call, note[0]
        accumulates, asked = spot.op.name == "backward", self._asked(spot, args, kwargs)
        fed, starved, earlier = self._fed() if accumulates else self._returned(asked, result)
        if accumulates and asked:
            starved = [leaf for leaf in starved if leaf in asked]
        root = next((each for each in tensors_in(args[0]) if each.numel() == 1), None)
        terms = self._tape.terms
        scalars = [root, self._tape.scale, *(tensor for _, tensor in terms)]
        norms, (loss, scale, *amounts) = norms_of(list(fed.values()), scalars)
        scaled = {x: NO_GRADIENT if n is None else n for x, n in zip(fed, norms, strict=True)}
        self._latest.update(scaled)
        if scale is not None:
            scaled = {x: n if n == NO_GRADIENT else n / (scale or 1.0) for x, n in scaled.items()}
            loss = loss and loss / (scale or 1.0)
        event = Event("backward", 0, spot.site, in_closure=spot.in_closure)
        step = TapedStep(index, event, loss, scaled, scale, starved)
        for (made_at, _), amount in zip(terms, amounts, strict=True):
            if made_at.term is not None and amount is not None:
                site, name, factor = made_at.term
                step.terms[site] = name, step.terms.get(site, ("", 0.0))[1] + factor * amount
        self._tape.scale = None
        if root is not None:
            self._losses.append(weakref.ref(root))
        return Taped(step, note, series, accumulates, earlier, self._used(starved))

    def judge(self, taped: Taped) -> int:
        """How many steps to analyse, from this one on."""
        step, norms = taped.step, taped.step.norms
        total = total_of(norms.values())
        is_spike = self._spikes.add(step.index, taped.series, step.loss, total)
        troubles: dict[Leaf | None, Trouble] = dict.fromkeys(step.starved, "none")
        if not math.isfinite(total) or 0 in norms.values():
            troubles |= {leaf: "zero" for leaf, norm in norms.items() if not norm}
            troubles |= dict.fromkeys(step.broken, "broken")
        if step.has_broken_loss:
            troubles[None] = "broken"
        course = self._courses.setdefault((taped.note[0], taped.series), _Course({}))
        before, course.troubles = course.troubles, troubles
        began = troubles.items() - before.items() if troubles != before else set()
        # An overflow that a scaler skips is routine.
        is_grave = any(
            trouble == "broken" and (leaf is None or step.scale is None) for leaf, trouble in began
        )
        is_new = not began <= course.seen
        course.seen |= began
        course.lasted = 0 if began else course.lasted + 1
        lasts = course.lasted == _LASTING - 1 and bool(troubles)
        if (is_grave or is_new or lasts) and self._may_look(step.index, 2 if is_grave else 1):
            return _FAULT
        if self._is_hoarded():
            return FIRST_STEPS
        if (is_spike or self._has_drifted(course, step)) and self._may_look(
            step.index, 1 + is_spike
        ):
            return _SPIKE
        return 0

    def _may_look(self, index: int, urgency: int) -> bool:
        """A program whose every step is odd must not cost a replay each."""
        allowed = self._looks < urgency * (_LOOKS + index // _STEPS_A_LOOK)
        self._looks += allowed
        return allowed

    def _has_drifted(self, course: _Course, step: TapedStep) -> bool:
        if course.norms is None or step.index % 4:
            course.norms = course.norms or step.norms
            return False
        pairs = ((norm, course.norms.get(leaf, norm)) for leaf, norm in step.norms.items())
        return any(0 < min(pair) * _DRIFT < max(pair) < math.inf for pair in pairs)

    def _is_hoarded(self) -> bool:
        """Whether the program has begun to keep each step's loss, and with it the graph."""
        losses = self._losses
        if self._has_hoard or len(losses) < _LASTING or losses[0]() is None:
            return False
        self._has_hoard = all(each() is not None for each in losses)
        return self._has_hoard

    def _asked(self, spot: Spot, args: Any, kwargs: Any) -> list[Leaf | None]:
        asked = kwargs.get("inputs") if spot.op.name == "backward" else args[1]
        tensors = tensors_in(list(asked.values()) if isinstance(asked, dict) else asked)
        return [self._leaves.find(tensor) for tensor in tensors]

    def _fed(self) -> tuple[dict[Leaf, Tensor], list[Leaf], dict[Leaf, float]]:
        fed, starved, earlier = {}, [], {}
        for (tensor, leaf), held in zip(self._tensors, self._held, strict=True):
            grad = tensor.grad
            leaf.trainable = tensor.requires_grad
            if grad is not None and (held is None or held != _state_of(grad)):
                fed[leaf] = grad
                if held is not None:
                    earlier[leaf] = self._latest.get(leaf, math.inf)
            elif leaf.trainable:
                starved.append(leaf)
        return fed, starved, earlier

    def _returned(
        self, asked: list[Leaf | None], result: Any
    ) -> tuple[dict[Leaf, Tensor], list[Leaf], dict[Leaf, float]]:
        grads = result.values() if isinstance(result, dict) else result
        known = {leaf: grad for leaf, grad in zip(asked, grads, strict=False) if leaf is not None}
        fed = {leaf: grad for leaf, grad in known.items() if grad is not None}
        return fed, [leaf for leaf in known if leaf not in fed], {}

    def _used(self, starved: list[Leaf]) -> list[Leaf]:
        found = set[Leaf | None]()
        for spot, _, args, kwargs, _, _ in self._tape.notes if starved else ():
            if spot.op.handling == "compute" and not spot.housekeeping and not spot.deed:
                found.update(map(self._leaves.find, tensors_in([*args, *kwargs.values()])))
        return [leaf for leaf in starved if leaf in found]


def _state_of(grad: Tensor) -> object:
    return id(grad), internals.version_of(grad)
