"""Runs DeBERTa-v2 and v3 as a classifier on packed tokens, for the judge."""

from typing import Any

import torch
from torch import Tensor

from irltt.packed.language import Prompts
from irltt.packed.layers import attention
from irltt.packed.packing import Packing


class DebertaPath:
    """Gives a classifier's logits without dropout. Make a new one whenever the model's weights change or move.

    DeBERTa's attention adds two terms for the distance between tokens. Transformers projects all distances in every
    layer of every batch. Here they are projected once, and a batch uses only those that occur in it.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.encoder = model, model.deberta.encoder
        distances = self.encoder.get_rel_embedding()
        self._projected = [
            [_heads(layer, part(distances)).transpose(0, 1) for part in (layer.query_proj, layer.key_proj)]
            for layer in (block.attention.self for block in self.encoder.layer)
        ]

    def logits(self, sequences: Prompts) -> Tensor:
        """The logits of each sequence of token ids, as (sequences, labels)."""
        packing, embeddings = Packing(sequences, self.model.device), self.model.deberta.embeddings
        states = embeddings.LayerNorm(embeddings.word_embeddings(packing.tokens))
        span = len(self.encoder.rel_embeddings.weight) // 2
        buckets = (self.encoder.get_rel_pos(packing.mask[..., None])[0] + span).clamp(0, 2 * span - 1)
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        index, padding = buckets - used.start, packing.padding_bias().to(states.dtype)
        for block, (as_query, as_key) in zip(self.encoder.layer, self._projected, strict=True):
            own = block.attention.self
            query, key, value = (
                packing.spread(_heads(own, part(states))) for part in (own.query_proj, own.key_proj, own.value_proj)
            )
            scale = (3 * own.attention_head_size) ** -0.5
            bias = _distance_scores(query, key, as_query[:, used], as_key[:, used], index).mul_(scale)
            mixed = packing.gather(attention(query, key, value, bias.add_(padding), scale, 0))
            if block is self.encoder.layer[-1]:  # the classifier reads only each sequence's first token
                mixed, states = mixed[packing.positions == 0], states[packing.positions == 0]
            states = block.attention.output(mixed, states)
            states = block.output(block.intermediate(states), states)
        return self.model.classifier(self.model.pooler(states[:, None]))


def _heads(layer: Any, states: Tensor) -> Tensor:
    return states.unflatten(1, (layer.num_attention_heads, -1))


def _distance_scores(query: Tensor, key: Tensor, as_query: Tensor, as_key: Tensor, index: Tensor) -> Tensor:
    """Each query's product with its distance to each key, plus each key's product with that same distance."""
    shape = (*query.shape[:2], -1, -1)
    scores = torch.gather(query @ as_key.mT, -1, index.expand(shape))
    return scores.add_(torch.gather(key @ as_query.mT, -1, index.T.expand(shape)).mT)
