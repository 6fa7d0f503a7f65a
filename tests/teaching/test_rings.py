"""In the lessons, the node that is ringed is the one that the finding names."""

import pytest

from tests.diagnosis.rings import assert_rings_what_it_names
from tests.teaching.scenes import runs_of
from tests.teaching.test_notebooks import each_notebook

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore:The .grad attribute", "ignore:Converting a tensor")
@each_notebook
def test_a_finding_rings_what_it_names(path, tmp_path):
    runs = list(runs_of(path, tmp_path))
    assert runs
    for run in runs:
        assert_rings_what_it_names(run)
