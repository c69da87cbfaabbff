"""The pointer-generator of Wang et al. (2018), as an encoder-decoder that works with `generate`.

A table value is one token. One outside the vocabulary has the id `vocab_size + i`, where `i` is the first slot that
holds it, so the logits are `vocab_size + slots` wide. Shapes: B tables, S slots, T tokens, H hidden size.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from .configuration_pointer import PointerGeneratorConfig

_SMALLEST_PROBABILITY = 1e-35  # keeps the logarithm and its gradient finite


@dataclass
class TableEncoding(ModelOutput):
    last_hidden_state: Tensor  # (B, H), the decoder's first state
    keys: Tensor = None  # type: ignore[assignment]  # (B, S, H)
    mixed: Tensor = None  # type: ignore[assignment]  # (B, S, 2H), values and types after position self-attention
    types: Tensor = None  # type: ignore[assignment]  # (B, S, H)
    value_ids: Tensor = None  # type: ignore[assignment]  # (B, S)
    padding: Tensor = None  # type: ignore[assignment]  # (B, S), true where there is no slot


@dataclass
class PointerCache:
    state: Tensor  # (B, H)
    coverage: Tensor  # (B, S), the attention given to each slot so far

    def reorder_cache(self, rows: Tensor) -> None:
        self.state, self.coverage = self.state[rows], self.coverage[rows]


@dataclass
class PointerOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None  # log-probabilities
    coverage_penalty: Tensor | None = None  # for each token, with its coefficient
    cache: PointerCache | None = None


class PositionSelfAttention(nn.Module):
    """Lets a slot borrow from the slots that belong with it, judged by their rows alone."""

    def __init__(self, position_size: int, hidden_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(position_size, hidden_size, bias=False)
        self.key = nn.Linear(position_size, hidden_size, bias=False)
        self.mix = nn.Linear(hidden_size, hidden_size, bias=False)

    @torch.no_grad()
    def start_on_own_row(self) -> None:
        """Initial weights under which each slot attends to its own row; random ones would blur all slots into one."""
        size = self.mix.in_features
        self.key.weight.copy_(self.query.weight)
        self.mix.weight.copy_(torch.eye(size) * 40 / size)

    def forward(self, positions: Tensor, padding: Tensor) -> Tensor:
        scores = self.query(positions).tanh() @ self.mix(self.key(positions).tanh()).mT  # (B, S, S)
        return scores.masked_fill(padding[:, None], -torch.inf).softmax(-1)


class TableEncoder(nn.Module):
    main_input_name = "input_ids"

    def __init__(self, config: PointerGeneratorConfig) -> None:
        super().__init__()
        hidden, row = config.hidden_size, config.row_embedding_size
        self.words = nn.Embedding(config.vocab_size, hidden)
        self.slot_types = nn.Embedding(config.num_slot_types, hidden, padding_idx=0)  # 0: a type never seen
        self.rows = nn.Embedding(config.max_rows, row)
        self.dropout = nn.Dropout(config.dropout)
        self.gru = nn.GRU(2 * hidden + 2 * row, hidden // 2, batch_first=True, bidirectional=True)
        self.position_attention = PositionSelfAttention(2 * row, hidden)
        self.key = nn.Linear(2 * hidden, hidden)

    def embed(self, ids: Tensor, types: Tensor) -> Tensor:
        """Embed tokens; a value outside the vocabulary takes the embedding of its slot type."""
        size = self.words.num_embeddings
        slots = (ids - size).clamp(0, types.shape[1] - 1)
        copied = types.gather(1, slots[..., None].expand(-1, -1, types.shape[2]))
        return torch.where((ids >= size)[..., None], copied, self.words(ids.clamp(max=size - 1)))

    def forward(
        self, input_ids: Tensor, slot_ids: Tensor, row_ids: Tensor, attention_mask: Tensor, **_: Any
    ) -> TableEncoding:
        padding = attention_mask == 0
        from_bottom = row_ids.masked_fill(padding, 0).amax(1, keepdim=True) - row_ids
        rows = torch.stack([row_ids, from_bottom], -1).clamp(0, self.rows.num_embeddings - 1)
        positions = self.rows(rows).flatten(2)
        types = self.slot_types(slot_ids)
        slots = self.dropout(torch.cat([self.embed(input_ids, types), types], -1))  # (B, S, 2H)
        packed = nn.utils.rnn.pack_padded_sequence(
            torch.cat([slots, positions], -1), attention_mask.sum(1).cpu(), batch_first=True, enforce_sorted=False
        )
        return TableEncoding(
            last_hidden_state=torch.cat(self.gru(packed)[1].unbind(), -1),
            keys=self.key(slots),
            mixed=self.position_attention(positions, padding) @ slots,
            types=types,
            value_ids=input_ids,
            padding=padding,
        )


class SlotAttention(nn.Module):
    """Attention over slots that knows how much each has had already."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(hidden_size, hidden_size, bias=False)
        self.coverage = nn.Linear(1, hidden_size, bias=False)
        self.energy = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, states: Tensor, table: TableEncoding, coverage: Tensor) -> tuple[Tensor, Tensor]:
        """The attention (B, T, S), and the coverage before each token (B, T, S)."""
        steps, before = [], []
        for query in self.query(states).unbind(1):
            features = torch.addcmul(table.keys + query[:, None], coverage[..., None], self.coverage.weight[:, 0])
            energy = self.energy(features.tanh_())[..., 0]
            steps.append(energy.float().masked_fill(table.padding, -torch.inf).softmax(-1))
            before.append(coverage)
            coverage = coverage + steps[-1]
        return torch.stack(steps, 1), torch.stack(before, 1)


