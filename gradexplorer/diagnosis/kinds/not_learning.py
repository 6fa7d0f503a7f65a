from __future__ import annotations

from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.analysis.inputs import STANDARDISE, size_of_elements, unscaled_input
from gradexplorer.diagnosis.analysis.losses import GUESSING, Progress, objectives_of
from gradexplorer.diagnosis.rule import Fault, Mark, Rule, backward_mark, graded
from gradexplorer.diagnosis.words import extent, listing, sentences
from gradexplorer.model.dataflow import model_of
from gradexplorer.model.finding import Anchor
from gradexplorer.operations.fits import against_guessing

_WILD = 100.0  # a root mean square of targets, which an output that starts near 0 is slow to reach
_FAR_WORSE = 2.0  # times its first value
_TO_FIND_OUT = (
    "If training has only begun, record more of it. Otherwise check that the targets belong to "
    "their inputs and that the model can fit one batch, and try another learning rate."
)


def check(evidence: Evidence) -> Iterator[Fault]:
    for progress in evidence.shared(objectives_of).values() if evidence.is_whole else ():
        if progress.is_long_enough and progress.has_to_fall:
            found = _rising(progress) or _stalled(progress) if progress.passes else _flat(progress)
            yield from filter(None, [found])


def _flat(progress: Progress) -> Fault | None:
    """Of a model that trained before others did, so that none of its steps was kept."""
    if not progress.has_stalled or progress.is_warming_up:
        return None
    headline = f"after {progress.objective.total.count:,} updates {progress.name} does not move"
    at = progress.objective.sites[0], "backward ran here"
    anchor = Anchor(progress.evidence.steps[0], 0)
    return Fault("note", headline, sentences(str(progress)), _TO_FIND_OUT, at, anchor, unsure=True)


def _rising(progress: Progress) -> Fault | None:
    trend, optimizer = progress.trend, progress.objective.optimizer
    fits = [same for same in progress.fits if (against_guessing(same) or 0) > GUESSING]
    is_negated = len(progress.objective.terms) == len(fits) == 1 and fits[0][-1].sign < 0
    maximises = optimizer is not None and optimizer.maximises
    climbs = is_negated or not optimizer or maximises
    if climbs and not all(leaf.module for leaf in progress.objective.leaves):
        return None  # an attack or a dream climbs on purpose
    if is_negated and not maximises and trend.has_fallen:
        headline, cure = "the loss rewards wrong predictions", "Remove the minus sign before it."
        return graded(_fault(progress, headline, "its sign is turned round", cure), False)
    if not trend.has_risen or (maximises and (is_negated or not fits)):
        return None
    cure = "Check the sign of the update, and lower the learning rate."
    cure = "Remove `maximize=True`." if maximises else cure
    fault = _fault(progress, f"{progress.name} rises", "", cure)
    fault.at, fault.related = _rate_set(progress), [fault.at]
    return graded(fault, fits and trend.late > _FAR_WORSE * trend.early)


def _stalled(progress: Progress) -> Fault | None:
    is_stuck = progress.is_guessing or (progress.has_stalled and progress.trend.is_level)
    if not is_stuck or progress.is_on_its_way or progress.is_warming_up:
        return None
    state = "is little or no better than guessing" if progress.is_guessing else "does not move"
    headline = f"after {progress.objective.total.count:,} updates {progress.name} {state}"
    fault = _fault(progress, headline, "", _TO_FIND_OUT)
    raw = unscaled_input(progress.passes[-1].backward.roots)
    fits = (same[-1] for same in progress.fits if same[-1].is_distance)
    far = next((fit for fit in fits if size_of_elements(fit.target) > _WILD), None)
    wild = {"the inputs": raw.inputs[0]} if raw else {}
    wild |= {"the targets": far.target} if far else {}
    if not (progress.is_guessing and wild):
        return graded(fault, False)
    fault.headline = f"{listing(wild)} are on too large a scale to learn from"
    fault.why = sentences(*(extent(value, "the data") for value in wild.values()), str(progress))
    likewise = "Do the same to the targets, and undo it on the predictions" if far else ""
    fault.help = sentences(STANDARDISE, likewise)
    entry = (model_of(raw) or raw).site if raw else far.call.site if far else None
    fault.at, fault.related = (entry, "the data enters here"), [fault.at]
    return fault


def _fault(progress: Progress, headline: str, why: str, cure: str) -> Fault:
    each, why = progress.passes[-1], sentences(why, str(progress))
    root = each.backward.roots[0]
    at: Mark = progress.fits[0][-1].call if progress.fits else root.call, "this is the loss"
    anchor = Anchor(each.step, each.time, root)
    return Fault("warning", headline, why, cure, at, anchor, [backward_mark(each)])


def _rate_set(progress: Progress) -> Mark:
    optimizer = progress.objective.optimizer
    made = optimizer and (optimizer.rate_set_at or optimizer.site)
    updates = (event.site for each in progress.passes for event in each.step.updates)
    return made or next(updates, None), "these updates climb"


RULE = Rule(
    "not-learning",
    check,
    meaning="""
        Every link holds, and after 15 or more updates the loss has risen, or is still at what
        guessing scores and not falling fast enough to leave it. It is a warning if it has doubled,
        or if the data is on a wild scale, and else a doubt. It is only told where no other fault
        explains it.

        A loss need not fall if it has a rival, as in a GAN, or if its targets or its data come from
        the model's own work, as in reinforcement learning.
    """,
    location="set the learning rate, took in the data, or computed the loss",
    example="""
          model, x = nn.Linear(4, 2), torch.randn(64, 4)
        - optimizer = torch.optim.SGD(model.parameters(), lr=0.2, maximize=True)  # at fault
        + optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
          for _ in range(30):
              optimizer.zero_grad()
              F.cross_entropy(model(x), x[:, :2].argmax(1)).backward()
              optimizer.step()
    """,
    blind_spots=(
        "Whether a policy or a generator gets better.",
        "A loss written out by hand that falls a little and then stalls: it may have converged.",
    ),
    is_symptom=True,
)
