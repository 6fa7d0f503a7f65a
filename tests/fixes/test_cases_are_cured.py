"""The first fix of each case's first finding is applied, and must meet the user's goal."""

import pytest

from tests.diagnosis.harness import alarms, record
from tests.diagnosis.scoring import CASES, LEARNING, is_cured, load
from tests.diagnosis.test_cases import FAULTS, lost_premise

pytestmark = pytest.mark.slow

NOT_CURED = {
    "bias_model_stepped_before_critic_loss": "a second result is stale too",
    "export_step_leaves_the_model_frozen": "the export needs its copy to be frozen",
    "real_batch_gradient_wiped_before_the_fake_batch": "its goal reads `.grad` after the step",
    "per_example_grads_of_vector_output": "its goal wants one entry of the output",
    "token_embeddings_sliced_from_encoder_output": "the tokens that are not tuned keep a graph too",
}
FOLDERS = sorted({path.parent for path in FAULTS} | {LEARNING})
# Of each folder's faults, the least share that is cured.
SHARES = {"core": 1.0, "call-order": 0.6, "graph-cut": 0.4, "inplace-modified": 0.6}
SHARES |= {"non-finite-backward": 0.7, "non-leaf": 0.6, "nothing-trainable": 0.7, "learning": 0.4}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_fix_cures_and_enough_faults_have_one(folder, tmp_path):
    results = {}
    for path in sorted(folder.glob("*.py")):
        if not lost_premise(path, False) and (case := load(path)).KINDS:
            results[path.stem] = is_cured(record(case.main, False)[0], path, tmp_path)
    assert {name for name, cured in results.items() if cured is False} <= NOT_CURED.keys()
    assert sum(map(bool, results.values())) >= SHARES.get(folder.name, 0) * len(results)


def test_both_in_place_dropouts_are_named_and_mended():
    path = next(CASES.rglob("dropout_in_place_after_relu.py"))
    (finding,) = alarms(record(load(path).main, False)[0])
    lines = {n for n, line in enumerate(path.read_text().splitlines(), 1) if "Dropout(" in line}
    assert lines <= {each.lineno for each in (finding.location, *finding.related)}
    assert finding.fixes[0].diff.count("+            nn.Dropout(0.5, inplace=False)") == 2
    assert "ReLU(inplace=False)" not in finding.fixes[0].diff


def test_a_straight_through_estimator_keeps_its_detach():
    path = next(CASES.rglob("codebook_loss_after_straight_through.py"))
    finding = alarms(record(load(path).main, False)[0])[0]
    assert not finding.fixes and finding.help.startswith("Keep that `.detach()`")


def test_a_rate_that_the_loop_overwrites_is_changed_where_it_is_written():
    path = next(CASES.rglob("vessel_loss_explodes.py"))
    fix = alarms(record(load(path).main, False)[0])[0].fixes[0]
    (line,) = [line for line in fix.diff.splitlines()[2:] if line.startswith("+")]
    assert "rates = " in line and "[0.1, 0.01]" not in line


@pytest.mark.parametrize(
    "name",
    [
        "ported_lstm_loss_falls_slowly",
        "pose_checkpoint_single_image_far_off",
        "second_regression_model_loss_constant",
        "synthetic_labels_carry_graph",
    ],
)
def test_a_report_is_cured(name, tmp_path):
    path = CASES / "reports" / f"{name}.py"
    assert is_cured(record(load(path).main, False)[0], path, tmp_path)
