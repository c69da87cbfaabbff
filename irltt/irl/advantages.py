"""Advantages and the policy-gradient loss. Components are (tables, samples, rewards), with NaN for "does not apply"."""

from torch import Tensor

ADVANTAGES = ("leave_one_out", "greedy_baseline")


def leave_one_out(components: Tensor, weights: Tensor) -> Tensor:
    """Each sample against the mean of its table's other samples, component by component. Unbiased."""
    others = (~components.isnan()).sum(1, keepdim=True) - 1
    baseline = (components.nansum(1, keepdim=True) - components) / others.clamp(min=1)
    return ((components - baseline).nan_to_num(0.0) * (others > 0)) @ weights


def over_greedy_baseline(components: Tensor, baseline: Tensor, weights: Tensor) -> Tensor:
    """The authors': each sample against the warm start's greedy text (tables, rewards), with losses dropped."""
    return ((components - baseline[:, None]).nan_to_num(0.0) @ weights).clamp(min=0)


def policy_gradient_weights(advantages: Tensor, lengths: Tensor | None = None) -> Tensor:
    """Each sample's weight in the REINFORCE surrogate, `-Σ weight · log q`. Dividing by `lengths` is biased.

    Equal rewards leave an advantage that is only rounding. It becomes 0, so that its sample can be skipped.
    """
    advantages = advantages.where(~(advantages.abs() < 1e-12), 0)
    return advantages if lengths is None else advantages / lengths
