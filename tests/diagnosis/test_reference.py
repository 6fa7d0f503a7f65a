import pytest

from gradexplorer.diagnosis import RULES
from gradexplorer.model.finding import KINDS
from tests.diagnosis.harness import alarms
from tests.diagnosis.reference import FOLDER, page, run_example

every_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
LONE = {
    kind: rule for kind, rule in RULES.items() if not rule.needs_ranks
}  # or in tests/distributed
every_lone_rule = pytest.mark.parametrize("rule", LONE.values(), ids=LONE)


def test_every_kind_has_one_rule():
    assert [rule.kind for rule in RULES.values()] == list(KINDS)


@every_rule
def test_page_is_fresh(rule):
    written = (FOLDER / f"{rule.kind}.md").read_text()
    assert written == page(rule), "Run `python -m tests.diagnosis.reference`."


@every_lone_rule
def test_broken_example_has_that_one_fault(rule, tmp_path):
    run, _, path = run_example(rule, False, tmp_path)
    (finding,) = alarms(run)
    assert finding.kind == rule.kind
    assert "# at fault" in path.read_text().splitlines()[finding.location.lineno - 1]


@every_lone_rule
def test_fixed_example_has_none(rule, tmp_path):
    run, result, _ = run_example(rule, True, tmp_path)
    assert result is None
    assert run.findings == []
