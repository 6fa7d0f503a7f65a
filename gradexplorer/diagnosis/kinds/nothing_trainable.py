from __future__ import annotations

from collections.abc import Collection, Iterator

from gradexplorer.diagnosis.analysis.constant_loss import constant_loss
from gradexplorer.diagnosis.analysis.cuts import find_cuts
from gradexplorer.diagnosis.analysis.cuts.intent import meant_to_train
from gradexplorer.diagnosis.analysis.cuts.total import roots_without_graph
from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, is_guard
from gradexplorer.diagnosis.analysis.roles import roles_of
from gradexplorer.diagnosis.mends import weights
from gradexplorer.diagnosis.rule import Fault, Mark, Rule, backward_mark, graded
from gradexplorer.diagnosis.words import agree, listing, loss_name, name_of, names_of, subject
from gradexplorer.model.dataflow import made_at, path_to_root, time_of
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import Leaf, Value


def check(evidence: Evidence) -> Iterator[Fault]:
    cut = {found.within for found in evidence.shared(find_cuts) if found.symptom == "loss"}
    for each in evidence.passes:
        if each in cut or (each.refused("loss-untracked") and constant_loss(each)):
            continue
        late = list(_switched_on_late(evidence, each))
        yield from late
        if late:
            continue
        if unflagged := [value for value in each.backward.inputs if not value.requires_grad]:
            yield _never_required(
                each, unflagged, "`autograd.grad` has nothing to differentiate by"
            )
        elif roots_without_graph(each):
            yield _loss_without_leaves(evidence, each)
    yield from _idle_optimizers(evidence)
    yield from _read_of_untracked(evidence)
    yield from _never_thawed(evidence)


def _switched_on_late(evidence: Evidence, each: BackwardPass) -> Iterator[Fault]:
    late: dict[Leaf, Value] = {}
    starved = set(evidence.starved)
    for value, user in reversed(each.lineage.items()):
        leaf = value.leaf
        if value.requires_grad or user is None or user.leaf is leaf:
            continue
        if leaf is not None and leaf in starved and leaf.switched_at:
            late[leaf] = user
    # A tensor only becomes a leaf with the flag.
    for leaf in evidence.starved:
        switch = leaf.switched_at
        if switch is None or not switch.inputs:
            continue
        old = switch.inputs[0]
        user = each.lineage.get(old)
        if user is not None and user.call is not switch and not old.requires_grad:
            late.setdefault(leaf, user)
    if not late:
        return
    leaf, user = next(iter(late.items()))
    assert leaf.switched_at is not None and user.call is not None
    if leaf.switched_at.time > each.time and not roots_without_graph(each):
        return  # thawed for a later phase
    yield Fault(
        "error",
        f"{subject(late, 'was', 'were')} used before {agree(late, 'it', 'they')} required grad",
        "Autograd builds the graph as each operation runs. Setting the flag afterwards adds "
        "nothing to it.",
        "Set `requires_grad` before this line, or run this line again once it is set.",
        (user.call.site, "not tracked yet"),
        Anchor(each.step, user.call.time, user, path=path_to_root(user, each.lineage)),
        [(leaf.switched_at.site, "the flag is only set here")],
        late,
        mends=weights.track_in_time(leaf, user.call),
    )


def _loss_without_leaves(evidence: Evidence, each: BackwardPass) -> Fault:
    root, meant = each.backward.roots[0], meant_to_train(evidence, each)
    effect = f"{loss_name(root)} has no graph"
    used = [v for v in each.lineage if v.leaf is not None and not v.requires_grad]
    used = [value for value in used if value.leaf in meant] or used
    frozen = [v.leaf for v in used if v.leaf and (v.leaf.is_parameter or v.leaf.switched_at)]
    if frozen:
        fault = _frozen(each, frozen, effect)
        owners = {leaf.owner for leaf in frozen} - {None}
        if spare := [x for x in evidence.starved if x.owner in owners and not x.in_graph]:
            fault.cause, fault.explains = "passed-by", [*frozen, *spare]
            fault.mends = ()
            fault.headline = f"only frozen weights took part, so {effect}"
            fault.why += f" {subject(spare, 'is', 'are')} trainable, but did not lead to the loss."
            fault.help = f"Use {names_of(spare)} in the forward pass, or thaw what should train."
        return fault
    sources = [
        value
        for value in each.lineage
        if value.differentiable and not value.requires_grad and value.device
        if value.call is None or not value.call.inputs
    ]
    # Of several, weights are usually made after the data.
    sources.sort(key=time_of, reverse=True)
    named = [value for value in sources if value.name]
    return _never_required(each, used or named or sources or [root], effect)


def _frozen(each: BackwardPass, leaves: Collection[Leaf], effect: str) -> Fault:
    latest = max(leaves, key=lambda leaf: leaf.switched_at.time if leaf.switched_at else -1)
    switch = latest.switched_at
    by_it = [
        leaf
        for leaf in leaves
        if (leaf.switched_at and leaf.switched_at.site) is (switch and switch.site)
    ]
    use = each.first_uses.get(latest)
    at: Mark = (use and use.site) or each.backward.event.site, "used here, frozen before the block"
    if switch is not None:
        at = switch, "frozen here"
    elif latest.site is not None:
        at = latest.site, "made without `requires_grad`"
    focus = next((value for value in each.lineage if value.leaf is by_it[0]), None)
    path = path_to_root(focus, each.lineage) if focus else ()
    return Fault(
        "error",
        f"everything that should train is frozen, so {effect}",
        f"{subject(by_it, 'has', 'have')} `requires_grad=False`.",
        "Call `requires_grad_(True)` on the part that should train, before the forward pass.",
        at,
        Anchor(each.step, switch.time if switch else 0, focus, path=path),
        [backward_mark(each)],
        leaves,
        cause="frozen",
        mends=weights.unfreeze(each, leaves),
    )


