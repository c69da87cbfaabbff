"""Runs DeBERTa-v2 and v3 as a classifier on packed tokens, for the judge."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any

import torch
from more_itertools import run_length
from torch import Tensor, nn
from transformers import PreTrainedModel

from irltt.packed.language import Prompts
from irltt.packed.layers import attention

Product = Callable[[Tensor], Sequence[Tensor]]  # applies one or more linear layers to the same tokens
MakeProduct = Callable[[Sequence[nn.Linear]], Product]


def apply_each(layers: Sequence[nn.Linear], inputs: Tensor) -> list[Tensor]:
    return [layer(inputs) for layer in layers]


class DebertaPath:
    """Gives a classifier's logits without dropout. Make a new one whenever the model's weights change or move.

    Nothing is padded: the linear layers see one list of tokens, and attention takes each run of sequences of the same
    length by itself. So sort the sequences by length.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        self.model, self.encoder = model, model.deberta.encoder
        distances = self.encoder.get_rel_embedding()
        self._blocks = [_Block(block, distances, block is self.encoder.layer[-1]) for block in self.encoder.layer]
        self.use_products(lambda layers: partial(apply_each, layers))

    def use_products(self, make: MakeProduct) -> None:
        """Let what `make` returns stand in for the linear layers that every token passes through."""
        for block in self._blocks:
            block.products = list(map(make, block.linear_layers()))

    def logits(self, sequences: Prompts) -> Tensor:
        """The logits of each sequence of token ids, as (sequences, labels)."""
        lengths, embeddings = list(map(len, sequences)), self.model.deberta.embeddings
        # The embeddings know no position, so the first projection of a token is the same wherever it stands.
        tokens, places = torch.tensor(list(chain(*sequences))).unique(return_inverse=True)
        places, firsts = places.to(self.model.device), torch.tensor([0, *accumulate(lengths[:-1])])
        states = embeddings.LayerNorm(embeddings.word_embeddings(tokens.to(self.model.device)))
        projected: Sequence[Tensor] = [part.index_select(0, places) for part in self._blocks[0].project(states)]
        states, layout = states.index_select(0, places), (list(run_length.encode(lengths)), self._buckets(max(lengths)))
        for block, following in zip(self._blocks, self._blocks[1:], strict=False):
            states = block.finish(block.attend(projected, *layout), states)
            projected = following.project(states)
        states, last = states[firsts], self._blocks[-1]  # the classifier reads only each sequence's first token
        states = last.finish(last.attend([last.own.query_proj(states), *projected], *layout), states)
        return self.model.classifier(self.model.pooler(states[:, None]))

    def _buckets(self, width: int) -> Tensor:
        """The row among the distances' embeddings for each distance from 1 - `width` to `width` - 1."""
        span = len(self.encoder.rel_embeddings.weight) // 2
        square = self.encoder.get_rel_pos(torch.empty(1, width, 0))[0]
        return (torch.cat([square[0, 1:].flip(0), square[:, 0]]) + span).clamp(0, 2 * span - 1).to(self.model.device)


class _Block:
    """A layer of the encoder. The last one is asked only about each sequence's first token.

    DeBERTa's attention adds two terms for the distance between tokens. Transformers projects all distances in every
    layer of every batch. Here they are projected once, and a sequence uses only those that occur in it.
    """

    products: list[Product]

    def __init__(self, block: Any, distances: Tensor, is_last: bool) -> None:
        self.block, self.own, self.is_last = block, block.attention.self, is_last
        self.scale = (3 * self.own.attention_head_size) ** -0.5
        self.as_query, self.as_key = (part(distances) * self.scale for part in (self.own.query_proj, self.own.key_proj))

    def linear_layers(self) -> list[list[nn.Linear]]:
        """The layers that all tokens pass through, in their order. Those with the same input stand together."""
        own, block = self.own, self.block
        if self.is_last:
            return [[own.key_proj, own.value_proj]]
        rest = [[part.dense] for part in (block.attention.output, block.intermediate, block.output)]
        return [[own.query_proj, own.key_proj, own.value_proj], *rest]

    def project(self, states: Tensor) -> Sequence[Tensor]:
        return self.products[0](states)

    def attend(self, projected: Sequence[Tensor], runs: list[tuple[int, int]], buckets: Tensor) -> Tensor:
        """Mix the values. `runs` has the length and the number of the sequences in each run."""
        tables = (self.as_key.index_select(0, buckets.flip(0)), self.as_query.index_select(0, buckets))
        as_key, as_query = (self._heads(table).permute(1, 2, 0) for table in tables)
        sizes, middle, mixed = [width * rows for width, rows in runs], len(buckets) // 2, []
        queries = self._heads(projected[0]).split([rows for _, rows in runs] if self.is_last else sizes)
        keys, values = (self._heads(part).split(sizes) for part in projected[1:])
        for (width, rows), query, key, value in zip(runs, queries, keys, values, strict=True):
            used = slice(middle + 1 - width, middle + width)
            from_keys = _by_distance(key, as_query[..., used], rows).mT[:, :, : len(query) // rows]
            bias = _by_distance(query, as_key[..., used], rows) + from_keys
            q, k, v = (part.unflatten(0, (rows, -1)).transpose(1, 2) for part in (query, key, value))
            mixed.append(attention(q, k, v, bias, self.scale, 0).transpose(1, 2).flatten(2).flatten(0, 1))
        return torch.cat(mixed)

    def finish(self, mixed: Tensor, states: Tensor) -> Tensor:
        block = self.block
        if self.is_last:
            states = block.attention.output(mixed, states)
            return block.output(block.intermediate(states), states)
        merge, widen, narrow = self.products[1:]
        states = block.attention.output.LayerNorm(merge(mixed)[0].add_(states))
        wide = block.intermediate.intermediate_act_fn(widen(states)[0])
        return block.output.LayerNorm(narrow(wide)[0].add_(states))

    def _heads(self, states: Tensor) -> Tensor:
        return states.unflatten(1, (self.own.num_attention_heads, -1))


def _by_distance(tokens: Tensor, distances: Tensor, rows: int) -> Tensor:
    """Each token's product with its distance to each place of its sequence, as (rows, heads, tokens, width).

    `distances` is (heads, size, 2 * width - 1). A token needs `width` of its products, and the next token needs those
    that start one further left, so a view with a shorter stride picks them without a copy.
    """
    scores = torch.bmm(tokens.transpose(0, 1), distances).unflatten(1, (rows, -1))
    (heads, _, count, span), strides = scores.shape, scores.stride()
    return scores.as_strided((rows, heads, count, span // 2 + 1), (strides[1], strides[0], span - 1, 1), span // 2)
