"""A recurrent policy that writes one variable at a time, and REINFORCE for it. Shapes: B examples, V variables."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from irltt.structured.search import Reward
from irltt.structured.task import Batch

_SAMPLES = 4  # for each example in a step


class Policy(nn.Module):
    """A GRU over what `read` gives for each variable (B, V, size), and the value before.

    `read` may give a score for each value too, in further columns.
    `baseline` is "average", a moving average of the reward, or "linear", a regression on the GRU's state.
    """

    def __init__(self, read: nn.Module, size: int, values: int, entropy: float, baseline: str = "average") -> None:
        super().__init__()
        self.read, self.values, self.entropy, self.baseline, self.average = read, values, entropy, baseline, None
        self.previous, self.cell = nn.Embedding(values + 1, size), nn.GRUCell(2 * size, size)
        self.head, self.expected = nn.Linear(size, values), nn.Linear(size, 1)

    def step(self, inputs: Tensor, before: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        inputs, scores = inputs.tensor_split([self.cell.hidden_size], 1)
        state = self.cell(torch.cat([inputs, self.previous(before)], 1), state)
        return self.head(state) + (scores if scores.numel() else 0), state

    def unroll(self, inputs: Tensor, choose: Callable[[Tensor, int], Tensor]) -> list[Tensor]:
        """The outputs, the logits and the states. `choose` takes the logits and the place."""
        before, state, steps = torch.full((len(inputs),), self.values), None, []
        for place, own in enumerate(inputs.unbind(1)):
            logits, state = self.step(own, before, state)
            steps.append((before := choose(logits, place), logits, state))
        return [torch.stack(column, 1) for column in zip(*steps, strict=True)]

    def predict(self, batch: Batch) -> np.ndarray:
        return self.unroll(self.read(batch.inputs[0]), lambda logits, _: logits.argmax(1))[0].numpy()

    def loss(self, batch: Batch, reward: Reward) -> Tensor:
        rows = np.arange(len(batch.items)).repeat(_SAMPLES)
        outputs, logits, states = self.unroll(self.read(batch.inputs[0])[rows], _sample)
        earned = torch.tensor(reward(rows, outputs.numpy()), dtype=torch.float)[:, None]
        self.average = earned.mean() if self.average is None else 0.9 * self.average + 0.1 * earned.mean()
        # In units of the rewards' spread, so that one entropy weight suits all of training.
        spread = earned.std() + 1e-6
        advantages = (earned - self.average) / spread
        if self.baseline == "linear":
            advantages = advantages - self.expected(states.detach())[..., 0]
        policy = torch.distributions.Categorical(logits=logits, validate_args=False)
        losses = -advantages.detach() * policy.log_prob(outputs) - self.entropy * policy.entropy() + advantages**2
        return losses[torch.from_numpy(np.arange(outputs.shape[1]) < batch.sizes[rows, None])].mean()


def _sample(logits: Tensor, _: int) -> Tensor:
    return torch.searchsorted(logits.softmax(1).cumsum(1), torch.rand(len(logits), 1))[:, 0].clamp(
        max=logits.shape[1] - 1
    )
