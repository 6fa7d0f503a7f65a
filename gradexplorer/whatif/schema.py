"""What if's part of the page's data. The page keeps the moves, and sends them all each time."""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

from gradexplorer.views.numbers import Figure
from gradexplorer.views.page.schema import DetailsData, PictureData, Refolding
from gradexplorer.views.replay.schema import ReplayData


class Element(TypedDict):
    box: str
    at: int  # in row-major order


class Setting(Element):
    move: Literal["set"]
    to: float


class Snip(TypedDict):
    """Cuts an edge, or mends one that was cut."""

    move: Literal["snip"]
    handle: str


class Descent(TypedDict):
    move: Literal["step"]
    rate: float


Move = Setting | Snip | Descent


class WhatIfRequest(TypedDict):
    ask: Literal["whatIf"]
    step: str
    moves: list[Move]
    open: list[str] | None  # None for the first folding
    refold: Refolding | None
    check: Element | None


class SourceData(TypedDict):
    """An input or a weight. Of a large one only the first elements are listed."""

    box: str
    name: str
    shape: list[int]
    numbers: list[Figure]
    changed: list[int]  # those that differ from the recording
    slopes: list[str] | None  # None if it requires no grad, and empty if its gradient is None
    whole: bool  # it holds whole numbers


class EdgeData(TypedDict):
    handle: str
    source: str  # its name
    target: str  # its box
    snipped: bool


class LossTrail(TypedDict):
    name: str
    recorded: Figure
    trail: list[Figure]  # before each of the latest steps of descent, and now


class SlopeData(TypedDict):
    name: str
    nudge: str
    below: str  # the loss
    above: str
    measured: str
    autograd: str
    agrees: bool | None  # None if the nudge cannot tell
    words: str


class VariantData(DetailsData):
    picture: PictureData
    replay: ReplayData
    sources: list[SourceData]
    edges: list[EdgeData]
    loss: LossTrail
    rate: float  # to offer
    learns: bool  # a step would have a gradient to follow
    raised: str  # by backward, if it did
    slope: SlopeData | None


class WhatIfData(TypedDict):
    variant: NotRequired[VariantData]
    problem: NotRequired[str]  # in its place
