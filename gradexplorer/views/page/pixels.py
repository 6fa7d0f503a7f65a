"""Cuts a plane out of a tensor, and makes it small enough to send without losing a NaN."""

from __future__ import annotations

import base64
import math

import numpy as np

from gradexplorer.model.store import Array
from gradexplorer.views.page.schema import ImagesData, PlaneData, Slicing

_MOST_CELLS, _LONGEST = 12_288, 160  # of a plane, and of its side
_MOST_PIXELS, _MOST_IMAGES = 32_000, 12
_SMALLEST_IMAGE, _WIDEST = 8, 8  # pixels along a side; and times the other side
_NAN, _INF = 1, 2  # in the place of a pixel's opacity


def plane_data(array: Array, asked: Slicing | None, is_difference: bool) -> PlaneData:
    slicing = _within(array.shape, asked) if asked else _opening(array, is_difference)
    rows, columns, (top, bottom, left, right) = (
        slicing["rows"],
        slicing["columns"],
        slicing["window"],
    )
    index: list[int | slice] = [*slicing["at"]]
    index[columns] = slice(left, right)
    if rows is not None:
        index[rows] = slice(top, bottom)
    plane = array[tuple(index)]
    plane = plane[None] if rows is None else plane.T if rows > columns else plane
    across = math.ceil(plane.shape[1] / _LONGEST)
    width = math.ceil(plane.shape[1] / across)
    down = math.ceil(plane.shape[0] / min(_LONGEST, _MOST_CELLS // width))
    cells = _worst(plane, down, across)
    return {
        "slicing": slicing,
        "height": cells.shape[0],
        "width": cells.shape[1],
        "block": (down, across),
        "cells": base64.b64encode(cells.astype("<f8").tobytes()).decode(),
    }


def channels_of(shape: tuple[int, ...]) -> int | None:
    """The axis of the colours, if it looks like an image or a batch of them."""
    for axis in (len(shape) - 3, len(shape) - 1) if len(shape) in (3, 4) else ():
        sides = [size for other, size in enumerate(shape) if other != axis][-2:]
        colours = (1, 3) if len(shape) == 4 else (3,)
        if shape[axis] in colours and min(sides) >= max(_SMALLEST_IMAGE, max(sides) / _WIDEST):
            return axis
    return None


def images_data(array: Array, channels: int, first: int) -> ImagesData:
    """Each is stretched over its own range."""
    batch = np.moveaxis(array, channels, -1)
    batch = batch if batch.ndim == 4 else batch[None]
    first = min(max(first, 0), len(batch) - 1)
    images = batch[first : first + _MOST_IMAGES]
    count, height, width, _ = images.shape
    step = 1
    while count * math.ceil(height / step) * math.ceil(width / step) > _MOST_PIXELS:
        step += 1
    sheets = np.stack([_pixels(image, step) for image in images])
    return {
        "first": first,
        "count": count,
        "total": len(batch),
        "height": sheets.shape[1],
        "width": sheets.shape[2],
        "pixels": base64.b64encode(sheets.tobytes()).decode(),
    }


def _pixels(image: Array, step: int) -> Array:
    shown = image[::step, ::step].astype(float)
    finite = shown[np.isfinite(shown)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    with np.errstate(all="ignore"):
        shares = np.nan_to_num((shown - low) / (high - low) if high > low else shown * 0 + 0.5)
    pixels = np.full((*shown.shape[:2], 4), 255, np.uint8)
    pixels[..., :3] = np.clip(shares, 0, 1) * 255
    for colour in np.moveaxis(image, -1, 0):
        worst = _worst(colour, step, step)
        pixels[..., 3][np.isinf(worst) & (pixels[..., 3] != _NAN)] = _INF
        pixels[..., 3][np.isnan(worst)] = _NAN
    return pixels


def _worst(plane: Array, down: int, across: int) -> Array:
    """Of each block: NaN if it has any, else the element of the largest size."""
    ends = []
    for reduce in (np.minimum.reduceat, np.maximum.reduceat):
        with np.errstate(invalid="ignore"):
            narrow = reduce(plane, np.arange(0, plane.shape[1], across), 1)
            ends.append(reduce(narrow, np.arange(0, plane.shape[0], down), 0).astype(float))
    return np.where(-ends[0] > ends[1], *ends)


def _opening(array: Array, is_difference: bool) -> Slicing:
    """The last two axes that have a choice, through the first NaN or Inf, or the largest gap."""
    axes = [axis for axis, size in enumerate(array.shape) if size > 1] or [array.ndim - 1]
    at = [0] * array.ndim
    with np.errstate(all="ignore"):
        is_suspect = array.dtype.kind == "f" and not np.isfinite(array.sum())
    if is_suspect:
        marks = np.isnan(array)
        marks = marks if marks.any() else np.isinf(array)
        at = list(map(int, np.unravel_index(marks.argmax(), array.shape)))
    elif is_difference:
        at = list(map(int, np.unravel_index(np.abs(array).argmax(), array.shape)))
    rows = axes[-2] if len(axes) > 1 else None
    return _within(
        array.shape, {"rows": rows, "columns": axes[-1], "at": at, "window": (0, 0, 0, 0)}
    )


def _within(shape: tuple[int, ...], asked: Slicing) -> Slicing:
    """A window that is empty stands for the whole."""
    rows, columns, (top, bottom, left, right) = asked["rows"], asked["columns"], asked["window"]

    def span(start: int, stop: int, size: int) -> tuple[int, int]:
        return (max(start, 0), min(stop, size)) if max(start, 0) < min(stop, size) else (0, size)

    down = span(top, bottom, 1 if rows is None else shape[rows])
    at = [min(max(index, 0), size - 1) for index, size in zip(asked["at"], shape, strict=True)]
    window = (*down, *span(left, right, shape[columns]))
    return {"rows": rows, "columns": columns, "at": at, "window": window}
