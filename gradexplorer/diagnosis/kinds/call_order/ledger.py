"""Follows what the program did with each leaf's `.grad`, event by event."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.model.trace import Event, Leaf, Step

# "fresh": filled in and not yet applied. "spent": applied, and still there.
Status = Literal["unknown", "fresh", "spent", "cleared"]


class Account(NamedTuple):
    """The state of a `.grad`. Leaves with the same past share one."""

    status: Status = "unknown"
    sources: tuple[Event, ...] = ()  # the first and the latest backward call that are summed in it
    changed_by: Event | None = None  # what spent or cleared it
    wiped: Event | None = None  # the backward call whose result was cleared before it was applied
    clipped: bool = False
    unscaled: bool = False


@dataclass(slots=True)
class Posting:
    """An event, and the accounts of its leaves just before it."""

    step: Step
    event: Event
    accounts: dict[Account, list[Leaf]] = field(default_factory=dict)

    def having(self, *statuses: Status) -> list[Account]:
        return [account for account in self.accounts if account.status in statuses]


def postings_of(evidence: Evidence) -> Iterator[Posting]:
    accounts: dict[Leaf, Account] = {}
    unknown, previous = Account(), -1
    for step in evidence.steps:
        if step.index - previous - 1 > step.repeats_before:  # what was dropped did more than repeat
            accounts = {}
        previous = step.index
        for event in step.events:
            entry = Posting(step, event)
            for leaf in (*event.leaves, *event.missing):
                entry.accounts.setdefault(accounts.get(leaf, unknown), []).append(leaf)
            yield entry
            for account, leaves in entry.accounts.items():
                # A write by hand only applies a gradient that the program fetched. To an optimized
                # leaf it is a nudge between two backward calls, as in adversarial training.
                if event.kind == "update":
                    leaves = [x for x in leaves if x.grad_handled and x not in evidence.held]
                accounts.update(dict.fromkeys(leaves, _after(account, event)))


def _after(account: Account, event: Event) -> Account:
    status, sources = account.status, account.sources
    match event.kind:
        case "backward":
            first = sources[:1] if status == "fresh" else ()
            return Account("fresh", (*first, event), account.changed_by, account.wiped)
        case "assign":
            # What is scaled or clipped by hand still holds the same backward calls' sum.
            return Account(
                "fresh", sources * (status == "fresh"), clipped=account.clipped, unscaled=True
            )
        case "clear" if status != "cleared":
            wiped = sources[-1] if status == "fresh" and sources else None
            return Account("cleared", changed_by=event, wiped=wiped)
        case "step" | "update" if status == "fresh":
            return Account("spent", sources, event, clipped=account.clipped)
        case "clip" | "unscale" if status == "fresh":
            clipped = account.clipped or event.kind == "clip"
            unscaled = account.unscaled or event.kind == "unscale"
            return Account(status, sources, account.changed_by, account.wiped, clipped, unscaled)
    return account
