"""Edits every text of a report, since names and messages quote the source in many places."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any, get_args, get_type_hints

from gradexplorer.storage.tables import Rows


def edit_texts(rows: Rows, edit: Callable[[str], str]) -> None:
    edit = cache(edit)

    def edited(item: Any) -> Any:
        if isinstance(item, str):
            return edit(item)
        if isinstance(item, list | tuple):
            return type(item)(map(edited, item))
        if isinstance(item, dict):
            return {edited(key): edited(each) for key, each in item.items()}
        return item

    for kind, objects in rows.items():
        for name in _text_fields(kind):
            for row in objects:
                object.__setattr__(row, name, edited(getattr(row, name)))  # some are frozen


def _text_fields(kind: Any) -> list[str]:
    hints = get_type_hints(kind)
    return [field.name for field in fields(kind) if _holds_text(hints[field.name])]


def _holds_text(hint: object) -> bool:
    return hint is str or any(map(_holds_text, get_args(hint)))
