import pytest
import torch

from tests.diagnosis.doubted import assert_accepted
from tests.diagnosis.harness import outcome, record
from tests.diagnosis.rings import assert_rings_what_it_names
from tests.diagnosis.scoring import CASES, LEARNING, goal, is_located, load, stray_alarms

pytestmark = pytest.mark.slow

PROGRAMS = sorted(path for path in CASES.rglob("*.py") if path.parent != LEARNING)
FAULTS = [path for path in PROGRAMS if path.parent.name != "healthy"]
BLIND_SPOTS = {
    "memory_bank_is_plain_tensor": "a plain tensor in a module looks like a fixed table",
    "depth_dataset_holds_nan": "NumPy data is first seen where the loader makes its batch",
    "lightning_warmup_per_epoch": "the rate of 0 is found, but a scheduler's line is not recorded",
    "warmup_weight_by_floor_division": "a weight of 0 is how a term is switched off",
    "attack_gradients_leak_into_the_update": "it looks like training on both losses",
    "activations_offloaded_with_save_and_load": "values are not followed through files",
    "example_weights_behind_a_real_optimizer_step": "values are not followed through a step",
    "accumulation_condition_inverted": "each step has new gradients, as with uneven windows",
    "backward_hook_on_plain_image": "what a backward hook is given is not recorded",
    "style_transfer_stale_hooks": "the line that left a hook behind is not recorded",
    "squeeze_turns_the_batch_into_one_event": "only the flat `exp` that follows from it is seen",
    "dice_activation_alpha_plain_tensor": "a plain tensor in a module looks like a fixed table",
    "freeze_first_children_freezes_all": "the empty optimizer is named, not the line that froze",
    "guided_backprop_hooks_wrong_layer": "what a backward hook is given is not recorded",
    "per_example_grads_of_vector_output": "the line that made the vector is named",
    "residual_gate_both_layers_zeroed": "the layer is named where it runs, not where it is zeroed",
    "set_trainable_cannot_unfreeze": "a part that stays frozen looks as if it were meant to",
    "bilstm_forecast_follows_last_step": "the layer is named where it runs, not where it is made",
    "ported_lstm_loss_falls_slowly": "the layer is named where it runs, not where it is made",
    "depth_loss_flat_with_scheduler_option": "the missing step is placed at the backward call",
    "scheduled_classifier_weights_never_change": "the missing step is placed at the backward call",
    "digit_test_loss_is_negative": "a loss that is only reported is not checked",
    "expression_accuracy_drops_on_single_faces": "statistics of the batch are taken to be meant",
    "plate_reader_worse_one_at_a_time": "statistics of the batch are taken to be meant",
    "next_sentence_accuracy_stays_at_half": "an ignored class looks like padding",
    "pose_checkpoint_single_image_far_off": "the run of the model is named, not its `train()`",
    "sleep_stager_predicts_one_class": "the data is paired up outside torch",
    "transformer_next_number_loss_flat": "the layer is named where it runs, not where it is made",
    "two_unknowns_descent_barely_moves": "the scale is named where the data enters",
}
CALLED_HEALTHY = {
    "accumulation_condition_inverted",
    "attack_gradients_leak_into_the_update",
    "example_weights_behind_a_real_optimizer_step",
    "memory_bank_is_plain_tensor",
    "dice_activation_alpha_plain_tensor",
    "set_trainable_cannot_unfreeze",
    "digit_test_loss_is_negative",
    "expression_accuracy_drops_on_single_faces",
    "plate_reader_worse_one_at_a_time",
    "next_sentence_accuracy_stays_at_half",
}
DISPUTED = {
    "dream_image_given_a_batch_dimension": "its cured form really never clears the gradient",
    "message_passing_sums_over_a_dense_graph": "its cured form shrinks the gradient 100,000 times",
}
CLAMPED_TO_THE_EDGE = {
    "angular_margin_sine_of_an_imprinted_class",
    "bond_angle_of_a_linear_molecule",
    "gamma_curve_on_black_pixels",
    "gaze_angle_clamped_exactly_to_one",
    "pitch_angle_at_gimbal_lock",
    "sphere_distance_of_matching_points",
}


def clamp_has_a_slope_at_its_bound():
    x = torch.ones((), requires_grad=True)
    return bool(torch.autograd.grad(x.clamp(max=1), x)[0])


def lost_premise(path, fixed):
    """Why this torch cannot run the case as it was meant, or ""."""
    if "import gpytorch" in path.read_text() and not hasattr(torch.jit, "script"):
        return "gpytorch needs TorchScript"
    if not fixed and path.stem in CLAMPED_TO_THE_EDGE and not clamp_has_a_slope_at_its_bound():
        return "clamp passes no gradient at its bounds, so the fault is gone"
    return ""


def expecting(path, fixed):
    reason = (DISPUTED if fixed else BLIND_SPOTS).get(path.stem)
    marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
    if reason := lost_premise(path, fixed):
        marks = [pytest.mark.skip(reason=reason)]
    return pytest.param(path, id=path.stem, marks=marks)


@pytest.mark.parametrize("path", [expecting(path, fixed=False) for path in FAULTS])
def test_fault_is_located(path):
    case = load(path)
    run, result = record(case.main, False)
    assert goal(case, result) == goal(case, outcome(case.main, False)) is not True
    assert is_located(run, case, path), str(run)
    assert not stray_alarms(run, case, path), str(run)
    assert_rings_what_it_names(run)


@pytest.mark.parametrize("path", [p for p in FAULTS if p.stem in BLIND_SPOTS], ids=lambda p: p.stem)
def test_fault_that_is_not_located_is_seldom_called_healthy(path):
    run, _ = record(load(path).main, False)
    assert (run.verdict == "healthy") == (path.stem in CALLED_HEALTHY), str(run)


@pytest.mark.parametrize("path", [expecting(path, fixed=True) for path in PROGRAMS])
def test_correct_program_is_quiet(path):
    case = load(path)
    run, result = record(case.main, True)
    assert goal(case, result) is True
    assert_accepted(run, path.stem)
    if any(optimizer.steps > 2 for optimizer in run._report.traces[0].optimizers):
        sampled, result = record(case.main, True, every=3)
        assert goal(case, result) is True
        assert_accepted(sampled, path.stem)
