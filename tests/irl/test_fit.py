"""The maths of the conditional learner, against exact answers."""

import math

import pytest
import torch

from irltt.irl.maths.ascent import WeightAscent
from irltt.irl.maths.conditional import Logit, comparable, expert_first
from irltt.irl.maths.peaks import Peaks

NAN = math.nan


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def simulated(weights, tables, seed=0):
    """Nine texts for each table, of which the expert chose one with the chance softmax(weights · scores)."""
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randn(tables, 9, len(weights), generator=generator, dtype=torch.float64)
    chosen = torch.multinomial((scores @ tensor(weights)).softmax(1), 1, generator=generator)
    return scores[torch.arange(tables)[:, None], (torch.arange(9) + chosen) % 9]


def learned(scores, directions=None, start=None):
    ascent = WeightAscent(tensor(directions or [0] * scores.shape[2]), seed=0)
    if start:
        ascent.start_from(tensor(start), Peaks.of([{}] * len(start)))
    ascent.observe(scores)
    ascent.step(scores, range(len(scores)), rate=0.1)
    return ascent


@pytest.mark.parametrize("sign", [0, 1])
def test_the_fit_is_the_maximum_among_the_weights_with_the_right_signs(sign):
    features = simulated([2, -1, 0], 40)
    features[0, 3] *= 50  # a text far from the rest, at which a whole Newton step overshoots
    logit = Logit(features, tensor([1] * 40), tensor([0, 0, 0]), 2 * torch.eye(3).double())
    weights = logit.fit(tensor([0, sign, 0])).requires_grad_()
    ((features @ weights).log_softmax(1)[:, 0].sum() - weights.square().sum()).backward()
    assert weights.grad[[0, 2]].abs().max() < 1e-8
    assert (weights[1] == 0 > weights.grad[1]) if sign else (weights[1] < 0 and weights.grad[1].abs() < 1e-8)


def test_a_reward_with_a_direction_keeps_its_weight_where_the_policy_is_level_or_ahead():
    ascent = learned(simulated([-1, 0, 1], 400), directions=[1, 1, -1])
    assert (ascent.weights * ascent.spreads).tolist() == pytest.approx([3**-0.5, 3**-0.5, -(3**-0.5)], abs=0.08)
    assert (ascent.intervals[0, 0], ascent.intervals[2, 1]) == (0, 0)


def test_few_demonstrations_move_equal_weights_less_than_many():
    def ratio(tables):
        fits = [learned(simulated([2, 0], tables, seed), directions=[1, 1]).weights for seed in range(8)]
        return sum(first / second for first, second in fits) / 8

    assert 1 < ratio(2) < ratio(8) < ratio(200)


def test_a_reward_without_a_direction_learns_a_best_value_and_cannot_run_away():
    scores = torch.randint(1, 8, (64, 9, 1), generator=torch.Generator().manual_seed(0)).double()
    scores[:, 0] = 3
    ascent = learned(scores)
    assert ascent.peaks.tops(ascent.weights).tolist() == [3]
    scores[:, 0] = 6 + torch.arange(64)[:, None] % 4
    ascent = learned(scores)
    short, longest, endless = ascent.peaks.parts(tensor([[2], [9], [900]]), ascent.weights)
    assert short < longest >= endless


def test_it_finds_the_experts_weights_and_their_intervals_hold_them():
    true = tensor([0.6, -0.8, 0])
    ascent = learned(simulated(true.tolist(), 1000))
    assert (ascent.weights * ascent.spreads).tolist() == pytest.approx(true.tolist(), abs=0.06)
    assert [(low > 0, high < 0) for low, high in ascent.intervals.tolist()] == [(1, 0), (0, 1), (0, 0)]


@pytest.mark.parametrize("tables", [16, 64])
def test_the_interval_of_noise_holds_0_about_19_times_in_20(tables):
    misses = [learned(simulated([1, 0], tables, seed)).intervals[1].prod() > 0 for seed in range(400)]
    assert 4 <= sum(misses) <= 28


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
    assert expert_first(scores[..., 0]).tolist() == [1, 1 / 2, 0]


def test_a_multiplier_rises_until_its_target_holds_and_then_falls():
    ascent = learned(simulated([-1, 1], 200), directions=[1, 0])
    seen = [ascent.weights[0].item()]
    for shortfall in (0.2, 0.1, 0, -0.1, -1):
        ascent.raise_multipliers(tensor([shortfall, NAN]), rate=0.1)
        seen.append(ascent.weights[0].item())
    assert 0 < seen[0] < seen[1] < seen[2] == seen[3] > seen[4] > seen[5] == seen[0]


def test_a_start_is_no_evidence_for_its_weights():
    ascent = learned(simulated([2, 0], 200), directions=[1, 1], start=[1, 1])
    low, high = ascent.intervals[1]
    assert low == 0 < ascent.weights[1] < high


@pytest.mark.parametrize(("gap", "gain"), [(0.5, 1.5), (4, 3), (-0.5, 0)])
def test_a_shortfall_on_undescribed_tables_raises_a_weight_where_the_fit_sees_none(gap, gain):
    """Every score comes as often for the expert as for a sample, so the fit is 0. Each reward's spread is 1."""
    signs = tensor([[a, b, c] for a in (1, -1) for b in (1, -1) for c in (1, -1)])
    scores = torch.stack([signs, -signs], 1)
    ascent = WeightAscent(tensor([1, -1, 0]), seed=0)
    ascent.observe(scores)
    ascent.step(scores, range(8), rate=0.1, undescribed=tensor([[-gap, 0, -gap]] * 4))
    assert (ascent.weights / -ascent.weights[1]).tolist() == pytest.approx([(0.75 + gain) / 0.75, -1, 0], abs=1e-6)
    assert ascent.intervals[0, 0] == 0
