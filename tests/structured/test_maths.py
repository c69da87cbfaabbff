"""Search, inference and the losses, on problems small enough to enumerate."""

import itertools

import numpy as np
import pytest
import torch

from irltt.structured import SPENConfig
from irltt.structured.inference import descend
from irltt.structured.objectives import InferenceResult, dvn, hinge, rspen, sgspen
from irltt.structured.search import Moves, search

EVERY = np.array(list(itertools.product(range(3), repeat=3)))


def lookup(table):
    """A reward with a value for each example and each of `EVERY`."""
    return lambda rows, outputs: table[rows, outputs @ [9, 3, 1]]


def moves(sizes, values=3, span=1):
    return Moves(np.array(sizes), values, np.random.default_rng(0), span)


@pytest.mark.parametrize(("margin", "budget"), [(0.0, 100), (0.3, 100), (0.3, 4), (2.0, 20)])
def test_search_keeps_its_margin_and_its_budget(margin, budget):
    table, seen = np.random.default_rng(1).random((27, 27)), [[] for _ in EVERY]

    def reward(rows, outputs):
        for row, value in zip(rows, earned := lookup(table)(rows, outputs), strict=True):
            seen[row].append(value - table[row, row])
        return earned

    found = search(reward, EVERY, table.diagonal(), moves([3] * 27), margin, budget)
    assert found.calls.tolist() == list(map(len, seen))
    assert found.gains == pytest.approx(lookup(table)(np.arange(27), found.outputs) - table.diagonal())
    for gains, gain in zip(seen, found.gains, strict=True):
        assert gain == max(0, *gains)
        assert max(gains[:-1], default=0) <= margin  # it stops at the first gain above the margin
        assert len(gains) == budget or (len(gains) < budget and gain > margin)


def test_only_a_search_that_crosses_ties_leaves_a_plateau():
    needle, start = lookup((np.arange(27) == 26)[None] * 1.0), EVERY[:1]
    assert search(needle, start, np.zeros(1), moves([3]), 0.5, 500).outputs.tolist() == [[0, 0, 0]]
    assert search(needle, start, np.zeros(1), moves([3]), 0.5, 500, cross_ties=True).outputs.tolist() == [[2, 2, 2]]


def test_the_moves_are_all_runs_within_the_span_and_leave_padding_alone():
    rows, start = np.zeros(500, dtype=int), np.zeros((500, 4), dtype=int)
    reached = ["".join(map(str, row)) for row in np.unique(moves([3], 2, span=2)(rows, start), axis=0)]
    assert reached == ["0010", "0100", "0110", "1000", "1100"]
    assert len(np.unique(moves([3], 3)(rows, start), axis=0)) == 3 * 2


def test_guided_moves_draw_the_other_values_by_their_odds():
    guided = Moves(np.array([1]), 4, np.random.default_rng(0), odds=np.array([[[0.1, 0.6, 0.0, 0.3]]]))
    drawn = guided(np.zeros(4000, dtype=int), np.ones((4000, 1), dtype=int))
    assert np.bincount(drawn[:, 0]) / 4000 == pytest.approx([0.25, 0, 0, 0.75], abs=0.02)


def test_a_step_of_inference_applies_the_gradient_of_the_probabilities_to_the_logits():
    costs = torch.tensor([[[1.0, 0.0, 3.0]]])
    first, second = descend(lambda y: (costs * y).sum((1, 2)), torch.zeros(1, 1, 3), 2, 0.5)
    torch.testing.assert_close(first, (-0.5 * costs).softmax(2))
    torch.testing.assert_close(second, (-costs).softmax(2))


def test_inference_lowers_the_energy_and_mostly_finds_the_best_output():
    torch.manual_seed(0)
    local, pairs = torch.randn(20, 3, 3), 0.1 * torch.randn(3, 3)

    def energy(y):
        return (local * y).sum((1, 2)) + (y[:, :-1] @ pairs * y[:, 1:]).sum((1, 2))

    iterates = descend(energy, torch.zeros(20, 3, 3), 60, 0.5)
    assert (torch.stack([energy(y) for y in iterates]).diff(dim=0) < 1e-6).all()
    exact = torch.stack([energy(torch.eye(3)[output].expand(20, 3, 3)) for output in EVERY]).argmin(0)
    assert (iterates[-1].argmax(2).numpy() == EVERY[exact]).all(1).sum() >= 18  # descent can end in a local minimum


def test_the_hinge_matches_a_worked_example():
    worse, better = torch.tensor([1.0, 9.0, 0.0]), torch.tensor([2.0, 1.0, 5.0])
    loss, logs = hinge(worse, better, np.array([0.3, 0.5, 0.0]), scale=10)
    assert loss.item() == pytest.approx(((3 - 1 + 2) + 0 + 0) / 3)
    assert logs == {"constraints/informative": 2, "constraints/violated": 1}


def attempt(*chances, gold=-1, rewards=(0.2, 0.7)):
    """One binary variable, whose values have the energies 1 and 3. `chances` are those of its second value."""
    iterates = [torch.tensor([[[1 - chance, chance]]]) for chance in chances]
    return InferenceResult(
        lambda y: y[:, 0] @ torch.tensor([1.0, 3.0]),
        lambda _, outputs: np.array(rewards)[outputs[:, 0]],
        iterates,
        np.array([1]),
        np.array([[gold]]),
    )


@pytest.mark.parametrize(
    ("given", "settings", "loss", "calls"),
    [
        (attempt(0.25), {}, 10 * 0.5 - 1 + 3, 1),
        (attempt(0.25), {"soft_prediction": True}, 10 * 0.5 - 1.5 + 3, 1),
        (attempt(0.75), {}, 0, 100),
        (attempt(0.25), {"reward_margin": 0.6}, 0, 100),
        (attempt(0.25), {"reward_margin": 0.6, "accept_small_gains": True}, 7, 100),
        (attempt(0.25, gold=1), {}, 7, 0),
        (attempt(0.25, gold=0), {}, 0, 0),
        (attempt(0.25, gold=1, rewards=(0.9, 0.1)), {}, 10 * 0.01 - 1 + 3, 0),
    ],
)
def test_sgspen_matches_worked_examples(given, settings, loss, calls):
    found, logs = sgspen(given, SPENConfig(reward_scale=10, **settings))
    assert (found.item(), logs["search/budget_used"]) == pytest.approx((loss, calls))


def test_rspen_ranks_neighbouring_iterates_whose_rewards_differ():
    loss, logs = rspen(attempt(0.1, 0.25, 0.75, 0.0), SPENConfig(reward_scale=10))
    assert loss.item() == pytest.approx((5 - 1.5 + 2.5) + (5 - 1 + 2.5))
    assert logs["constraints/informative"] == 2


def test_dvn_regresses_the_score_on_the_scaled_reward():
    loss, _ = dvn(attempt(0.25, gold=1), SPENConfig(reward_scale=10))
    assert loss.item() == pytest.approx(((-1 - 2) ** 2 + (-3 - 7) ** 2) / 2)
