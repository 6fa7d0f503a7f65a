"""Hints for an answer that raises: the student's line, the shapes on it, and what went wrong."""

import inspect
import linecache
import re
import traceback

import torch

# A cause's name, how torch or Python words it, and what a student needs to hear.
CAUSES = {
    "product": (
        r"shapes cannot be multiplied|size mismatch, got|inconsistent tensor size"
        r"|both arguments to matmul|must be a matrix|first two dimensions of batch2",
        "A matrix product needs the last size on its left to equal the first on its right.",
    ),
    "broadcast": (
        r"must match the size of|doesn't match the broadcast shape|must match the existing size",
        "To combine element by element, sizes must be equal or 1, counting from the right.",
    ),
    "joining": (
        r"expected Tensor as element|\b(stack|cat)\(\)",
        "`torch.stack` and `torch.cat` take one flat list of tensors, in square brackets.",
    ),
    "joined sizes": (
        r"stack expects each tensor|Sizes of tensors must match|same number of dimensions",
        "The tensors that are joined must have the same shape.",
    ),
    "joined numbers": (
        r"zero-dimensional tensor .* cannot be concatenated",
        "`torch.cat` joins along a dimension that exists. `torch.stack` joins single numbers.",
    ),
    "reshape": (
        r"is invalid for input of size",
        "A new shape must hold as many elements as the old one.",
    ),
    "dimension": (
        r"Dimension out of range|too many indices|invalid index of a 0-dim",
        "That asks for a dimension which the tensor does not have. They count from 0.",
    ),
    "one number": (
        r"cannot be converted to Scalar|only one element tensors|Boolean value of Tensor",
        "That needs one number, and gets several. To choose for each element, use `torch.where`.",
    ),
    "no graph": (
        r"does not require grad",
        "The result is cut off from the weights, so there is nothing to differentiate.",
    ),
    "many losses": (
        r"implicitly created only for scalar outputs",
        "`backward()` starts from one number. Take a sum or a mean first.",
    ),
    "freed": (
        r"backward through the graph a second time",
        "`backward()` frees its graph. Call it once for each forward pass.",
    ),
    "in place": (
        r"modified by an inplace operation|leaf Variable that requires grad",
        "A tensor that autograd needs was changed in place. Write `a = a + b`, not `a += b`.",
    ),
    "backward's result": (
        r"returned an (invalid gradient|incorrect number of gradients)|expected Variable or None",
        "`backward` must return one tensor for each input of `forward`, with that input's shape.",
    ),
    "not called": (
        r"'(builtin_function_or_method|method|function)'|not (builtin_function_or_)?method",
        "A method is named but not called. It needs `()`.",
    ),
}


def explain(error, answer, advice, misfit):
    """The hint for `error`.

    `advice` holds the exercise's own words for some causes. `misfit` says how the answer's result
    differs in form from a right one, which is the reason if the check itself tripped over it.
    """
    place = _place(error, answer)
    if misfit and not place:
        return misfit
    place = place or "It runs, but using its result fails."
    for cause, (wording, hint) in CAUSES.items():
        if re.search(wording, str(error)):
            return f"{place} {hint} {advice.get(cause, '')}".strip()
    first_line = str(error).partition("\n")[0]
    return f"{place} {type(error).__name__}: {first_line}"


def wrong_form(result, wanted):
    """A hint if `result` is not the same sort of thing as `wanted`, or has another shape."""
    if wanted is None or _form(result) == _form(wanted):
        return None
    return f"It returns {_form(result)}, and must return {_form(wanted)}."


def _form(value):
    if torch.is_tensor(value):
        return f"a tensor of shape {tuple(value.shape)}" if value.ndim else "a one-number tensor"
    if isinstance(value, tuple | list):
        return f"{len(value)} value{'s' * (len(value) != 1)} in a tuple or list"
    for kind, words in [(torch.nn.Module, "a module"), (torch.optim.Optimizer, "an optimizer")]:
        if isinstance(value, kind):
            return words
    return "nothing" if value is None else f"a Python `{type(value).__name__}`"


def _place(error, answer):
    """The student's innermost line in the traceback, with the shapes of the tensors it names."""
    parts = map(inspect.unwrap, [answer, *vars(answer).values()])  # a class has methods
    files = {part.__code__.co_filename for part in parts if inspect.isfunction(part)}
    frames = traceback.walk_tb(error.__traceback__)
    theirs = [(frame, line) for frame, line in frames if frame.f_code.co_filename in files]
    if not theirs:
        return None
    frame, number = theirs[-1]
    line = linecache.getline(frame.f_code.co_filename, number).strip()
    if not line:
        return f"`{frame.f_code.co_name}` fails."
    named = {name: frame.f_locals.get(name) for name in re.findall(r"(?<![\w.])\w+", line)}
    shapes = [
        f"`{name}` has shape {tuple(value.shape)}"
        for name, value in named.items()
        if torch.is_tensor(value) and value.ndim
    ]
    return f"The line `{line}` fails." + (f" There, {' and '.join(shapes)}." if shapes else "")
