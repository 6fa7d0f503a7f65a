"""The lines to show for a cause: the one that was edited, as it is and as it was."""

from __future__ import annotations

from gradexplorer.comparison.causes import Cause
from gradexplorer.model.dataflow import scopes_of
from gradexplorer.model.finding import Location
from gradexplorer.model.trace import Call, Site

_OF_A_LAYER = ("constant", "replaced", "added", "removed", "result", "state")


def places_of(cause: Cause) -> tuple[Location | None, tuple[Location, ...]]:
    """The line in `after`, and the related ones."""
    calls = cause.old, cause.new
    old, new = (s or (c.site if c else None) for s, c in zip(cause.sites, calls, strict=True))
    inner = [call.library_site if call else None for call in calls]
    related = [
        _at(inner[1], "in the library"),
        _if_other(inner[0], inner[1], "in the library, before"),
    ]
    made = [_made_at(call) for call in calls]
    if cause.reason in _OF_A_LAYER and _was_made_otherwise(calls, made):
        runs_at = None if _reads_the_same(made[1] or new, new) else _at(new, "it runs here")
        related += [_at(made[0], "before"), runs_at]
        new = made[1] or new
    else:
        related.append(_if_other(old, new, "before"))
    return _at(new, "after"), tuple(filter(None, related))


def _made_at(call: Call | None) -> Site | None:
    """Only a line that names the layer, or one around it: not a `model = build()`."""
    site = call.scope.made_at if call and call.scope else None
    if call is None or site is None:
        return None
    kinds = (scope.type_name for scope in scopes_of(call) if scope.type_name)
    return site if any(kind in _text(site) for kind in kinds) else None


def _was_made_otherwise(calls: tuple[Call | None, Call | None], made: list[Site | None]) -> bool:
    """Whether the edit is where a layer is made, rather than where it is called."""
    old, new = calls
    if old is not None and new is not None:
        return all(made) and _reads_the_same(old.site, new.site) and not _reads_the_same(*made)
    call = old or new
    scope = call.scope if call else None
    # One that came or went inside a container, such as a Sequential, has no call of its own.
    return any(made) and bool(scope and scope.parent and scope.parent.site is scope.site)


def _if_other(old: Site | None, new: Site | None, label: str) -> Location | None:
    return None if _reads_the_same(old, new) else _at(old, label)


def _reads_the_same(old: Site | None, new: Site | None) -> bool:
    return old is not None and new is not None and _text(old) == _text(new)


def _text(site: Site) -> str:
    start = site.lineno - site.first_lineno
    lines = site.lines[start : start + max(site.end_lineno - site.lineno, 0) + 1]
    return site.expression or "".join(lines).strip() or f"{site.filename}:{site.lineno}"


def _at(site: Site | None, label: str) -> Location | None:
    return Location(site.filename, site.lineno, label, site) if site else None
