"""Eq. 3 and eq. 7 on a space small enough to enumerate: the 1,092 sequences of up to 6 of 3 symbols."""

import itertools
import math

import pytest
import torch

from irltt.irl.maths.gradient import (
    compare,
    effective_sample_size,
    log_importance,
    next_multiplier,
    normalize,
    on_shared_tables,
)
from irltt.irl.maths.loss import total_reward

NAN = math.nan
SEQUENCES = [sequence for n in range(1, 7) for sequence in itertools.product(range(3), repeat=n)]


def vector(*values):
    return torch.tensor(values, dtype=torch.float64)


LENGTHS = vector(*map(len, SEQUENCES))
COMPONENTS = vector(*([len(set(s)) / 3, s.count(0) / len(s), float(s[0] == s[-1])] for s in SEQUENCES))
LOG_Q = (-0.7 * LENGTHS + 0.5 * COMPONENTS[:, 1]).log_softmax(0)  # a policy unlike the experts
PLANTED = vector(3, 1, 2)


def draw(log_probs, size, seed):
    return torch.multinomial(log_probs.softmax(0), size, True, generator=torch.Generator().manual_seed(seed))


def estimate(kind, weights, experts, samples):
    log_beta = log_importance(kind, total_reward(COMPONENTS[samples], weights), LOG_Q[samples], LENGTHS[samples])
    return compare(COMPONENTS[experts], COMPONENTS[samples], log_beta).gradient


def true_gradient(weights, experts, base):
    weights = weights.clone().requires_grad_()
    (COMPONENTS @ weights + base).log_softmax(0)[experts].mean().backward()
    return weights.grad


@pytest.mark.parametrize(("kind", "base"), [("sequence", 0.0), ("policy", LOG_Q)])
def test_the_estimate_matches_the_true_gradient(kind, base):
    weights, experts = vector(0.5, -1, 1), draw(COMPONENTS @ PLANTED, 100, seed=0)
    truth = true_gradient(weights, experts, base)
    # In expectation, exactly: every sequence once, counted as often as q draws it.
    log_beta = log_importance(kind, total_reward(COMPONENTS, weights), LOG_Q, LENGTHS) + LOG_Q
    torch.testing.assert_close(compare(COMPONENTS[experts], COMPONENTS, log_beta).gradient, truth)
    torch.testing.assert_close(estimate(kind, weights, experts, draw(LOG_Q, 50_000, 1)), truth, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("kind", "base", "exact"), [("sequence", 0.0, True), ("policy", LOG_Q, True), ("per_token", 0.0, False)]
)
def test_the_exact_forms_recover_planted_weights(kind, base, exact):
    experts, samples = draw(COMPONENTS @ PLANTED + base, 20_000, seed=0), draw(LOG_Q, 20_000, seed=1)
    weights = vector(0, 0, 0)
    for _ in range(120):
        weights = normalize(weights + 6 * estimate(kind, weights, experts, samples), vector(-math.inf), "none")
    assert ((weights - PLANTED).abs().max() < 0.2) == exact


def test_per_token_weights_follow_their_own_formula():
    log_beta = log_importance("per_token", vector(1, 0), vector(-10, -6), vector(5, 2))
    assert log_beta.tolist() == [3, 3]


def test_the_effective_sample_size_survives_tiny_probabilities():
    assert effective_sample_size(vector(5000, 5000, 5000)) == pytest.approx(3)
    assert effective_sample_size(vector(5000, 1000, 0)) == pytest.approx(1)


def test_none_is_left_out_of_both_means():
    expert = vector([1, NAN, NAN], [0, 1, NAN], [1, 0.5, NAN])
    policy = vector([0.5, 0.9, NAN], [NAN, 0.2, 1], [0, 0.6, NAN])
    means = compare(*on_shared_tables(expert, policy), vector(1, 1, 3).log())
    assert means.gradient.tolist() == pytest.approx([1 - 0.5 / 4, 0.75 - (0.2 + 3 * 0.6) / 4, 0])


@pytest.mark.parametrize(
    ("raw", "floors", "expected"),
    [
        ([-0.09, 0.01], [0, 0], [0, 1]),
        ([1, 3], [0, 0], [0.25, 0.75]),
        ([-1, 1, 3], [0.2, 0, 0], [0.2, 0.2, 0.6]),
        ([0, 1, 3], [0.4, 0.2, 0], [0.4, 0.2, 0.4]),
        ([0, 1], [0.3, 0.7], [0.3, 0.7]),
    ],
)
def test_normalising_clips_first_and_keeps_floors(raw, floors, expected):
    assert normalize(vector(*raw), vector(*floors), "simplex").tolist() == pytest.approx(expected)


def test_nothing_positive_cannot_be_normalised():
    assert normalize(vector(-0.1, 0), vector(0, 0), "simplex") is None
    assert normalize(vector(-0.1, -2), vector(-math.inf, 0.5), "none").tolist() == [-0.1, 0.5]


def test_the_multiplier_follows_appendix_a4():
    assert next_multiplier(1.0, 0.3, 0.01) == pytest.approx(0.65)
    assert next_multiplier(0.5, 0.3, -1e-6) == pytest.approx(0.6)
    assert next_multiplier(0.95, 0.3, 0.0) == 1
