"""Turns a language model's packed outputs into log-probabilities and a loss, for T5 and for causal models."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import PreTrainedModel

from irltt.packed import output

Prompts = Sequence[Sequence[int]]  # token ids

_TEXTS_AT_ONCE = 16  # bounds the memory of logits that are computed whole


@dataclass
class WeightedSequence:
    """A sequence to score. Its part in a loss is `weight · (penalty - log q)`."""

    owner: int  # the index of its table in the batch
    ids: Sequence[int]
    temperature: float = 1.0
    weight: float = 1.0
    penalized: bool = False  # whether the model's own penalty counts, as it does in the cross-entropy


class LanguagePath(ABC):
    """Scores texts with a Transformer language model. A subclass supplies the packed forward pass.

    With a `linear_head` the logits are `states @ weight.T`, and `irltt.packed.output` takes them a part at a time.
    Otherwise the model computes them whole, with whatever bias, scale, cap or adapter it has.
    """

    def __init__(self, model: PreTrainedModel, linear_head: bool = True) -> None:
        self.model, self.device, self.linear_head = model, model.device, linear_head

    @torch.no_grad()
    def log_probs(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> Tensor:
        """The log-probability of each text after `prompts[text.owner]`, without a gradient: (texts,)."""
        if not self.linear_head and len(texts) > _TEXTS_AT_ONCE:
            starts = range(0, len(texts), _TEXTS_AT_ONCE)
            return torch.cat([self.log_probs(prompts, texts[start : start + _TEXTS_AT_ONCE]) for start in starts])
        outputs, targets, pairs, owners = self._predictions(prompts, texts)
        if self.linear_head:
            each = output.log_probs(outputs, self.model.get_output_embeddings().weight, targets)
        else:
            each = -cross_entropy(outputs.float(), targets, reduction="none")
        return each.new_zeros(len(texts)).index_add(0, owners, each[pairs])

    @torch.no_grad()
    def logits(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> Iterator[Tensor]:
        """For each text, the logits that predict its tokens: (tokens, vocabulary)."""
        outputs, places = self._outputs(prompts, texts)
        logits = outputs @ self.model.get_output_embeddings().weight.T if self.linear_head else outputs
        return (logits[rows] for rows in places)

    def loss(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> Tensor:
        """`-Σ weight · log q(text)` over the texts."""
        outputs, targets, pairs, owners = self._predictions(prompts, texts)
        weights = torch.tensor([text.weight for text in texts], dtype=torch.float32, device=self.device)
        factors = weights.new_zeros(len(targets)).index_add(0, pairs, weights[owners])
        if self.linear_head:
            return output.weighted_nll(outputs, self.model.get_output_embeddings().weight, targets, factors)
        return (factors * cross_entropy(outputs.float(), targets, reduction="none")).sum()

    def _predictions(
        self, prompts: Prompts, texts: Sequence[WeightedSequence]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Texts that begin alike make the same predictions, so each (output, target) pair is computed once.

        Returns the pairs' outputs and targets, and then for each token of the texts the index of its pair and its text.
        """
        outputs, places = self._outputs(prompts, texts)
        distinct: dict[tuple[int, int, float], int] = {}
        uses = [
            (distinct.setdefault((place, token, text.temperature), len(distinct)), number)
            for number, text in enumerate(texts)
            for place, token in zip(places[number], text.ids, strict=True)
        ]
        at, targets, temperatures = (torch.tensor(part, device=self.device) for part in zip(*distinct, strict=True))
        pairs, owners = torch.tensor(uses, device=self.device).T
        # Dividing a linear head's input by the temperature is the same as dividing its logits.
        return outputs.index_select(0, at) / temperatures[:, None].to(outputs.dtype), targets, pairs, owners

    @abstractmethod
    def _outputs(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> tuple[Tensor, list[list[int]]]:
        """A linear head's inputs or else the logits, and for each text the rows of them that predict its tokens."""

    @abstractmethod
    def decoder(self, prompts: Prompts, max_length: int) -> Any:
        """A `Decoder` for `irltt.policies.sampling`, which writes at most `max_length` tokens after each prompt."""
