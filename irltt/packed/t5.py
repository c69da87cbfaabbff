"""The fast path of T5: a table's encoding, keys and values are computed once, for all its texts."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from irltt.packed.caches import CompletionCache, PromptCache, RowGroups, by_key_head, by_token
from irltt.packed.language import LanguagePath, Prompts, WeightedSequence
from irltt.packed.layers import attention, fast_copy
from irltt.packed.packing import Packing

Attend = Callable[[Any, Tensor], Tensor]  # from a `T5Attention` and its input, to the input of its `o` layer


class T5Path(LanguagePath):
    """Scores and writes texts with T5. It spells out the attention, whose layers share a position bias."""

    def __init__(self, model: PreTrainedModel, start_id: int) -> None:
        super().__init__(model)
        self.start_id = start_id

    def _outputs(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> tuple[Tensor, list[list[int]]]:
        model = fast_copy(self.model, {})
        tables, encoded = _encode(model, prompts)
        roots = [text.owner for text in texts]
        packing = Packing([[self.start_id, *text.ids[:-1]] for text in texts], self.device, roots)
        owners = torch.tensor(roots, device=self.device)
        padding = tables.padding_bias()[owners]

        def to_table(layer: Any, states: Tensor) -> Tensor:
            key, value = (tables.spread(_heads(layer, part(encoded)), owners) for part in (layer.k, layer.v))
            query = packing.spread(_heads(layer, layer.q(states)))
            return packing.gather(attention(query, key, value, padding, 1, layer.dropout * layer.training))

        future = torch.full((packing.width,) * 2, -torch.inf, device=self.device).triu(1)
        to_text = _within(packing, _position_bias(model.decoder, packing.width) + future)
        return _decode(model, packing.tokens, to_text, to_table), packing.places

    def decoder(self, prompts: Prompts, max_length: int) -> "T5Decoder":
        return T5Decoder(self.model, self.start_id, prompts, max_length)


class T5Decoder:
    """Writes a token at a time for `irltt.policies.sampling`. It starts with one row for each table."""

    def __init__(self, model: PreTrainedModel, start_id: int, prompts: Prompts, max_length: int) -> None:
        self.model = fast_copy(model, {}, decoding=True)
        self.groups = RowGroups(len(prompts), model.device)
        packing, encoded = _encode(self.model, prompts)
        self.tables, self.padding = [], packing.padding_bias()[:, 0]
        for block in model.decoder.block:
            layer = block.layer[1].EncDecAttention
            key, value = (packing.spread(_heads(layer, part(encoded))).transpose(0, 1) for part in (layer.k, layer.v))
            self.tables.append(PromptCache(key, value, self.groups))
        self.texts = [CompletionCache(max_length) for _ in self.tables]
        self.bias = _position_bias(model.decoder, max_length)[0, :, None, None, -1]  # it depends on the distance alone
        self.start = torch.full_like(self.groups.owners, start_id)

    @torch.inference_mode()
    def step(self, tokens: Tensor | None) -> Tensor:
        return self.model.lm_head(
            _decode(self.model, self.start if tokens is None else tokens, self._text, self._table)
        )

    @torch.inference_mode()
    def select(self, rows: Tensor) -> None:
        self.padding, kept = self.padding[rows], self.groups.select(rows)
        for table, text in zip(self.tables, self.texts, strict=True):
            text.select(rows)
            if kept is not None:
                table.keep(kept)

    def _text(self, layer: Any, states: Tensor) -> Tensor:
        cache = self.texts[layer.layer_idx]
        cache.append(_heads(layer, layer.k(states)), _heads(layer, layer.v(states)))
        return _attend(cache, layer, states, self.bias[..., -cache.width :])

    def _table(self, layer: Any, states: Tensor) -> Tensor:
        return _attend(self.tables[layer.layer_idx], layer, states, self.padding)


def _attend(cache: PromptCache | CompletionCache, layer: Any, states: Tensor, bias: Tensor) -> Tensor:
    query = by_key_head(_heads(layer, layer.q(states)), layer.n_heads)
    return by_token(cache.mix(cache.scores(query).add_(bias).softmax(-1)))


def _encode(model: PreTrainedModel, prompts: Prompts) -> tuple[Packing, Tensor]:
    """The packed prompts, and the encoder's states for them: (N, hidden)."""
    packing = Packing(prompts, model.device)
    bias = _position_bias(model.encoder, packing.width) + packing.padding_bias()
    return packing, _run_stack(model.encoder, packing.tokens, _within(packing, bias))


def _decode(model: PreTrainedModel, tokens: Tensor, to_text: Attend, to_table: Attend) -> Tensor:
    """The output layer's inputs (N, hidden), given the self-attention and the cross-attention."""
    states = _run_stack(model.decoder, tokens, to_text, to_table)
    return states * model.model_dim**-0.5 if model.config.scale_decoder_outputs else states


def _run_stack(stack: Any, tokens: Tensor, *attends: Attend) -> Tensor:
    states = stack.dropout(stack.embed_tokens(tokens))
    for block in stack.block:
        if block.gradient_checkpointing and block.training and torch.is_grad_enabled():
            states = checkpoint(_run_block, block, states, attends, use_reentrant=False)
        else:
            states = _run_block(block, states, attends)
    return stack.dropout(stack.final_layer_norm(states))


def _run_block(block: Any, states: Tensor, attends: Sequence[Attend]) -> Tensor:
    *attending, feed_forward = block.layer
    for part, name, attend in zip(attending, ("SelfAttention", "EncDecAttention"), attends, strict=False):
        layer = getattr(part, name)
        states = states + part.dropout(layer.o(attend(layer, part.layer_norm(states))))
    return feed_forward(states)


def _within(packing: Packing, bias: Tensor) -> Attend:
    def attend(layer: Any, states: Tensor) -> Tensor:
        query, key, value = (packing.spread(_heads(layer, part(states))) for part in (layer.q, layer.k, layer.v))
        return packing.gather(attention(query, key, value, bias, 1, layer.dropout * layer.training))

    return attend


def _position_bias(stack: Any, width: int) -> Tensor:
    return stack.block[0].layer[0].SelfAttention.compute_bias(width, width).contiguous()


def _heads(layer: Any, states: Tensor) -> Tensor:
    return states.unflatten(1, (layer.n_heads, -1))
