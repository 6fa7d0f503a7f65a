"""An exercise is a function or class that the student completes. Its name finds its check."""

import html
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass

import torch
from IPython.display import Markdown

from .judging import NotYet
from .mishaps import explain, wrong_form

EXERCISES = {}


@dataclass(frozen=True)
class Verdict:
    passed: bool
    hint: str = ""

    def __repr__(self):
        return "✔ Correct." if self.passed else f"✘ Not yet. {self.hint}"

    def _repr_html_(self):
        # A translucent tint under the page's own text colour suits light and dark themes.
        colour = "#2a9d4f" if self.passed else "#e69500"
        style = f"padding: 0.6em 1em; border-left: 4px solid {colour}; background: {colour}22"
        text = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(repr(self)))
        return f'<div style="{style}">{text}</div>'


@dataclass(frozen=True)
class Exercise:
    model_answer: Callable
    verify: Callable
    advice: dict


def checks(model_answer, advice=None):
    """Register the decorated function as the check of the exercise that `model_answer` solves.

    `advice` adds to the hint for an error, by the name of its cause in `mishaps.CAUSES`.
    """

    def register(verify):
        EXERCISES[model_answer.__name__] = Exercise(model_answer, verify, advice or {})
        return verify

    return register


def _exercise(answer):
    name = getattr(answer, "__name__", None)
    if name not in EXERCISES:
        raise ValueError(
            "Pass the exercise's function or class itself, under its original name "
            "and without calling it."
        )
    return EXERCISES[name]


def check(answer):
    """Try the student's function. A wrong answer gives a hint and does not stop the notebook."""
    exercise = _exercise(answer)
    results, error = _attempt(exercise, answer)
    if error is None:
        return Verdict(True)
    wanted, _ = _attempt(exercise, exercise.model_answer)
    mine, right = [(None, None), *zip(results, wanted, strict=False)][-1]
    if not isinstance(error, NotYet):
        return Verdict(False, explain(error, answer, exercise.advice, wrong_form(mine, right)))
    # A check that faults the values of a tensor would mislead if it is the shape that is wrong.
    is_array = torch.is_tensor(mine) and torch.is_tensor(right) and right.ndim
    return Verdict(False, (is_array and wrong_form(mine, right)) or str(error))


def _attempt(exercise, answer):
    """What `answer` returned each time that the check called it, and what ended the check."""
    results = []

    def watched(*arguments):
        results.append(answer(*arguments))
        return results[-1]

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        try:
            exercise.verify(answer if inspect.isclass(answer) else watched)
        except Exception as error:
            return results, error
    return results, None


def solution(answer):
    """Show one way to solve the exercise."""
    return Markdown(f"```python\n{inspect.getsource(_exercise(answer).model_answer)}```")
