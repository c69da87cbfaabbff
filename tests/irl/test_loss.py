import itertools
import math

import pytest
import torch

from irltt.irl.maths.loss import leave_one_out, over_greedy_baseline, policy_gradient_weights

NAN = math.nan


@pytest.mark.parametrize("samples", [2, 3])
def test_the_expected_policy_gradient_is_the_true_one(samples):
    """Five possible texts, and every group of samples that can be drawn from them."""
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(5, generator=generator, dtype=torch.float64, requires_grad=True)
    components = torch.rand(5, 3, generator=generator, dtype=torch.float64)
    weights = torch.tensor([0.2, 0.5, 0.3], dtype=torch.float64)
    (truth,) = torch.autograd.grad(-logits.softmax(0) @ components @ weights, logits)

    groups = torch.tensor(list(itertools.product(range(5), repeat=samples)))
    log_probs = logits.log_softmax(0)[groups]
    chances = log_probs.detach().sum(1, keepdim=True).exp()
    loss = -(log_probs * policy_gradient_weights(chances * leave_one_out(components[groups], weights))).sum() / samples
    torch.testing.assert_close(torch.autograd.grad(loss, logits)[0], truth)


def test_none_and_a_constant_add_no_advantage():
    components = torch.tensor([[[1, 0.7, NAN, 5], [0, 0.7, NAN, NAN], [NAN, 0.7, NAN, NAN]]])
    assert leave_one_out(components, torch.ones(4))[0].tolist() == pytest.approx([0.75, -0.75, 0], abs=1e-6)


def test_the_authors_advantage_drops_losses():
    components = torch.tensor([[[0.9, 0.2], [0.1, 0.5], [0.7, NAN]]])
    advantages = over_greedy_baseline(components, torch.tensor([[0.5, 0.4]]), torch.tensor([0.5, 0.5]))
    assert advantages[0].tolist() == pytest.approx([0.1, 0, 0.1])


def test_the_length_normalised_loss_follows_its_own_formula():
    log_probs, advantages = torch.tensor([-6.0, -8.0]), torch.tensor([1.0, -0.5])
    assert -log_probs @ policy_gradient_weights(advantages, torch.tensor([3.0, 8.0])) == 2 - 0.5
