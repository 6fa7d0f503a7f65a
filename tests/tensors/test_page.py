"""What the page is sent of a tensor, and what a file keeps."""

import base64
import json

import numpy as np
import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.model.axes import profile_of
from gradexplorer.views.page.axes import in_words
from gradexplorer.views.page.contrast import view_of


def ask(subject, node, **changes):
    request = {"ask": "tensor", "id": node, "output": 0, "side": "value", "run": "difference"}
    return view_of(subject).answer(request | {"slicing": None, "firstImage": 0} | changes)


def cells_of(plane):
    cells = np.frombuffer(base64.b64decode(plane["cells"]))
    return cells.reshape(plane["height"], plane["width"])


def recorded(given):
    with gx.capture() as run:
        copy = given * 1
    del copy
    return run, run.nodes.set_index("name").id["copy"]


def all_words(run):
    boxes = view_of(run._report).page()["first"]["boxes"]
    return {b["name"]: b["outputs"][0]["words"] for b in boxes if "words" in b["outputs"][0]}


@pytest.mark.parametrize("shape", [(3, 64, 50257), (2_000_000,), (700, 900), (40, 3, 224, 224)])
def test_a_single_nan_shows_in_a_small_answer(shape):
    given = torch.randn(shape)
    given.view(-1)[given.numel() // 7] = torch.nan
    run, node = recorded(given)
    answer = ask(run._report, node)
    assert len(json.dumps(answer, allow_nan=False)) < 200_000
    if len(shape) == 4:
        pixels = np.frombuffer(base64.b64decode(answer["images"]["pixels"]), np.uint8)
        assert (pixels[3::4] == 1).sum() == 1
    else:
        assert np.isnan(cells_of(answer["plane"])).sum() == 1
    assert all(np.count_nonzero(axis["broken"]) == 1 for axis in answer["axes"])


def test_a_window_has_the_very_elements_and_the_code_fetches_them():
    given = torch.randn(5, 300, 400, dtype=torch.float64)
    run, node = recorded(given)
    slicing = {"rows": 2, "columns": 0, "at": [0, 17, 0], "window": (100, 120, 0, 0)}
    answer = ask(run._report, node, slicing=slicing)
    assert np.array_equal(cells_of(answer["plane"]), given[:, 17, 100:120].T.numpy())
    assert torch.equal(eval(answer["code"]), given)


def test_a_comparison_shows_where_two_runs_differ():
    given = torch.randn(6, 5)
    other = given.clone()
    other[2:5, 1] += 1
    (before, _), (after, node) = recorded(given), recorded(other)
    answer = ask(gx.compare(before, after)._contrast, node)
    assert np.array_equal(cells_of(answer["plane"]), (other - given).numpy())
    assert answer["words"][0] == "3 of 30 elements differ."
    assert "They differ only at index 1 of dimension 1." in answer["words"]


@pytest.mark.parametrize(
    ("index", "number", "words"),
    [
        (np.s_[:, 1:4], 0, "is zero at indices 1 to 3 of dimension 1"),
        (np.s_[[0, 1, 5]], 0, "is zero at indices 0, 1 and 5 of dimension 0"),
        (np.s_[:, :, ::2], 0, "is zero at indices 0, 2, 4, 6 and 6 more of dimension 2"),
        (np.s_[[0, 1, 2, 4, 5, 6, 7]], 0, "is zero except at index 3 of dimension 0"),
        (
            np.s_[2, :, 7],
            np.nan,
            "has NaN only at index 2 of dimension 0, and index 7 of dimension 2",
        ),
        (np.s_[6], 500, "is 500 times as large at index 6 of dimension 0 as at any other"),
    ],
)
def test_what_stands_out(index, number, words):
    array = np.ones((8, 4, 20), np.float32)
    array[index] = number
    assert in_words(profile_of(array, False), "It") == [f"It {words}."]


def test_nothing_stands_out_of_noise():
    assert not profile_of(torch.randn(8, 4, 20).relu().numpy(), False).oddities


def test_words_go_into_a_file_unless_they_would_tell_the_data(tmp_path):
    embed, mix = nn.Embedding(100, 24), nn.Linear(6, 6)
    tokens, mask = torch.tensor([[17, 42, 17]] * 8), torch.tensor([1.0, 0, 0, 0]).view(4, 1, 1)
    with gx.capture() as run:
        heads = mix(embed(tokens).view(8, 3, 4, 6).transpose(1, 2))
        (heads * mask).square().sum().backward()
    told = "The gradient is zero at indices 1 to 3 of dimension 1."
    shared, whole = (gx.load(run.save(tmp_path / "run.json", data=data)) for data in (False, True))
    for each in (run, shared, whole):
        assert all_words(each)["heads"]["gradient"] == [told]
    assert "17 and 42" in str(all_words(run)) and all_words(whole) == all_words(run)
    assert "42" not in str(all_words(shared))
    answer = ask(whole._report, run.nodes.set_index("name").id["heads"], side="gradient")
    assert answer["axes"][1]["zeros"] == [0, 1, 1, 1] and "files never do" in answer["problem"]
