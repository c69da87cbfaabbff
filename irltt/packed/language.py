"""What the fast paths of Transformer language models share: from final states to log-probabilities and the loss."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from irltt.packed import output

Prompts = Sequence[Sequence[int]]


@dataclass
class WeightedSequence:
    """A sequence to score. Its part in a loss is `weight · (penalty - log q)`."""

    owner: int  # the index of its table in the batch
    ids: Sequence[int]
    temperature: float = 1.0
    weight: float = 1.0
    penalized: bool = False  # whether the model's own penalty counts, as it does in the cross-entropy


class LanguagePath(ABC):
    def __init__(self, model: Any) -> None:
        self.model, self.device = model, model.device

    def log_probs(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> Tensor:
        states, targets, uses, owners = self._predictions(prompts, texts)
        each = output.log_probs(states, self.model.lm_head.weight, targets)
        return each.new_zeros(len(texts)).index_add(0, owners, each[uses])

    def loss(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> Tensor:
        states, targets, uses, owners = self._predictions(prompts, texts)
        weights = torch.tensor([text.weight for text in texts], dtype=torch.float32, device=self.device)
        factors = weights.new_zeros(len(targets)).index_add(0, uses, weights[owners])
        return output.weighted_nll(states, self.model.lm_head.weight, targets, factors)

    def _predictions(
        self, prompts: Prompts, texts: Sequence[WeightedSequence]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The distinct (state, target) pairs; and for each token of the texts, its pair and its text."""
        states, places = self._states(prompts, texts)
        distinct: dict[tuple[int, int, float], int] = {}
        uses = [
            (distinct.setdefault((place, token, text.temperature), len(distinct)), number)
            for number, text in enumerate(texts)
            for place, token in zip(places[number], text.ids, strict=True)
        ]
        at, targets, temperatures = (torch.tensor(part, device=self.device) for part in zip(*distinct, strict=True))
        used, owners = torch.tensor(uses, device=self.device).T
        # The output layer has no bias, so a temperature can divide its input, which is far smaller.
        return states.index_select(0, at) / temperatures[:, None].to(states.dtype), targets, used, owners

    @abstractmethod
    def _states(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> tuple[Tensor, list[list[int]]]:
        """The output layer's inputs, and for each text the rows of them that predict its tokens."""

    @abstractmethod
    def decoder(self, prompts: Prompts, max_length: int) -> Any:
        """A `Decoder` for `irltt.policies.sampling`."""
