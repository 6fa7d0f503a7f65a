"""Notices tensors that outlive their step, and so keep its graph alive."""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Iterable

from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.source.sites import Sites
from gradexplorer.model.dataflow import ancestors, inputs_of, made_at, time_of
from gradexplorer.model.trace import Backward, Hoard, Site, Trace, Value

FEWEST_STEPS = 6  # fewer are the latest loss, the best one, and their like
_MOST_STEPS = 1000  # counting on would make each step cost more than the last
_NEW_EACH_PASS = 16  # tensors that are looked into
_HOPS = 4  # calls from one state of a running total or average to the next
_MAX_HOARDS = 8


class Hoards:
    def __init__(self, trace: Trace, tensors: Tensors, sites: Sites) -> None:
        self._found, self._tensors, self._sites = trace.hoards, tensors, sites
        self.restart()

    def restart(self) -> None:
        self._passes = 0
        self._born: dict[Value, int] = {}  # for each live value, the first pass that it outlived
        # Live values whose graph is spent: that pass, and the steps that each holds.
        self._spent: dict[Value, tuple[int, int]] = {}
        self._collected: set[Site] = set()
        self._judged: set[Site] = set()

    def count(self, backward: Backward) -> None:
        self._passes += 1
        if any(hoard.steps >= _MOST_STEPS for hoard in self._found):
            return
        earlier, flows = self._spent, backward.flows
        born = self._born = {
            v: self._born.get(v, self._passes) for v in self._tensors.live_values() if v.node
        }
        live = [value for value in born if value.node not in flows and value.call]
        self._spent = {value: earlier[value] for value in live if value in earlier}
        for value in [value for value in live if value not in earlier][-_NEW_EACH_PASS:]:
            if _is_spent(value):
                steps = 1 + _steps_behind(value, earlier)
                self._spent[value] = born[value], steps
                if steps >= FEWEST_STEPS:
                    self._note(value, steps, is_chain=True)
        if len(self._spent) >= FEWEST_STEPS:
            self._count_collections(live)

    def _count_collections(self, live: list[Value]) -> None:
        passes: defaultdict[Site | None, set[int]] = defaultdict(set)
        for value, (found_in, _) in self._spent.items():
            passes[made_at(value)].add(found_in)
        for site, steps in ((site, len(own)) for site, own in passes.items()):
            if site is None or steps < FEWEST_STEPS:
                continue
            if site not in self._collected:  # they may be garbage in a cycle, as the next will show
                self._collected.add(site)
                gc.collect()
            elif site in self._judged:
                self._raise_count(site, steps)
            else:
                self._judged.add(site)
                self._judge(site, steps, [v for v in live if len(passes.get(made_at(v), ())) > 1])

    def _judge(self, site: Site, steps: int, hoarded: list[Value]) -> None:
        """A graph also keeps alive what it saved, and the program is not to blame for those."""
        own = [value for value in hoarded if made_at(value) is site]
        newest = max(own, key=time_of)
        scope = newest.call.scope if newest.call else None
        if stored := self._sites.where_stored(site, scope, newest.name):
            self._note(newest, steps, is_chain=False, kept_at=stored)
        elif newest not in _behind(hoarded):
            self._note(newest, steps, is_chain=site in map(made_at, _behind(own)))

    def _note(self, value: Value, steps: int, is_chain: bool, kept_at: Site | None = None) -> None:
        assert value.call is not None
        site, in_library = value.call.site, value.call.library_site is not None
        if not self._raise_count(site, steps) and len(self._found) < _MAX_HOARDS:
            self._found.append(Hoard(value.name, site, kept_at, is_chain, in_library, steps))

    def _raise_count(self, site: Site | None, steps: int) -> bool:
        hoard = next((each for each in self._found if each.made_at is site), None)
        if hoard is not None:
            hoard.steps = max(hoard.steps, steps)
        return hoard is not None


def _behind(values: Iterable[Value]) -> dict[Value, Value | None]:
    sources = (source for value in values for source in inputs_of(value) if source.node)
    return ancestors(sources, lambda value: value.node is not None)


def _is_spent(value: Value) -> bool:
    """Whether backward through it would raise, so that its graph can serve nothing."""

    def is_end(each: Value) -> bool:
        if each.node is not None:
            return each.node.freed_at is not None
        writer = each.memory.overwritten_by if each.leaf and each.memory else None
        return writer is not None and writer.kind == "update"

    return any(map(is_end, ancestors([value], lambda v: v.node is not None and not is_end(v))))


def _steps_behind(value: Value, earlier: dict[Value, tuple[int, int]]) -> int:
    level = [value]
    for _ in range(_HOPS):
        level = [v for each in level if each.call for v in each.call.inputs if v.node][
            :_NEW_EACH_PASS
        ]
        same = [v for v in level if v.call and made_at(v) is made_at(value)]
        if known := [earlier[each][1] for each in same if each in earlier]:
            return max(known)
    return 0
