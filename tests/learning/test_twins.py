import pytest

from tests.diagnosis.doubted import assert_accepted
from tests.diagnosis.harness import programs_in, record
from tests.learning import twins

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("program", programs_in(twins), ids=lambda program: program.__name__)
def test_twin_is_quiet(program):
    run, result = record(program, probe=True)
    assert result is None
    assert_accepted(run, program.__name__)
