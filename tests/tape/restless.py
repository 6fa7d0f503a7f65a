"""A recorder that tapes every step it can, and replays every step that it has taped."""

from gradexplorer.capture.hooks.replays import Replays
from gradexplorer.capture.pacing import obstacles
from gradexplorer.capture.pacing.lookout import Lookout
from gradexplorer.capture.pacing.schedule import Agenda


def make_restless(monkeypatch, past_obstacles=False):
    """Gives the list to which each plan that is replayed gets added."""
    plans, begin, replay = [], Lookout.begin, Replays.replay

    def is_never_due(agenda, *_):
        agenda.has_started = True
        return False

    def begin_with_any(lookout):
        weights = [t for t, leaf in lookout._leaves.alive() if leaf.is_parameter]
        known = begin(lookout)
        lookout._tensors = lookout._tensors or [(t, lookout._leaves.of(t)) for t in weights]
        return known or weights

    monkeypatch.setattr(Agenda, "is_due", is_never_due)
    monkeypatch.setattr(Lookout, "begin", begin_with_any)
    monkeypatch.setattr(Lookout, "judge", lambda *_: 1)
    monkeypatch.setattr(
        Replays, "replay", lambda r, plan: plans.append(len(plan.passes)) or replay(r, plan)
    )
    if past_obstacles:
        monkeypatch.setattr(obstacles, "any_in", lambda *_: False)
    return plans
