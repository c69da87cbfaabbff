"""The three losses. Each turns a noisy run of inference into constraints on the energy, and logs how many."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from irltt.structured.config import SPENConfig
from irltt.structured.inference import Energy
from irltt.structured.search import Moves, Reward, search

Logs = dict[str, float]

_LEAST_GOLD_GAIN = 0.01


@dataclass
class Attempt:
    """What inference made of a batch."""

    energy: Energy
    reward: Reward
    iterates: list[Tensor]
    sizes: np.ndarray
    gold: np.ndarray  # (B, V), with rows of -1 where it is not to be used

    @property
    def labelled(self) -> np.ndarray:
        return self.gold[:, 0] >= 0

    def rounded(self, step: int = -1) -> np.ndarray:
        outputs = self.iterates[step].max(-1).indices.int().cpu().numpy()
        return outputs * (np.arange(outputs.shape[1]) < self.sizes[:, None])

    def rewards(self, outputs: np.ndarray) -> np.ndarray:
        return self.reward(np.arange(len(outputs)), outputs)

    def one_hot(self, outputs: np.ndarray) -> Tensor:
        like = self.iterates[-1]
        return torch.zeros_like(like).scatter_(-1, torch.as_tensor(outputs, device=like.device).long()[..., None], 1.0)

    def or_gold(self, outputs: np.ndarray) -> np.ndarray:
        return np.where(self.labelled[:, None], self.gold, outputs)


def hinge(worse: Tensor, better: Tensor, gains: np.ndarray, scale: float) -> tuple[Tensor, Logs]:
    """Eq. 2 to 4, on the energies of pairs of outputs (..., B): summed for an example, and averaged over them.

    A pair without a gain is no constraint.
    """
    gaps = torch.as_tensor(gains, dtype=worse.dtype, device=worse.device)
    violations = (scale * gaps - worse + better).relu() * (gaps > 0)
    counts = {
        "constraints/informative": float((gains > 0).sum()),
        "constraints/violated": float((violations > 0).sum()),
    }
    return violations.sum() / worse.shape[-1], counts


def sgspen(attempt: Attempt, args: SPENConfig) -> tuple[Tensor, Logs]:
    """The prediction against a better output near it."""
    predicted, labelled = attempt.rounded(), attempt.labelled
    rewards = attempt.rewards(predicted)
    # Seeded from torch, whose state is what checkpoints save and restore.
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    moves = Moves(attempt.sizes, attempt.iterates[-1].shape[-1], rng, args.search_span)
    if args.guided_search:
        moves.odds = attempt.iterates[0].cpu().numpy()  # the later ones have all but settled on one value
    budgets = args.search_budget * ~labelled
    found = search(attempt.reward, predicted, rewards, moves, args.reward_margin, budgets, args.cross_ties)
    gains = found.gains * (args.accept_small_gains | (found.gains > args.reward_margin))
    if len(rows := np.flatnonzero(labelled & (attempt.gold != predicted).any(1))):
        # The gold output is the better one even where the reward thinks not.
        gains[rows] = np.maximum(attempt.reward(rows, attempt.gold[rows]) - rewards[rows], _LEAST_GOLD_GAIN)
    worse = attempt.energy(attempt.iterates[-1] if args.soft_prediction else attempt.one_hot(predicted))
    better = attempt.energy(attempt.one_hot(attempt.or_gold(found.outputs)))
    loss, logs = hinge(worse, better, gains, args.reward_scale)
    return loss, logs | {"reward": rewards.mean(), "search/budget_used": found.calls.mean()}


def rspen(attempt: Attempt, args: SPENConfig) -> tuple[Tensor, Logs]:
    """Each iterate against the next. A gold output follows the last."""
    outputs = list(attempt.iterates)
    rewards = [attempt.rewards(attempt.rounded(step)) for step in range(len(outputs))]
    logs = {"reward": rewards[-1].mean()}
    if attempt.labelled.any():
        outputs.append(attempt.one_hot(gold := attempt.or_gold(attempt.rounded())))
        rewards.append(attempt.rewards(gold))
    energies, changes = torch.stack([attempt.energy(each) for each in outputs]), np.diff(rewards, axis=0)
    rose, before, after = torch.as_tensor(changes > 0, device=energies.device), energies[:-1], energies[1:]
    loss, counts = hinge(before.where(rose, after), after.where(rose, before), abs(changes), args.reward_scale)
    return loss, logs | counts


def dvn(attempt: Attempt, args: SPENConfig) -> tuple[Tensor, Logs]:
    """Regress minus the energy on the scaled reward, for the last iterate and for a random one or the gold output."""
    earlier = attempt.rounded(int(torch.randint(len(attempt.iterates), ())))
    samples = attempt.rounded(), attempt.or_gold(earlier)
    rewards = np.stack([attempt.rewards(outputs) for outputs in samples])
    scores = -torch.stack([attempt.energy(attempt.one_hot(outputs)) for outputs in samples])
    return (scores - args.reward_scale * scores.new_tensor(rewards)).square().mean(), {"reward": rewards[0].mean()}


LOSSES: dict[str, Callable[[Attempt, SPENConfig], tuple[Tensor, Logs]]] = {"sgspen": sgspen, "rspen": rspen, "dvn": dvn}
