"""Values carry the names that the program has for them, and no others."""

import torch
from torch import nn

import gradexplorer as gx


def calls_of(run):
    return [call for step in run._report.traces[0].steps for call in step.calls]


def names(run, op):
    return [value.name for call in calls_of(run) if call.op == op for value in call.outputs]


def test_a_computed_operand_is_not_a_name():
    x = torch.ones(2, requires_grad=True)
    with gx.capture() as run:
        torch.exp(-x)
    assert names(run, "neg") == [""]


def test_the_rows_of_a_tensor_are_not_named_after_what_is_made_of_them():
    scores = torch.ones(2, 3, requires_grad=True)
    with gx.capture() as run:
        chances = [row.softmax(0) for row in scores]
        total = sum(scores)
    assert len(chances) == 2 and total.shape == (3,)
    assert names(run, "unbind") == ["row", "row", "", ""]
    assert names(run, "add")[-1] == "total"


def test_returned_leaves_take_the_callers_variables():
    def one():
        return torch.tensor(1.0, requires_grad=True)

    def two():
        return one(), torch.tensor(2.0, requires_grad=True)

    with gx.capture() as run:
        scale = one()
        slope, offset = two()
        torch.stack([scale, slope, offset]).sum().backward()
    assert names(run, "tensor") == ["scale", "slope", "offset"]


def test_a_view_made_inside_a_custom_function_is_not_one_of_its_inputs():
    class Scores(torch.autograd.Function):
        @staticmethod
        def forward(ctx, q, k):
            return q @ k.mT

        @staticmethod
        def backward(ctx, grad):
            return grad, grad

    q, k = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2, requires_grad=True)
    with gx.capture() as run:
        Scores.apply(q * 2, k * 2).sum().backward()
    assert [(call.op, len(call.inputs)) for call in calls_of(run)] == [
        ("mul", 1),
        ("mul", 1),
        ("Scores", 2),
        ("sum", 1),
    ]


def test_a_model_converted_in_the_block_is_described_as_it_ran():
    with gx.capture() as run:
        model = nn.Linear(2, 1).double()
        model(torch.ones(2, dtype=torch.float64)).sum().backward()
    (linear,) = [call for call in calls_of(run) if call.op == "linear"]
    assert [(value.name, value.dtype) for value in linear.inputs[1:]] == [
        ("model.weight", "float64"),
        ("model.bias", "float64"),
    ]


def test_layers_called_by_one_variable_are_told_apart():
    layers = [torch.nn.Linear(2, 2, bias=False) for _ in range(3)]
    with gx.capture() as run:
        x = torch.ones(2)
        for layer in layers:
            x = layer(x)
        x.sum().backward()
    assert set(run.parameters.name) == {f"layers[{index}].weight" for index in range(3)}


def test_slice_of_a_sequential_keeps_its_name():
    net = torch.nn.Sequential(torch.nn.Linear(2, 2, bias=False), torch.nn.Tanh())
    with gx.capture() as run:
        net[:1](torch.ones(2)).sum().backward()
    assert set(run.parameters.name) == {"net.0.weight"}
