"""Computes the pointer-generator's output distribution for N packed tokens, over V words and at most S slots."""

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from irltt.models.modeling_pointer import SMALLEST_PROBABILITY, TableEncoding


class OutputHeads:
    """Joins the vocabulary layer and the copy gate into one layer of V + 1 outputs.

    Its weight is split into the columns that read the state, the context and the input. A context is a weighted mean
    of slots, so the slots are projected first and mixed afterwards: a text has many more tokens than slots.
    """

    def __init__(self, model: PreTrainedModel, table: TableEncoding) -> None:
        size, config, self.real = model.config.hidden_size, model.config, ~table.padding
        gate, self.from_input = model.gate.weight.split([3 * size, size], 1)
        self.from_state, from_context = torch.cat([model.vocabulary.weight, gate]).split([size, 2 * size], 1)
        self.numbers = self.real.flatten().cumsum(0).view_as(self.real) - 1  # of each real slot, among all of them
        bias = torch.cat([model.vocabulary.bias, model.gate.bias])  # the attention sums to 1, so it can go here
        self.slots = nn.functional.linear(table.mixed[self.real], from_context, bias)
        self.unwritten = torch.tensor([config.pad_token_id, config.unk_token_id, config.bos_token_id])

    def layout(self, owners: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """List the unpadded slots of each token's table, given those tables as `owners` (N,).

        Returns each entry's index in the flattened (N, S), its row in `slots`, and where each token's entries start.
        """
        real = self.real[owners]
        return real.flatten().nonzero()[:, 0], self.numbers[owners][real], real.sum(1).cumsum(0) - real.sum(1)

    def from_context(self, attention: Tensor, layout: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """The context's part of the outputs (N, V + 1), from the attention (N, S)."""
        places, numbers, offsets = layout
        return nn.functional.embedding_bag(
            numbers, self.slots, offsets, mode="sum", per_sample_weights=attention.take(places)
        )

    def split(self, outputs: Tensor, from_input: Tensor) -> tuple[Tensor, Tensor]:
        """The words' logits (N, V) and the gate's (N, 1)."""
        words, gate = outputs.index_fill_(1, self.unwritten, -torch.inf).split([outputs.shape[1] - 1, 1], 1)
        return words, gate + from_input


def mixture_logits(words: Tensor, gate: Tensor, attention: Tensor, value_ids: Tensor) -> Tensor:
    """`log(g · P_vocabulary + (1 - g) · P_copy)` for every word and slot: (N, V + S)."""
    mixture = nn.functional.pad(gate.sigmoid() * words.softmax(1), (0, attention.shape[1]))
    return mixture.scatter_add_(1, value_ids, (-gate).sigmoid() * attention).clamp(min=SMALLEST_PROBABILITY).log()


def target_log_probs(words: Tensor, gate: Tensor, attention: Tensor, value_ids: Tensor, targets: Tensor) -> Tensor:
    """At temperature 1 the mixture needs no normalising, so only its entry for the target is computed."""
    size = words.shape[1]
    word = (-nn.functional.cross_entropy(words, targets.clamp(max=size - 1), reduction="none")).exp() * (targets < size)
    copy = (attention * (value_ids == targets[:, None])).sum(1)
    return (gate[:, 0].sigmoid() * word + (-gate[:, 0]).sigmoid() * copy).clamp(min=SMALLEST_PROBABILITY).log()
