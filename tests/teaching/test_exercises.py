"""The workshop's checks accept other right answers, and give a hint for tempting wrong ones."""

import inspect
import re

import pytest
import torch

from notebooks import workshop
from notebooks.workshop.exercise import EXERCISES
from notebooks.workshop.mishaps import CAUSES
from tests.teaching.answers import ANSWERS, RIGHT, written

CASES = [(exercise, *case) for exercise, cases in ANSWERS.items() for case in cases]
FUNCTIONS = {
    name: inspect.getsource(exercise.model_answer)
    for name, exercise in EXERCISES.items()
    if inspect.isfunction(exercise.model_answer)
}
RETURNING = [name for name, source in FUNCTIONS.items() if "return " in source]


@pytest.mark.parametrize(("exercise", "answer", "hint"), CASES, ids=str)
def test_an_answer_gets_what_it_deserves(exercise, answer, hint):
    verdict = workshop.check(written(exercise, answer))
    assert verdict.passed == (hint is RIGHT), verdict
    assert verdict.passed or hint in verdict.hint


@pytest.mark.parametrize("exercise", EXERCISES)
def test_each_exercise_has_several_answers_of_each_sort(exercise):
    hints = [hint for _, hint in ANSWERS[exercise]]
    assert 2 <= hints.count(RIGHT) <= len(hints) - 2


@pytest.mark.parametrize("exercise", RETURNING)
def test_a_forgotten_return_is_named(exercise):
    assert "returns nothing" in workshop.check(written(exercise, {"return ": "_ = "})).hint


@pytest.mark.parametrize("exercise", FUNCTIONS)
def test_an_error_is_placed_on_the_students_line_and_explained(exercise):
    hint = workshop.check(written(exercise, "torch.ones(2, 3) @ torch.ones(2, 3)")).hint
    assert "@ torch.ones(2, 3)` fails." in hint
    assert CAUSES["product"][1] in hint


@pytest.mark.parametrize("result", ["torch.ones(2, 3, 5)", "torch.ones(())", "[1.0]", "'text'"])
@pytest.mark.parametrize("exercise", RETURNING)
def test_a_result_of_the_wrong_form_never_gets_a_raw_error(exercise, result):
    verdict = workshop.check(written(exercise, result))
    assert not verdict.passed
    assert not re.search(r"Error|fails", verdict.hint)


def test_every_cause_of_an_error_has_an_answer_that_meets_it():
    wrong = [(exercise, answer) for exercise, answer, hint in CASES if hint is not RIGHT]
    hints = " ".join(workshop.check(written(*case)).hint for case in wrong)
    assert [cause for cause, (_, hint) in CAUSES.items() if hint not in hints] == []
    assert {cause for each in EXERCISES.values() for cause in each.advice} <= set(CAUSES)


def test_a_check_reports_an_exception_as_text():
    def distance(a, b):
        raise ValueError("<img src=x>")

    assert "ValueError: &lt;img src=x&gt;" in workshop.check(distance)._repr_html_()


def test_a_check_leaves_the_random_stream_alone():
    before = torch.get_rng_state()
    assert workshop.check(written("small_weights", {})).passed
    assert torch.equal(torch.get_rng_state(), before)


def test_a_check_wants_the_function_itself():
    with pytest.raises(ValueError, match="without calling it"):
        workshop.check(torch.ones(3))
