"""Normalisations, recurrent layers, attention, embeddings and dropout."""

from __future__ import annotations

import math
from collections.abc import Callable

from gradexplorer.model.trace import Call
from gradexplorer.operations.catalog import attention_formulas, layer_formulas
from gradexplorer.operations.entry import Operation
from gradexplorer.operations.hazard import (
    ANY_SHAPE,
    ANY_VALUES,
    FINITE,
    LARGE,
    Hazard,
    figures,
    largest_result,
    result_dtype,
    size_along,
)
from gradexplorer.operations.operands import constant


def _masks_and_returns_weights(call: Call) -> bool:
    if constant(call, "need_weights") is False or _scores_may_overflow(call):
        return False
    return any(value.dtype == "bool" or figures(value).neginf for value in call.inputs)


def _scores_may_overflow(call: Call) -> bool:
    return math.prod(figures(value).norm for value in call.inputs[:2]) > largest_result(call)


def _is_shaped_as_one(call: Call) -> bool:
    return constant(call, 1, "normalized_shape") in (1, (1,), (1, 1))


def _has_groups_of_one(call: Call) -> bool:
    return math.prod((call.inputs[0].shape or ())[1:]) == constant(call, 1, "num_groups")


def _over_one(when: Callable[[Call], bool]) -> Hazard:
    why = "normalising over one element gives a constant"
    cure = "Remove it, or normalise over a dimension with more than one element."
    return Hazard("flat", ANY_SHAPE, why, cure, when=when)


VANISHED_EPS = Hazard(
    "value",
    FINITE,
    "its `eps` rounds to 0 in {dtype}, so an all-zero vector gives 0 / 0",
    "Leave out all-zero vectors, or pass `eps={divisor_floor}`.",
    when=lambda call: result_dtype(call) == "float16",
    mend="eps={divisor_floor}",
)
SHORT_VECTOR = Hazard(
    "steep",
    ANY_VALUES,
    "normalising divides the gradient by a vector's length, and one here is close to 0",
    "Leave out all-zero vectors, or pass a larger `eps`.",
    mend="eps=1e-2",
)
NARROW_SPREAD = Hazard(
    "steep",
    ANY_VALUES,
    "normalising divides the gradient by the spread, so a nearly constant input makes it huge",
    "Avoid constant inputs to it, or raise its `eps`.",
)
_OF_DIRECTIONS = (
    VANISHED_EPS,
    SHORT_VECTOR,
    _over_one(lambda call: size_along(call, 2, default=1) == 1),
)
SATURATED_CELL = Hazard(
    "flat",
    LARGE,
    "such inputs saturate its activations",
    "Normalise its input, or start with smaller weights.",
)
NOTHING_TO_ATTEND_TO = Hazard(
    "value",
    ANY_SHAPE,
    "attention that returns its weights gives NaN for a query that may attend to nothing",
    "Leave every row of the mask at least one position, drop empty sequences, or pass "
    "`need_weights=False`.",
    when=_masks_and_returns_weights,
)
SCORES_OVERFLOW = Hazard(
    "value",
    FINITE,
    "the products of such queries and keys overflow {dtype}",
    "Scale them down first. Such sizes often come from the learning rate, or unscaled data.",
    when=_scores_may_overflow,
)
_DROPOUTS = "dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout"


ENTRIES = (
    Operation(
        "layer_norm",
        {"norm", "constant-over-one"},
        hazards=(NARROW_SPREAD, _over_one(_is_shaped_as_one)),
        derivative=layer_formulas.LAYER_NORM,
    ),
    Operation(
        "batch_norm",
        {"norm", "running-statistics", "channels-first"},
        hazards=(NARROW_SPREAD,),
        derivative=layer_formulas.BATCH_NORM,
    ),
    Operation(
        "group_norm",
        {"norm", "channels-first"},
        hazards=(NARROW_SPREAD, _over_one(_has_groups_of_one)),
    ),
    Operation(
        "instance_norm", {"norm", "running-statistics", "channels-first"}, hazards=(NARROW_SPREAD,)
    ),
    Operation("rms_norm", {"norm"}, hazards=(_over_one(_is_shaped_as_one),)),
    Operation("normalize", {"constant-over-one"}, hazards=_OF_DIRECTIONS),
    Operation(
        "cosine_similarity", {"constant-over-one", "compares-directions"}, hazards=_OF_DIRECTIONS
    ),
    Operation("lstm", {"recurrent", "sequence"}, hazards=(SATURATED_CELL,)),
    Operation("gru", {"recurrent", "sequence"}, hazards=(SATURATED_CELL,)),
    Operation("rnn_tanh", {"recurrent", "sequence"}, hazards=(SATURATED_CELL,)),
    Operation("rnn_relu", {"recurrent", "sequence"}),
    Operation("lstm_cell", {"recurrent"}, hazards=(SATURATED_CELL,)),
    Operation("gru_cell", {"recurrent"}, hazards=(SATURATED_CELL,)),
    Operation("rnn_tanh_cell", {"recurrent"}, hazards=(SATURATED_CELL,)),
    Operation("rnn_relu_cell", {"recurrent"}),
    Operation(
        "multi_head_attention_forward",
        {"broadcasts", "sequence"},
        hazards=(NOTHING_TO_ATTEND_TO, SCORES_OVERFLOW),
        derivative=attention_formulas.MANY_HEADS,
    ),
    Operation("embedding", {"renormalises-table", "looks-up"}, derivative=layer_formulas.EMBEDDING),
    Operation("embedding_bag", {"renormalises-table"}),
    Operation(
        "scaled_dot_product_attention",
        {"sequence"},
        hazards=(SCORES_OVERFLOW,),
        derivative=attention_formulas.ONE_HEAD,
    ),
    Operation("dropout", {"random", "drops-out"}, derivative=layer_formulas.DROPOUT),
    *(Operation(name, {"random", "drops-out"}) for name in _DROPOUTS.split()),
)
