"""The maths of the conditional learner, against exact answers."""

import math

import pytest
import torch

from irltt.irl.maths.ascent import WeightAscent
from irltt.irl.maths.conditional import RIDGE, comparable, expert_first, fit

NAN = math.nan


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def simulated(weights, tables, seed=0):
    """Nine texts for each table, of which the expert chose one with the chance softmax(weights · scores)."""
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randn(tables, 9, len(weights), generator=generator, dtype=torch.float64)
    chosen = torch.multinomial((scores @ tensor(weights)).softmax(1), 1, generator=generator)
    return scores[torch.arange(tables)[:, None], (torch.arange(9) + chosen) % 9]


def learned(scores, is_targeted=None):
    ascent = WeightAscent(is_targeted or [False] * scores.shape[2], seed=0)
    ascent.observe(scores)
    ascent.step(scores, range(len(scores)), rate=0.5)
    return ascent


def test_the_fit_is_where_the_objectives_gradient_vanishes():
    features = simulated([2, -1, 0], 40)
    features[0, 3] *= 50  # a text far from the rest, at which a whole Newton step overshoots
    weights = fit(features, torch.ones(1, 40, dtype=torch.float64))[0].requires_grad_()
    ((features @ weights).log_softmax(1)[:, 0].mean() - RIDGE * weights.square().sum()).backward()
    assert weights.grad.abs().max() < 1e-9


def test_it_finds_the_experts_weights_and_their_intervals_hold_them():
    true = tensor([0.6, -0.8, 0])
    ascent = learned(simulated(true.tolist(), 1000))
    assert (ascent.weights * ascent.spreads).tolist() == pytest.approx(true.tolist(), abs=0.06)
    assert [(low > 0, high < 0) for low, high in ascent.intervals.tolist()] == [(1, 0), (0, 1), (0, 0)]


def test_the_interval_of_noise_holds_0_about_19_times_in_20():
    holds = [learned(simulated([1, 0], 48, seed)).intervals[1].prod() < 0 for seed in range(60)]
    assert 52 <= sum(holds) < 60


@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1, -77), (-1, 0), (1e-6, 0), (-1000, 1e6)])
def test_scale_offset_and_sign_change_only_the_rewards_own_weight(factor, offset):
    scores, factors = simulated([1, -1, 0.3], 30), tensor([factor, 1, 1])
    plain, changed = learned(scores), learned(scores * factors + tensor([offset, 0, 0]))
    torch.testing.assert_close(changed.weights * factors, plain.weights, rtol=1e-10, atol=0)
    torch.testing.assert_close((changed.intervals * factors[:, None]).sort().values, plain.intervals, rtol=1e-9, atol=0)


def test_a_constant_and_a_duplicate_leave_the_reward_as_it_was():
    scores = simulated([1, -1], 30)
    by_table = torch.arange(30.0)[:, None, None].expand(30, 9, 1) / 7
    more = learned(torch.cat([scores, by_table, 5 - 3 * scores[..., :1]], 2))
    first, second, constant, copy = more.weights.tolist()
    assert [first - 3 * copy, second, constant] == pytest.approx([*learned(scores).weights.tolist(), 0], rel=1e-7)
    assert first == pytest.approx(-3 * copy)


def test_a_missing_score_counts_as_its_tables_mean():
    scores = tensor([[[1, NAN], [NAN, 5], [3, 9]]])
    assert comparable(scores).tolist() == [[[-1, 0], [0, 0], [1, 0]]]


def test_texts_that_tie_share_the_first_place():
    scores = tensor([[[3], [1], [2]], [[2], [2], [1]], [[0], [1], [1]]])
    assert expert_first(scores, tensor([1])) == (1 + 1 / 2 + 0) / 3
    assert expert_first(scores, tensor([-1])) == 1 / 3


def test_a_multiplier_rises_until_its_target_holds_and_then_falls():
    ascent, seen = learned(simulated([-1, 1], 200), is_targeted=[True, False]), []
    assert ascent.weights[0] == 0  # the experts score low on it, which a target forbids to learn
    for shortfall in (0.2, 0.1, 0, -0.1, -1):
        ascent.raise_multipliers(tensor([shortfall, NAN]), rate=0.1)
        seen.append(ascent.weights[0].item())
    assert 0 < seen[0] < seen[1] == seen[2] > seen[3] > seen[4] == 0


def test_a_start_is_no_evidence_for_its_weights():
    scores, ascent = simulated([2, 0], 200), WeightAscent([False, False], seed=0)
    ascent.observe(scores)
    ascent.start_from(tensor([1, 1]), torch.tensor([False, False]))
    ascent.step(scores, range(200), rate=0.1)
    low, high = ascent.intervals[1]
    assert low < 0 < ascent.weights[1] < high


def test_a_held_weight_gets_its_size_when_its_reward_first_varies():
    ascent = WeightAscent([False], seed=0)
    ascent.observe(tensor([[[NAN], [1], [1]]]))
    ascent.start_from(None, torch.tensor([True]))
    for _ in range(2):
        ascent.observe(tensor([[[NAN], [0], [2]]]))
        assert ascent.weights.tolist() == pytest.approx([0.5 / math.sqrt(0.5)])
