"""Version 1 is released, so all that it could hold must load, and mean what it meant."""

import json
from pathlib import Path

import pytest

import gradexplorer as gx
from gradexplorer import storage
from tests.storage.graphs import assert_same_graph
from tests.storage.scaled_program import train

PLAIN = Path(__file__).with_name("version1.json")
SCALED = Path(__file__).with_name("version1_scaled.json")
CHOICES = {
    "Finding.kind": """graph-cut nothing-trainable call-order non-leaf unused-parameter
        not-optimized custom-function non-finite-forward non-finite-backward zero-gradient
        vanishing-gradient exploding-gradient inplace-modified graph-freed""",
    "Finding.severity": "error warning note",
    "Event.kind": "forward backward clip unscale step update clear assign read",
    "Leaf.placement": "library list dict stray input",
    "Call.kind": "op function opaque alias update",
    "Site.role": "returned tested asserted printed",
    "Cut.cause": """detach data grad-mode inference-mode python numpy constructor rewrap copy
        discrete no-create-graph function""",
    "Scope.kind": "module function",
    "Trace.source": "capture explore",
}


@pytest.fixture
def edited(tmp_path):
    def load(edit):
        document = json.loads(PLAIN.read_text())
        edit(document["tables"])
        (tmp_path / "run.json").write_text(json.dumps(document))
        return gx.load(tmp_path / "run.json")

    return load


def calls_of(run):
    return [call for step in run._report.traces[0].steps for call in step.calls]


@pytest.mark.parametrize("place", CHOICES)
def test_every_choice_still_loads(place, edited):
    table, column = place.split(".")
    for choice in CHOICES[place].split():

        def choose(tables, choice=choice):
            tables.setdefault("Cut", {"cause": ["data"], "label": [""], "site": [None]})
            tables[table][column][0] = choice

        assert "train.py:10" in str(edited(choose))


def test_findings_keep_their_source_and_their_place_in_the_picture():
    findings = gx.load(PLAIN).findings
    assert findings and all(f.location._site.lines and f._anchor.step for f in findings)


def test_names_become_canonical():
    assert {"multiply", "clip_"} <= set(json.loads(SCALED.read_text())["tables"]["Call"]["op"])
    names = {call.op for call in calls_of(gx.load(SCALED))}
    assert {"mul", "clamp_"} <= names and not {"multiply", "clip_"} & names


def test_a_function_of_the_users_keeps_its_name(edited):
    def rename(tables):
        tables["Call"]["op"][0], tables["Call"]["kind"][0] = "clip", "function"

    assert "clip" in {call.op for call in calls_of(edited(rename))}


def test_a_recorder_that_failed_is_still_known_to_have(edited):
    def fail(tables):
        tables["Trace"]["unobserved"] = [["Some work was not measured: the recorder met KeyError"]]

    assert edited(fail)._report.traces[0].impaired
    assert not gx.load(PLAIN)._report.traces[0].impaired


def test_scaled_gradients_load_at_their_true_size():
    truth, (trace,) = train(), gx.load(SCALED)._report.traces
    assert len(trace.steps) < len(truth) == len(trace.history.periods)
    # Its last overflow is in step 7, and steps 1 to 11 were dropped.
    for period, (norm, scale) in zip(trace.history.periods[8:], truth[8:], strict=True):
        assert (period.norms[0], period.scale) == (pytest.approx(norm), scale)
    for step in trace.steps[1:]:
        (state,), (arrived,) = step.leaves.values(), step.backward.arrived.values()
        assert (arrived.norm, step.backward.scale) == pytest.approx(truth[step.index])
        before = state.before and state.before.max
        assert (before, state.grad.max) == ((3, 7) if step.index % 2 else (None, 3))


@pytest.mark.parametrize("path", [PLAIN, SCALED])
def test_saving_it_again_does_not_migrate_it_twice(path, tmp_path):
    run = gx.load(path)
    (tmp_path / "again.json").write_bytes(storage.encode(run._report))
    assert_same_graph(run._report, storage.read(tmp_path / "again.json"))