class PointerGenerator(PreTrainedModel, GenerationMixin):
    config_class = PointerGeneratorConfig
    main_input_name = "input_ids"

    def __init__(self, config: PointerGeneratorConfig) -> None:
        super().__init__(config)
        hidden = config.hidden_size
        self.encoder = TableEncoder(config)
        self.dropout = nn.Dropout(config.dropout)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.attention = SlotAttention(hidden)
        self.vocabulary = nn.Linear(3 * hidden, config.vocab_size)
        self.gate = nn.Linear(4 * hidden, 1)
        self.post_init()
        self.encoder.position_attention.start_on_own_row()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.GRU):
            bound = (module.in_features if isinstance(module, nn.Linear) else module.hidden_size) ** -0.5
            for parameter in module.parameters():
                init.uniform_(parameter, -bound, bound)
        elif isinstance(module, nn.Embedding):
            weight = torch.randn_like(module.weight)
            if module.padding_idx is not None:
                weight[module.padding_idx] = 0
            init.copy_(module.weight, weight)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.words

    def forward(
        self,
        input_ids: Tensor | None = None,
        slot_ids: Tensor | None = None,
        row_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: TableEncoding | None = None,
        cache: PointerCache | None = None,
        labels: Tensor | None = None,
        logits_mask: Tensor | None = None,
        use_cache: bool | None = None,
        **_: Any,
    ) -> PointerOutput:
        """With `logits_mask` (B, T), the logits and the penalty are computed for its true places only, in one row."""
        table = encoder_outputs or self.encoder(input_ids, slot_ids, row_ids, attention_mask)
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("give decoder_input_ids or labels")
            decoder_input_ids = nn.functional.pad(labels.clamp(min=0), (1, -1), value=self.config.bos_token_id)
        cache = cache or PointerCache(table.last_hidden_state, torch.zeros_like(table.padding, dtype=torch.float))

        inputs = self.dropout(self.encoder.embed(decoder_input_ids, table.types))  # (B, T, H)
        states, last_state = self.gru(inputs, cache.state[None].to(inputs.dtype).contiguous())
        attention, coverage = self.attention(states, table, cache.coverage)
        contexts = attention.to(table.mixed.dtype) @ table.mixed  # (B, T, 2H)
        parts = [states, contexts, inputs, attention, table.value_ids[:, None].expand_as(attention)]
        penalty = self.config.coverage_coef * torch.minimum(attention, coverage).sum(-1)
        if logits_mask is not None:
            parts, penalty = [part[logits_mask] for part in parts], penalty[logits_mask]
        logits = self._mixture(*parts)

        return PointerOutput(
            loss=None if labels is None else self._loss(logits, penalty, labels),
            logits=logits,
            coverage_penalty=penalty,
            cache=PointerCache(last_state[0], coverage[:, -1] + attention[:, -1]) if use_cache else None,
        )

    def _mixture(self, states: Tensor, contexts: Tensor, inputs: Tensor, attention: Tensor, ids: Tensor) -> Tensor:
        """log(g * P_vocabulary + (1 - g) * P_copy). Padding, the start token and <unk> are never written."""
        features = torch.cat([self.dropout(states), contexts], -1)
        words = self.vocabulary(features).float()
        config = self.config
        unwritten = torch.tensor([config.pad_token_id, config.unk_token_id, config.bos_token_id], device=words.device)
        words = words.index_fill(-1, unwritten, -torch.inf).softmax(-1)
        gate = self.gate(torch.cat([features, inputs], -1)).float()
        mixture = nn.functional.pad(gate.sigmoid() * words, (0, attention.shape[-1]))
        mixture = mixture.scatter_add_(-1, ids, (-gate).sigmoid() * attention)
        return mixture.clamp(min=_SMALLEST_PROBABILITY).log()

    def _loss(self, logits: Tensor, penalty: Tensor, labels: Tensor) -> Tensor:
        """The mean token NLL plus the coverage penalty. An <unk> label is read by the decoder, but not predicted."""
        counted = (labels >= 0) & (labels != self.config.unk_token_id)
        return nn.functional.nll_loss(logits[counted], labels[counted]) + penalty[counted].mean()
