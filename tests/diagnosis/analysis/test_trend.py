"""A curve's trend, against curves whose truth is known."""

import random

from gradexplorer.model.learning import Curve
from gradexplorer.model.trend import Trend


def trend_of(figures):
    curve = Curve(figures[0], figures[0])
    for figure in figures:
        curve.add(figure)
    return Trend(curve)


def test_one_easy_batch_at_the_start_of_a_level_loss_is_no_rise():
    for _ in range(50):
        level = [random.gauss(0.25, 0.06) for _ in range(150)]
        assert not trend_of([0.0, *level]).has_risen


def test_a_jump_after_the_first_update_is_one():
    assert trend_of([0.25, *(random.gauss(2.5, 0.06) for _ in range(150))]).has_risen
