"""Calls that compute nothing: autograd's controls, and questions about a tensor."""

from __future__ import annotations

from gradexplorer.operations.entry import Operation

_QUERIES = """
    shape size dim ndim ndimension numel nelement dtype device layout requires_grad grad_fn len
    stride storage_offset data_ptr element_size untyped_storage storage names output_nr hash repr
    _version _base _cdata _backward_hooks retains_grad retain_grad get_device dir
    register_post_accumulate_grad_hook itemsize nbytes reduce_ex setstate has_names result_type
    _has_compatible_shallow_copy_type format _record_function_enter_new _record_function_exit
"""


ENTRIES = (
    Operation("backward", handling="backward"),
    Operation("grad()", handling="backward"),
    Operation("autograd.grad", {"differentiates"}),  # the call that gives its results
    Operation("grad", {"reads-grad"}, synonyms=("_grad",), handling="get-grad"),
    Operation("grad=", synonyms=("_grad=",), handling="set-grad"),
    Operation("requires_grad_", {"transport"}, handling="switch"),
    Operation("requires_grad=", handling="switch"),
    Operation("_set_grad_enabled", handling="grad-mode"),
    Operation("register_hook", handling="hook"),
    Operation("is_leaf", handling="probe"),
    *(Operation(name, handling="ignore") for name in _QUERIES.split()),
)
