"""The fast path of T5: a table's encoding, keys and values are computed once, for all its texts."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from irltt.packed.caches import CompletionCache, PromptCache, RowGroups
from irltt.packed.language import LanguagePath, Prompts, WeightedSequence
from irltt.packed.layers import Project, SmallBatchLinear, activate, attention, call, drop, embed, run_block
from irltt.packed.packing import Packing

Attend = Callable[[Any, Tensor], Tensor]  # from a `T5Attention` and its input, to the input of its `o` layer


class T5Path(LanguagePath):
    """Scores and writes texts with T5. It spells out the layers, because they share a bias of relative positions."""

    def __init__(self, model: Any, start_id: int) -> None:
        super().__init__(model)
        self.start_id = start_id

    def encode(self, prompts: Prompts) -> tuple[Packing, Tensor]:
        """The packed prompts, and the encoder's states for them: (N, hidden)."""
        packing, encoder = Packing(prompts, self.device), self.model.encoder
        bias = _position_bias(encoder, packing.width) + packing.padding_bias()
        embedded = embed(encoder.embed_tokens, packing.tokens, self.model.lm_head)
        return packing, _stack(encoder, embedded, _within(packing, bias), None, call)

    def decode(self, tokens: Tensor, to_text: Attend, to_table: Attend, project: Project) -> Tensor:
        """The output layer's inputs (N, hidden), given the self-attention and the cross-attention."""
        embedded = embed(self.model.decoder.embed_tokens, tokens, self.model.lm_head)
        states = _stack(self.model.decoder, embedded, to_text, to_table, project)
        return states * self.model.model_dim**-0.5 if self.model.config.scale_decoder_outputs else states

    def _outputs(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> tuple[Tensor, list[list[int]]]:
        tables, encoded = self.encode(prompts)
        roots = [text.owner for text in texts]
        packing = Packing([[self.start_id, *text.ids[:-1]] for text in texts], self.device, roots)
        owners = torch.tensor(roots, device=self.device)
        padding = tables.padding_bias()[owners]

        def to_table(layer: Any, states: Tensor) -> Tensor:
            key, value = (tables.spread(_heads(layer, part(encoded)), owners) for part in (layer.k, layer.v))
            query = packing.spread(_heads(layer, layer.q(states)))
            return packing.gather(attention(query, key, value, padding, 1, layer.dropout * layer.training))

        future = torch.full((packing.width,) * 2, -torch.inf, device=self.device).triu(1)
        to_text = _within(packing, _position_bias(self.model.decoder, packing.width) + future)
        return self.decode(packing.tokens, to_text, to_table, call), packing.places

    def decoder(self, prompts: Prompts, max_length: int) -> "T5Decoder":
        return T5Decoder(self, prompts, max_length)


class T5Decoder:
    """Writes a token at a time for `irltt.policies.sampling`. It starts with one row for each table."""

    def __init__(self, path: T5Path, prompts: Prompts, max_length: int) -> None:
        self.path, self.project, self.groups = path, SmallBatchLinear(), RowGroups(len(prompts), path.device)
        packing, encoded = path.encode(prompts)
        self.tables = []
        for block in path.model.decoder.block:
            layer = block.layer[1].EncDecAttention
            key, value = (packing.spread(_heads(layer, part(encoded))) for part in (layer.k, layer.v))
            self.tables.append(PromptCache(key, value, packing.padding_bias(), self.groups))
        self.texts = [CompletionCache(max_length) for _ in self.tables]
        self.bias = _position_bias(path.model.decoder, max_length)[0, :, -1]  # it depends on the distance alone

    def step(self, tokens: Tensor | None) -> Tensor:
        tokens = torch.full_like(self.groups.owners, self.path.start_id) if tokens is None else tokens
        return self.project(self.path.model.lm_head, self.path.decode(tokens, self._text, self._table, self.project))

    def select(self, rows: Tensor) -> None:
        self.groups.select(rows)
        for cache in self.texts:
            cache.select(rows)

    def _text(self, layer: Any, states: Tensor) -> Tensor:
        cache = self.texts[layer.layer_idx]
        query, key, value = (_heads(layer, self.project(part, states)) for part in (layer.q, layer.k, layer.v))
        cache.append(key, value)
        return cache.mix(cache.scores(query).add_(self.bias[:, -cache.length :]).softmax(-1)).flatten(1)

    def _table(self, layer: Any, states: Tensor) -> Tensor:
        cache = self.tables[layer.layer_idx]
        return cache.mix(cache.scores(_heads(layer, self.project(layer.q, states))).softmax(-1)).flatten(1)


def _stack(stack: Any, embedded: Tensor, to_text: Attend, to_table: Attend | None, project: Project) -> Tensor:
    def attended(part: Any, layer: Any, attend: Attend, states: Tensor) -> Tensor:
        return states + drop(part.dropout, project(layer.o, attend(layer, part.layer_norm(states))))

    def layer(block: Any, states: Tensor) -> Tensor:
        states = attended(block.layer[0], block.layer[0].SelfAttention, to_text, states)
        if to_table:
            states = attended(block.layer[1], block.layer[1].EncDecAttention, to_table, states)
        return _feed_forward(stack.config, block.layer[-1], states, project)

    states = drop(stack.dropout, embedded)
    for block in stack.block:
        states = run_block(block, layer, states)
    return drop(stack.dropout, stack.final_layer_norm(states))


def _feed_forward(config: Any, part: Any, states: Tensor, project: Project) -> Tensor:
    dense, normed = part.DenseReluDense, part.layer_norm(states)
    inner = activate(dense.act, project(dense.wi_0 if config.is_gated_act else dense.wi, normed))
    if config.is_gated_act:
        inner = inner * project(dense.wi_1, normed)
    return states + drop(part.dropout, project(dense.wo, drop(dense.dropout, inner)))


def _within(packing: Packing, bias: Tensor) -> Attend:
    def attend(layer: Any, states: Tensor) -> Tensor:
        query, key, value = (packing.spread(_heads(layer, part(states))) for part in (layer.q, layer.k, layer.v))
        return packing.gather(attention(query, key, value, bias, 1, layer.dropout * layer.training))

    return attend


def _position_bias(stack: Any, width: int) -> Tensor:
    return stack.block[0].layer[0].SelfAttention.compute_bias(width, width).contiguous()


def _heads(layer: Any, states: Tensor) -> Tensor:
    return states.unflatten(1, (layer.n_heads, -1))
