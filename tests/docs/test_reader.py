"""The checks of the manual must be able to fail."""

import pytest

from tests.docs.reader import patched, quotes

OUTPUT = "error: a cut\n  --> /home/train.py:7\n  = why: it was\n         detached\n  = fix: none\n"


@pytest.mark.parametrize(
    "quoted",
    ["error: a cut\n--> ...train.py:7", "error: a cut\n...\n= fix: none", "= why: it was detached"],
)
def test_a_true_quote_passes(quoted):
    assert quotes(quoted, OUTPUT)


@pytest.mark.parametrize(
    "quoted",
    [
        "error: a",
        "a cut",
        "--> ...train.py:8",
        "error: a cut\n= fix: none",
        "= fix: none\n...\nerror: a cut",
    ],
)
def test_a_false_quote_fails(quoted):
    assert not quotes(quoted, OUTPUT)


def test_a_diff_must_fit_its_script():
    assert patched("a\nb\n", "-b\n+c\n") == "a\nc\n"
    with pytest.raises(AssertionError, match="does not have this"):
        patched("a\nb\n", "-d\n+c\n")
