"""Random reports, and a comparison of two reports that shares no code with the record format."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from gradexplorer.model.finding import Report
from gradexplorer.model.store import Store
from gradexplorer.model.trace import Call, History, Node, Period, Scope, Trace

# No file may hold these.
UNSAVED = "store", "source_text", "files", "recipes", "_before", "_mends"
FLOATS = [0.0, -0.0, 1.0, 0.1, 5e-324, 1.7e308, -2.5, math.nan, math.inf, -math.inf]
INTEGERS = [0, 1, -1, 7, 2**53 + 1, -(2**70)]
TEXTS = ["", "nan", "f4:", "é日本🙂", '<img src=x>"\\{', "a\r\nb\0", "\udcff", "</script>"]


def model_classes():
    """Every dataclass that a report can reach."""
    found, pending = [], [Report]
    for hint in pending:
        if not (isinstance(hint, type) and is_dataclass(hint)):
            pending.extend(get_args(hint))
        elif hint not in found:
            found.append(hint)
            pending.extend(x for name, x in get_type_hints(hint).items() if name not in UNSAVED)
    return found


def random_report(seed):
    """Every field of every class gets a random value of its type, links included."""
    rng = random.Random(seed)
    pool = {
        kind: [object.__new__(kind) for _ in range(rng.randint(1, 5))] for kind in model_classes()
    }

    def value_of(hint):
        origin, arguments = get_origin(hint), get_args(hint)
        several = range(rng.randrange(4))
        if hint is Store:
            return Store()
        if Any in arguments:  # what only the recording process has
            return origin()
        if origin is Iterable:
            return ()
        if hint in pool:
            return rng.choice(pool[hint])
        if origin is Literal:
            return rng.choice(arguments)
        if origin in (Union, UnionType):
            return value_of(rng.choice(arguments))
        if origin is Sequence:
            numbers = [rng.choice([*FLOATS, rng.random()]) for _ in several]
            with np.errstate(all="ignore"):
                return rng.choice([numbers, np.array(numbers), np.array(numbers, np.float32)])
        if origin is dict:
            return {value_of(arguments[0]): value_of(arguments[1]) for _ in several}
        if origin is list or (origin is tuple and arguments[-1] is ...):
            return origin(value_of(arguments[0]) for _ in several)
        if origin is tuple:
            return tuple(map(value_of, arguments))
        choices = {NoneType: [None], bool: [True, False], int: INTEGERS, float: FLOATS, str: TEXTS}
        return rng.choice(choices[hint])

    for kind, objects in pool.items():
        for name, hint in get_type_hints(kind).items():
            for target in objects:
                object.__setattr__(target, name, value_of(hint))

    # Ancestry may only point backwards. All other links are free to form cycles.
    for index, scope in enumerate(pool[Scope]):
        scope.parent = rng.choice([None, *pool[Scope][:index]])
    for index, node in enumerate(pool[Node]):
        node.next = tuple(link for link in node.next if link[0] not in pool[Node][index:])
    for index, call in enumerate(pool[Call]):
        call.inputs = tuple(v for v in call.inputs if v.call not in pool[Call][index:])
        call.inferred = tuple(v for v in call.inferred if v.call not in pool[Call][index:])
    # A history's periods point at its names and losses by position.
    for period in pool[Period]:
        period.series = rng.randrange(3)
        period.starved, period.zeroed = (tuple(rng.sample(range(3), 2)) for _ in range(2))
    for history in pool[History]:
        history.names, history.losses = rng.sample(TEXTS, 3), rng.sample(TEXTS, 3)
    return Report(tuple(pool[Trace]), pool[Report][0].findings, pool[Report][0].verdict)


def assert_same_graph(original, loaded):
    """Equal field by field, with the same objects shared and no others."""
    twins, taken = {}, set()
    pending = [(original, loaded, "report")]
    while pending:
        ours, theirs, where = pending.pop()
        if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
            np.testing.assert_array_equal(np.asarray(ours, float), theirs, err_msg=where)
        elif is_dataclass(ours):
            assert type(theirs) is type(ours), where
            if id(ours) in twins:
                assert twins[id(ours)] is theirs, where
                continue
            assert id(theirs) not in taken, where
            twins[id(ours)] = theirs
            taken.add(id(theirs))
            pending += [
                (getattr(ours, f.name), getattr(theirs, f.name), f"{type(ours).__name__}.{f.name}")
                for f in fields(ours)
                if f.name not in UNSAVED
            ]
        elif isinstance(ours, dict):
            pending.append((list(ours.items()), list(theirs.items()), where))
        elif isinstance(ours, list | tuple):
            assert isinstance(ours, type(theirs)) or not ours, where
            pending += [(a, b, where) for a, b in zip(ours, theirs, strict=True)]
        elif isinstance(theirs, float):
            assert repr(float(ours)) == repr(theirs), where
        else:
            assert (type(ours), ours) == (type(theirs), theirs), where