def _never_required(each: BackwardPass, values: list[Value], effect: str) -> Fault:
    value = values[0]
    if value.leaf is not None and value.leaf.is_parameter:
        return _frozen(each, [v.leaf for v in values if v.leaf is not None], effect)
    user = each.lineage.get(value)
    used = user.call.site if user is not None and user.call is not None else None
    made = made_at(value)
    names = listing(name_of(v, "its input") for v in values)
    return Fault(
        "error",
        f"nothing here requires grad, so {effect}"
        if not each.backward.roots[0].requires_grad
        else f"{names} never required grad, so {effect}",
        f"{names} {'does' if len(values) == 1 else 'do'} not require grad. Autograd only tracks "
        "what is computed from a tensor that does.",
        "Make the tensor that you want a gradient for with `requires_grad=True`, or as an "
        "`nn.Parameter`, before it is used.",
        (made, "made without `requires_grad`")
        if made
        else (used or each.backward.event.site, "not tracked"),
        Anchor(each.step, time_of(value), value, path=path_to_root(value, each.lineage)),
        [(used, "used here"), backward_mark(each)],
        mends=weights.track(each, values),
    )


def _idle_optimizers(evidence: Evidence) -> Iterator[Fault]:
    """Backward ran thanks to other tensors, but all that the optimizer holds is frozen."""
    for optimizer in evidence.trace.optimizers:
        leaves = optimizer.leaves
        if not optimizer.steps or any(leaf.trainable or leaf.updates for leaf in leaves):
            continue
        own, others_train = set(leaves), any(leaf.updates for leaf in evidence.held)
        for each in evidence.typical:
            outside = [
                x for x in each.backward.arrived if x.is_parameter and x not in evidence.held
            ]
            if any(leaf.time > optimizer.time for leaf in outside):
                break  # an adapter came after the optimizer, and the rest is rightly frozen
            used = [v for v in each.lineage if v.leaf in own]
            if used and not roots_without_graph(each):
                fault = _never_required(each, used, f"{optimizer.name} has nothing to update")
                fault.explains = [*leaves, *each.backward.arrived] if not others_train else leaves
                if outside:
                    fault.cause, fault.mends = "stale-optimizer", ()
                    fault.help = (
                        f"What trains is {names_of(outside)}, so make the optimizer from the "
                        "parameters that the model has now. Thaw the rest only if it should train."
                    )
                if others_train:
                    fault.severity = "warning" if optimizer.steps > 1 else "note"
                    fault.headline = (
                        f"{optimizer.name} holds only frozen tensors: {names_of(leaves)}"
                    )
                yield fault
                break


def _never_thawed(evidence: Evidence) -> Iterator[Fault]:
    """An optimizer holds it beside others that train, and the program meant it to train too."""
    roles = evidence.shared(roles_of)
    frozen = [
        x for x in evidence.leaves if roles[x] == "trained" and not (x.trainable or x.updates)
    ]
    if frozen and evidence.completed and any(leaf.updates for leaf in evidence.held):
        fault = _frozen(evidence.completed[-1], frozen, "")
        fault.headline = f"{subject(frozen, 'is', 'are')} in an optimizer, but frozen throughout"
        fault.help += " If that is meant, leave it out of the optimizer."
        if line := next((leaf.false_thaw for leaf in frozen if leaf.false_thaw), None):
            fault.why += " Torch ignores this attribute, so setting it thaws nothing."
            fault.at, fault.related = (line, "this has no effect"), [fault.at]
        fault.last_resort = True
        yield graded(fault, line or any(not leaf.is_parameter for leaf in frozen))


def _read_of_untracked(evidence: Evidence) -> Iterator[Fault]:
    for _, event in evidence.events:
        if event.kind != "read" or event.leaves or not event.values or is_guard(event):
            continue
        for each in reversed(evidence.completed):
            plain = [v for v in event.values if not v.requires_grad and v.leaf is None]
            values = [value for value in plain if value in each.lineage]
            if values and each.time < event.time and not (values[0].call and values[0].call.cut):
                fault = _never_required(each, values, "its `.grad` is None")
                fault.severity = "warning"
                fault.related = [*fault.related, (event.site, "`.grad` was None here")]
                yield fault
                break


RULE = Rule(
    "nothing-trainable",
    check,
    meaning="""
        The tensors that should get a gradient did not require one when they were used. They were
        frozen, made without `requires_grad`, or given the flag only after the forward pass.

        A frozen weight that an optimizer holds is reported if the program tried to thaw it with an
        attribute that torch ignores, or if it is no parameter. It is a doubt if it is one of a few
        frozen layers on top of those that train. A frozen backbone is taken to be meant.
    """,
    location="froze the weights, made them without the flag, or used them before they had it",
    example="""
          model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
        - model.requires_grad_(False)  # at fault
        + model[0].requires_grad_(False)
          model(torch.randn(8, 4)).square().mean().backward()
    """,
    blind_spots=(
        "First layers that are frozen by mistake, while the later ones train.",
        "A backward hook that is given None, because its module's input does not require grad.",
        "With no parameter and no optimizer, which tensor should train is a guess.",
    ),
    explains=("graph-cut", "not-optimized", "call-order", "unused-parameter", "zero-gradient"),
)
