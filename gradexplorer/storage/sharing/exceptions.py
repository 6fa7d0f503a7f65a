"""Keeps the type of each exception, and the first line of torch's own: the rest quotes tensors."""

from __future__ import annotations

import re
from functools import partial
from itertools import takewhile
from operator import methodcaller

from gradexplorer.model.finding import Check, Finding, Verdict
from gradexplorer.model.trace import Failure, Trace
from gradexplorer.storage.sharing.texts import edit_texts
from gradexplorer.storage.tables import Rows

_TELLING = 16  # characters, by which a quotation of a message is known
_TROUBLE = re.compile(r"( met \w+): .*", re.DOTALL)
_SENTENCE_END = re.compile(r"\n|(?<=[a-z])\. ")


def mask(rows: Rows) -> None:
    prose: Rows = {kind: rows[kind] for kind in (Finding, Check, Verdict)}
    for failure in rows[Failure]:
        message, kept = failure.message, _kept_of(failure)
        if kept != message and len(message.strip()) > 1:
            edit_texts(prose, partial(_without, message.strip(), kept))
        failure.message = kept
    for trace in rows[Trace]:  # the recorder's own troubles
        for sentence in trace.unobserved:
            if (kept := _TROUBLE.sub(r"\1.", sentence)) != sentence:
                edit_texts(prose, methodcaller("replace", sentence.rstrip("."), kept.rstrip(".")))
        trace.unobserved = [_TROUBLE.sub(r"\1.", sentence) for sentence in trace.unobserved]


def _kept_of(failure: Failure) -> str:
    if failure.by_torch:
        return failure.message.partition("\n")[0]
    is_status = failure.type_name == "SystemExit" and re.fullmatch(r"\d{,3}|None", failure.message)
    return failure.message if is_status or not failure.message else "…"


def _without(message: str, kept: str, text: str) -> str:
    """Findings quote a message after a colon or a sentence, and may cut it short at any word."""
    spellings = message, " ".join(message.split())
    first_sentence = _SENTENCE_END.split(message)[0].rstrip(". ")
    for start in reversed([found.end() for found in re.finditer(r"[:.] |\n", text)]):
        rest = text[start:]
        length = max(_shared_length(rest, each) for each in spellings)
        is_cut = rest[length : length + 1] == "…"
        is_quotation = length >= min(len(first_sentence), _TELLING) or is_cut
        if is_quotation and length > len(kept):
            text = text[:start] + kept + rest[length + is_cut :]
    return text


def _shared_length(text: str, message: str) -> int:
    pairs = zip(text, message, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0].lower() == pair[1].lower(), pairs))
