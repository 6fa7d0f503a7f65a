"""For each way to be left out of the updates: why, and the cure."""

CAUSES = {
    "remade": (
        "{they} made anew in the forward pass, so each call starts from fresh values",
        "Create the layer once, in `__init__`.",
    ),
    "stray": (
        "the layer is not registered in its model, so `parameters()` leaves it out",
        "Keep layers in an `nn.ModuleList` or `nn.ModuleDict`, not in a plain list or dict.",
    ),
    "derived": (
        "the module holds a copy that was moved or computed from the parameter. That is no leaf, "
        "so `parameters()` leaves it out",
        "Call `nn.Parameter` last, as in `nn.Parameter(tensor.to(device))`, or leave the move to "
        "`model.to(device)`.",
    ),
    "late": (
        "{they} made after the optimizer, which keeps the tensors that it was given",
        "Create the optimizer after the last change to the model.",
    ),
    "thawed": (
        "{they} frozen when the optimizer was made, and left out of it",
        "Add them with `optimizer.add_param_group`, or give the optimizer every parameter.",
    ),
    "unregistered": (
        "a module only registers an `nn.Parameter` that is assigned to it as it is",
        "Assign `nn.Parameter(...)` itself, in an `nn.ParameterList` if there are several, or "
        "give the tensor to the optimizer.",
    ),
    "attribute": (
        "it is a plain tensor, and `parameters()` only finds an `nn.Parameter`",
        "Wrap it in `nn.Parameter(...)`.",
    ),
    "by-hand": (
        "the update by hand covers only some of the tensors that the loss depends on",
        "Update {it} too, or turn `requires_grad` off.",
    ),
    "other": (
        "the optimizer that steps holds other tensors",
        "Create the optimizer from this model's parameters.",
    ),
    "target": (
        "their result is only compared with that of the model that trains, as a target is",
        "Keep the target fixed: compute it under `torch.no_grad()`. Give these to the optimizer "
        "only if both sides are meant to move.",
    ),
    "fixed": (
        "this is right for a part that is meant to stay fixed, but its gradients are wasted work",
        "Freeze {it} with `requires_grad_(False)`. If {they} meant to train, give {it} to the "
        "optimizer.",
    ),
    "omitted": (
        "the optimizer was given only some of the parameters that the loss depends on",
        "Give the optimizer these too, or freeze them with `requires_grad_(False)`.",
    ),
}
