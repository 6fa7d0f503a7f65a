"""Rounding, comparing, selecting and drawing at random."""

from __future__ import annotations

from gradexplorer.operations.derivative import Formula, Rules, elementwise
from gradexplorer.operations.entry import Operation
from gradexplorer.operations.hazard import ANY_SHAPE, ANY_VALUES, Hazard
from gradexplorer.operations.operands import Operands

STEP = Hazard(
    "flat",
    ANY_VALUES,
    "a step function has a slope of 0 everywhere",
    "Use a smooth form, or pass the gradient straight through: `x + (f(x) - x).detach()`.",
)
CONTINUOUS_DRAW = Hazard(
    "flat",
    ANY_SHAPE,
    "a random draw has a slope of 0",
    "Use `mean + std * torch.randn_like(std)`, or a distribution's `rsample()`.",
)
DISCRETE_DRAW = Hazard(
    "flat",
    ANY_SHAPE,
    "a random draw has a slope of 0",
    "Weight `log_prob` by the reward, or pass the gradient straight through: `x + (f(x) - "
    "x).detach()`.",
)


def _where(v: Operands) -> Rules:
    # torch.where(mask, a, b) and a.where(mask, b) are recorded under one name.
    is_function = "x" in v.tensors and v.tensors["x"].dtype == "bool"
    mask, chosen = ("x", "z") if is_function else ("z", "x")
    return {
        chosen: elementwise(v, f"1 where {{{mask}}}, else 0", lambda v: v[mask], selects=True),
        "other": elementwise(v, f"0 where {{{mask}}}, else 1", lambda v: 1 - v[mask], selects=True),
    }


def _masked_fill(v: Operands) -> Rules:
    return {"x": elementwise(v, "0 where {mask}, else 1", lambda v: 1 - v["mask"], selects=True)}


_RANDOM = """
    rand rand_like randn randn_like randint randint_like randperm random_ uniform_ exponential_
    cauchy_ geometric_ log_normal_ _standard_gamma _sample_dirichlet kaiming_uniform_
"""

ENTRIES = (
    *(Operation(name, {"random"}) for name in _RANDOM.split()),
    Operation("round", {"flat"}, synonyms=("special_round",), hazards=(STEP,)),
    Operation("floor", {"flat"}, hazards=(STEP,)),
    Operation("ceil", {"flat"}, hazards=(STEP,)),
    Operation("trunc", {"flat"}, synonyms=("fix",), hazards=(STEP,)),
    Operation("sign", {"flat"}, hazards=(STEP,)),
    Operation("sgn", {"flat"}, hazards=(STEP,)),
    Operation("ge", synonyms=("greater_equal",)),
    Operation("gt", synonyms=("greater",)),
    Operation("le", synonyms=("less_equal",)),
    Operation("lt", synonyms=("less",)),
    Operation("ne", synonyms=("not_equal",)),
    Operation(
        "where", {"selects", "fills", "branches-alone"}, derivative=Formula("x z other", _where)
    ),
    Operation(
        "masked_fill", {"selects", "fills"}, derivative=Formula("x mask value", _masked_fill)
    ),
    Operation("max", {"selects"}),
    Operation("min", {"selects"}),
    Operation("maximum", {"selects"}),
    Operation("minimum", {"selects"}),
    Operation("nonzero", {"branches"}),
    Operation("unique", {"branches"}),
    Operation("normal", {"flat", "continuous-draw", "random"}, hazards=(CONTINUOUS_DRAW,)),
    Operation(
        "bernoulli", {"flat", "discrete-draw", "random", "asserts-range"}, hazards=(DISCRETE_DRAW,)
    ),
    Operation(
        "poisson", {"flat", "discrete-draw", "random", "asserts-range"}, hazards=(DISCRETE_DRAW,)
    ),
    Operation("multinomial", {"discrete-draw", "random", "asserts-range"}),
    Operation("binomial", {"discrete-draw", "random"}),
)
