from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gradexplorer.diagnosis.analysis.chains import branches
from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, may_have_run_unseen
from gradexplorer.diagnosis.analysis.roles import roles_of
from gradexplorer.diagnosis.rule import Fault, Mark, Rule, about
from gradexplorer.diagnosis.words import agree, operation, sentences, subject
from gradexplorer.model.finding import Anchor, Severity
from gradexplorer.model.trace import Leaf


def check(evidence: Evidence) -> Iterator[Fault]:
    passes = [each for each in evidence.completed if each.backward.accumulates]
    if passes and (failure := evidence.raised("ddp-unfinished")):
        # DDP needs every parameter in every step, and only complains in the next one.
        last = passes[-1]
        owners = {leaf.owner for leaf in last.backward.arrived} - {None}
        wanted = (
            leaf for leaf, s in last.step.leaves.items() if s.trainable and leaf.owner in owners
        )
        if leaves := [leaf for leaf in wanted if leaf not in last.backward.arrived]:
            yield about(
                leaves, partial(_left_out_under_ddp, last, (failure.site, "DDP raised here"))
            )
        return
    for each in evidence.passes:
        if each.refused("input-unused") and each.asked_in_vain:
            yield about(each.asked_in_vain, partial(_asked_in_vain, each))
    if evidence.trace.complete:
        yield from _never_in_a_graph(evidence, passes)


def _never_in_a_graph(evidence: Evidence, passes: list[BackwardPass]) -> Iterator[Fault]:
    training = {leaf.owner for each in passes for leaf in each.backward.arrived} - {None}
    groups: dict[tuple[object, Severity], list[Leaf]] = {}
    for leaf in evidence.starved:
        belongs = leaf.owner in training or leaf in evidence.stepped or leaf in evidence.wanted
        if belongs and not (leaf.in_graph or leaf.updates):
            is_meant = evidence.shared(roles_of)[leaf] != "trained" or _may_be_spare(evidence, leaf)
            severity: Severity = "note" if is_meant and leaf not in evidence.wanted else "warning"
            groups.setdefault((leaf.site, severity), []).append(leaf)
    for (_, severity), leaves in groups.items():
        if first := next((each for each in passes if leaves[0] in each.step.leaves), None):
            yield about(leaves, partial(_unused, first, severity))


def _may_be_spare(evidence: Evidence, leaf: Leaf) -> bool:
    """Whether another batch, mode or phase may well use it. That leaves a doubt."""
    if leaf not in evidence.stepped and (
        evidence.stepped or leaf.owner in evidence.passes[-1].models_in_eval_mode
    ):
        return True
    comes_and_goes = leaf.placement == "list" and (
        evidence.shared(branches) or evidence.shared(_varies)
    )
    return comes_and_goes or leaf.placement in ("library", "dict")


def _varies(evidence: Evidence) -> bool:
    reached = (leaf for leaf in evidence.leaves if leaf.placement == "list" and leaf.passes)
    return len({leaf.passes for leaf in reached}) > 1


def _unused(each: BackwardPass, severity: Severity, leaves: list[Leaf]) -> Fault:
    leaf, ran_at = leaves[0], each.backward.event.site
    use, it = each.first_uses.get(leaf), agree(leaves, "it", "them")
    related: list[Mark] = [(ran_at, "backward ran here")]
    if use is None and may_have_run_unseen(each, leaf):
        why = f"no recorded operation used {it}, but that may have been before recording began"
        cure = (
            f"If so, record the forward pass too, to see where the path is cut. If not, use {it} "
            f"in the forward pass, or else remove or freeze {it}."
        )
    elif use is None:
        why = f"no operation in the forward pass used {it}"
        cure = f"Use {it} in the forward pass, or else remove or freeze {it}."
        if leaf.owner in each.models_in_eval_mode:
            why += ". The model ran in eval mode"
            cure = f"Call `.train()` before training. {cure}"
    else:
        why = f"{operation(use)} ran, but its result was not seen to reach the loss"
        cure = "Assign that result and pass it on, or add its term to the loss."
        if use.library_site is not None and leaf.placement == "library":
            cure = f"If you do not need this output of the model, freeze {it} or leave {it} be."
        related.insert(0, (use.site, "this result goes nowhere"))

    return Fault(
        severity,
        f"{subject(leaves, 'takes', 'take')} no part in the loss",
        sentences(why),
        cure,
        (leaf.site, "created here") if leaf.site else (ran_at, f"this does not reach {it}"),
        Anchor(each.step, each.time, each.value_of(leaf), leaf.node, use.outputs if use else ()),
        related,
        leaves,
    )


def _asked_in_vain(each: BackwardPass, leaves: list[Leaf]) -> Fault:
    fault = _unused(each, "error", leaves)
    fault.help += " If that is meant, pass `allow_unused=True`."
    return fault


def _left_out_under_ddp(each: BackwardPass, raised: Mark, leaves: list[Leaf]) -> Fault:
    fault = _unused(each, "error", leaves)
    fault.why += " DistributedDataParallel waits for a gradient of every parameter."
    fault.help += " If the path varies, pass `find_unused_parameters=True`."
    fault.related = [*fault.related, raised]
    return fault


RULE = Rule(
    "unused-parameter",
    check,
    meaning="""
        A trainable parameter of a model that is being trained had no gradient in the whole run,
        and no cut explains it. Its layer never ran, or its result never reached the loss. Under
        DistributedDataParallel, one step without it is enough to raise.

        It is only a doubt in a `ModuleDict`, and in a `ModuleList` whose path depends on the data.
        A spare part of a library's model, or one outside the optimizer, is a plain note.
    """,
    location="created the parameter, else called backward",
    example="""
          class Block(nn.Module):
              def __init__(self):
                  super().__init__()
                  self.mix = nn.Linear(4, 4)
                  self.norm = nn.LayerNorm(4)  # at fault

              def forward(self, x):
                  x = self.mix(x)
        -         self.norm(x)
        +         x = self.norm(x)
                  return x


          F.mse_loss(Block()(torch.randn(8, 4)), torch.randn(8, 4)).backward()
    """,
    blind_spots=(
        "A branch that runs only now and then is reported if it did not run inside the block.",
        "A model that never ran is unknown, unless it is passed to `capture` or an optimizer.",
    ),
)
