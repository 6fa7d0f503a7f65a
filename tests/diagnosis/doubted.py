"""The correct programs that get "Check this", and why. Every other one must be healthy."""

_NO_BACKWARD = "no backward pass shows the gradients"
_NOTHING_UPDATED = "a model without a gradient is not frozen, in a block that updates nothing"
_STARVED = "some weights get nothing but zeros, or nothing, in so short a run"
_GUESSING = "its loss is still at guessing"

DOUBTED = {
    "custom_function_checked_by_finite_differences": _NO_BACKWARD,
    "ensemble_trained_with_vmap_and_grad": _NO_BACKWARD,
    "evolution_strategy_fills_grad_without_backward": _NO_BACKWARD,
    "evolution_strategy_sets_gradients": _NO_BACKWARD,
    "flag_cleared_on_an_output": _NO_BACKWARD,
    "forward_gradient_descent_without_backward": _NO_BACKWARD,
    "forward_only": _NO_BACKWARD,
    "tangent_kernel_from_functional_jacobians": _NO_BACKWARD,
    "distillation_from_a_teacher_under_no_grad": _NOTHING_UPDATED,
    "best_of_several_forecasts_takes_the_loss": _STARVED,
    "critic_steps_before_the_generator_has_a_turn": _STARVED,
    "experts_chosen_by_the_data": _STARVED,
    "experts_run_on_empty_batches": _STARVED,
    "path_length_pulled_towards_its_running_mean": _STARVED,
    "term_warming_up_from_zero": _STARVED,
    "progressive_generator_fades_in_a_stage": "a taped step cannot tell why a gradient is 0",
    "steps_by_momentum_on_a_skipped_batch": "one update has no gradient",
    "closure_called_under_the_optimizers_no_grad": "its optimizer changes nothing",
    "optimizer_that_holds_back_its_first_steps": "its optimizer has changed nothing yet",
    "lagrange_multiplier_climbs_its_gradient": "its loss rises",
    "batch_leak": _GUESSING,
    "bf16_rounding": _GUESSING,
    "labels_that_are_only_noise": _GUESSING,
    "own_optimizer_rebinds_its_loop_variable": _GUESSING,
    "rate_lowered_on_a_true_plateau": _GUESSING,
    "series_sigmoid_unscaled_targets": "it validates with light dropout on",
}


def assert_accepted(run, name):
    assert run.verdict in (("check", "healthy") if name in DOUBTED else ("healthy",)), str(run)
