"""The three losses that train an energy network. Each returns the loss and a few figures to log.

E is the energy, R the reward, α the `reward_scale`, and ŷ the prediction of a noisy run of inference.
Shapes: B examples, and V variables in an output.
"""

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
class InferenceResult:
    """The result of running inference on a batch, with the energy and the reward by which a loss judges outputs."""

    energy: Energy
    reward: Reward
    iterates: list[Tensor]
    sizes: np.ndarray
    gold: np.ndarray  # (B, V); a row is -1 where the example has no gold output to use

    @property
    def labelled(self) -> np.ndarray:
        """Whether each example has a gold output to use."""
        return self.gold[:, 0] >= 0

    def rounded(self, step: int = -1) -> np.ndarray:
        """Return each variable's most probable value after a step of inference, with 0 for padding."""
        outputs = self.iterates[step].max(-1).indices.int().cpu().numpy()
        return outputs * (np.arange(outputs.shape[1]) < self.sizes[:, None])

    def rewards(self, outputs: np.ndarray) -> np.ndarray:
        """Return the rewards of one output for each example."""
        return self.reward(np.arange(len(outputs)), outputs)

    def one_hot(self, outputs: np.ndarray) -> Tensor:
        """Turn outputs into the distributions that the energy takes."""
        like = self.iterates[-1]
        return torch.zeros_like(like).scatter_(-1, torch.as_tensor(outputs, device=like.device).long()[..., None], 1.0)

    def or_gold(self, outputs: np.ndarray) -> np.ndarray:
        """Return `outputs`, with the gold output in place of each labelled example's."""
        return np.where(self.labelled[:, None], self.gold, outputs)


def hinge(worse: Tensor, better: Tensor, gains: np.ndarray, scale: float) -> tuple[Tensor, Logs]:
    """The ranking loss of eq. 2 to 4: a better output must have a lower energy, by a gap that grows with its gain.

        loss = max(0, scale · gain - E(worse) + E(better))

    `worse` and `better` hold the energies of pairs of outputs (..., B), and `gains` the differences in their rewards.
    A pair with no gain is ignored. The loss is summed over an example's pairs and averaged over the examples.

    >>> hinge(worse=torch.tensor([1.0]), better=torch.tensor([2.0]), gains=np.array([0.5]), scale=10)[0]
    tensor(6.)
    """
    gaps = torch.as_tensor(gains, dtype=worse.dtype, device=worse.device)
    violations = (scale * gaps - worse + better).relu() * (gaps > 0)
    counts = {
        "constraints/informative": float((gains > 0).sum()),
        "constraints/violated": float((violations > 0).sum()),
    }
    return violations.sum() / worse.shape[-1], counts


def sgspen(inference: InferenceResult, args: SPENConfig) -> tuple[Tensor, Logs]:
    """SG-SPEN searches near the prediction for an output y' with R(y') > R(ŷ) + δ (eq. 1), and ranks it higher.

        loss = max(0, α · (R(y') - R(ŷ)) - E(ŷ) + E(y'))

    An example whose search fails adds no loss. For a labelled example, y' is the gold output.
    """
    predicted, labelled = inference.rounded(), inference.labelled
    rewards = inference.rewards(predicted)
    # Seeded from torch, whose state is what checkpoints save and restore.
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    moves = Moves(inference.sizes, inference.iterates[-1].shape[-1], rng, args.search_span)
    if args.guided_search:
        moves.odds = inference.iterates[0].cpu().numpy()  # later iterates have nearly settled on one value
    budgets = args.search_budget * ~labelled
    found = search(inference.reward, predicted, rewards, moves, args.reward_margin, budgets, args.cross_ties)
    gains = found.gains * (args.accept_small_gains | (found.gains > args.reward_margin))
    if len(rows := np.flatnonzero(labelled & (inference.gold != predicted).any(1))):
        # The gold output counts as the better one even where its reward is lower.
        gains[rows] = np.maximum(inference.reward(rows, inference.gold[rows]) - rewards[rows], _LEAST_GOLD_GAIN)
    worse = inference.energy(inference.iterates[-1] if args.soft_prediction else inference.one_hot(predicted))
    better = inference.energy(inference.one_hot(inference.or_gold(found.outputs)))
    loss, logs = hinge(worse, better, gains, args.reward_scale)
    return loss, logs | {"reward": rewards.mean(), "search/budget_used": found.calls.mean()}


def rspen(inference: InferenceResult, args: SPENConfig) -> tuple[Tensor, Logs]:
    """R-SPEN needs no search. It ranks each two consecutive iterates of inference by their rewards.

        loss = Σ max(0, α · (R(better) - R(worse)) - E(worse) + E(better))

    For a labelled example, the gold output counts as one more iterate after the last.
    """
    outputs = list(inference.iterates)
    rewards = [inference.rewards(inference.rounded(step)) for step in range(len(outputs))]
    logs = {"reward": rewards[-1].mean()}
    if inference.labelled.any():
        outputs.append(inference.one_hot(gold := inference.or_gold(inference.rounded())))
        rewards.append(inference.rewards(gold))
    energies, changes = torch.stack([inference.energy(each) for each in outputs]), np.diff(rewards, axis=0)
    rose, before, after = torch.as_tensor(changes > 0, device=energies.device), energies[:-1], energies[1:]
    loss, counts = hinge(before.where(rose, after), after.where(rose, before), abs(changes), args.reward_scale)
    return loss, logs | counts


def dvn(inference: InferenceResult, args: SPENConfig) -> tuple[Tensor, Logs]:
    """A deep value network (DVN) regresses the negative energy on the scaled reward.

        loss = mean of (-E(y) - α · R(y))²

    The outputs y are the last iterate and a random one. For a labelled example, its gold output replaces the latter.
    """
    earlier = inference.rounded(int(torch.randint(len(inference.iterates), ())))
    samples = inference.rounded(), inference.or_gold(earlier)
    rewards = np.stack([inference.rewards(outputs) for outputs in samples])
    scores = -torch.stack([inference.energy(inference.one_hot(outputs)) for outputs in samples])
    return (scores - args.reward_scale * scores.new_tensor(rewards)).square().mean(), {"reward": rewards[0].mean()}


LOSSES = {"sgspen": sgspen, "rspen": rspen, "dvn": dvn}
