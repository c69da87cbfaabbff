"""The fast path of the pointer-generator on a CPU, which skips finished texts and padded slots.

Shapes: B tables, S slots at most, N tokens, H hidden size, V words.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from irltt.models.modeling_pointer import TableEncoding
from irltt.packed.language import WeightedSequence
from irltt.packed.layers import drop
from irltt.packed.pointer.heads import OutputHeads, mixture_logits, target_log_probs
from irltt.packed.pointer.recurrences import PackedCoverage, PackedGru

Inputs = dict[str, Tensor]


class PointerPath:
    """Scores and writes texts with a pointer-generator. `inputs` is its tokenizer's output for the tables."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model, self.config = model, model.config

    def log_probs(self, inputs: Inputs, texts: Sequence[WeightedSequence]) -> Tensor:
        return self._sums(inputs, texts)[:, 0]

    def loss(self, inputs: Inputs, texts: Sequence[WeightedSequence]) -> Tensor:
        factors = torch.tensor([[-text.weight, text.weight * text.penalized] for text in texts])
        return (self._sums(inputs, texts) * factors).sum()

    def decoder(self, inputs: Inputs, max_length: int) -> "PointerDecoder":
        return PointerDecoder(self.model, self.model.encoder(**inputs))

    def _sums(self, inputs: Inputs, texts: Sequence[WeightedSequence]) -> Tensor:
        """Each text's log-probability and coverage penalty: (texts, 2)."""
        model, table = self.model, self.model.encoder(**inputs)
        order = torch.tensor(sorted(range(len(texts)), key=lambda row: -len(texts[row].ids)))
        ids = nn.utils.rnn.pad_sequence([torch.tensor(texts[row].ids) for row in order], padding_value=-1)
        written, row_owners = ids >= 0, torch.tensor([text.owner for text in texts])[order]
        rows, sizes, targets = written.nonzero()[:, 1], written.sum(1).tolist(), ids[written]
        previous = nn.functional.pad(ids, (0, 0, 1, -1), value=self.config.decoder_start_token_id)[written]
        owners, heads = row_owners[rows], OutputHeads(model, table)

        embedded = drop(
            model.dropout, _embeddings(model, table).index_select(0, _entries(model, table, previous, owners))
        )
        states, attention, coverage = self._recur(table, heads, embedded, row_owners, sizes)
        outputs = heads.from_context(attention, heads.layout(owners))
        outputs = torch.addmm(outputs, drop(model.dropout, states), heads.from_state.T)
        parts = *heads.split(outputs, embedded @ heads.from_input.T), attention, table.value_ids[owners]
        if all(text.temperature == 1 for text in texts):
            log_probs = target_log_probs(*parts, targets)
        else:
            temperatures = torch.tensor([text.temperature for text in texts])[order][rows, None]
            log_probs = -nn.functional.cross_entropy(mixture_logits(*parts) / temperatures, targets, reduction="none")
        penalties = self.config.coverage_coef * torch.minimum(attention, coverage).sum(1)
        both = torch.stack([log_probs, penalties], 1) * (targets != self.config.unk_token_id)[:, None]
        return both.new_zeros(len(texts), 2).index_add(0, order[rows], both)

    def _recur(
        self, table: TableEncoding, heads: OutputHeads, embedded: Tensor, row_owners: Tensor, sizes: list[int]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Run both recurrences, for the states (N, H), the attention (N, S) and the coverage (N, S)."""
        gru, layer = self.model.gru, self.model.attention
        projected = nn.functional.linear(embedded, gru.weight_ih_l0, gru.bias_ih_l0)
        first = table.last_hidden_state.index_select(0, row_owners)
        states = PackedGru.apply(projected, first, gru.weight_hh_l0, gru.bias_hh_l0, sizes)
        keys = table.keys[heads.real].index_select(0, heads.layout(row_owners)[1])
        vectors = layer.coverage.weight[:, 0], layer.energy.weight[0]
        return states, *PackedCoverage.apply(layer.query(states), keys, *vectors, heads.real[row_owners], sizes)


class PointerDecoder:
    """Writes a token at a time for `irltt.policies.sampling`. It starts with one row for each table.

    Every product with a token's embedding is computed beforehand and looked up. The three products with the state
    (for the attention, the output and the next step) are joined into one.
    """

    def __init__(self, model: PreTrainedModel, table: TableEncoding) -> None:
        self.model, self.table, self.heads, gru = model, table, OutputHeads(model, table), model.gru
        embeddings, self.keys = _embeddings(model, table), table.keys[~table.padding]
        self.by_token = nn.functional.linear(embeddings, gru.weight_ih_l0, gru.bias_ih_l0)
        self.gate_by_token = embeddings @ self.heads.from_input.T
        parts = (model.attention.query.weight, self.heads.from_state, gru.weight_hh_l0)
        self.weight, self.widths = torch.cat(parts).T.contiguous(), [len(part) for part in parts]
        self.state, self.owners = table.last_hidden_state, torch.arange(len(table.padding))
        self.recalled, self.coverage = self.state @ gru.weight_hh_l0.T, torch.zeros(table.padding.shape)
        self.select(self.owners)

    def step(self, tokens: Tensor | None) -> Tensor:
        tokens = torch.full_like(self.owners, self.model.config.decoder_start_token_id) if tokens is None else tokens
        entries, size = _entries(self.model, self.table, tokens, self.owners), self.state.shape[1]
        given, offered = self.by_token.index_select(0, entries).split([2 * size, size], 1)
        both, recalled = (self.recalled + self.model.gru.bias_hh_l0).split([2 * size, size], 1)
        reset, update = (both + given).sigmoid_().chunk(2, 1)
        self.state = torch.addcmul(offered, reset, recalled).tanh_().lerp_(self.state, update)
        query, outputs, self.recalled = (self.state @ self.weight).split(self.widths, 1)
        attention = self._attend(query)
        outputs = self.heads.from_context(attention, self.layout).add_(outputs)
        return mixture_logits(*self.heads.split(outputs, self.gate_by_token[entries]), attention, self.value_ids)

    def select(self, rows: Tensor) -> None:
        self.state, self.recalled, self.coverage, self.owners = (
            part.index_select(0, rows) for part in (self.state, self.recalled, self.coverage, self.owners)
        )
        self.layout, self.value_ids = self.heads.layout(self.owners), self.table.value_ids[self.owners]
        self.own_keys, self.rows = self.keys.index_select(0, self.layout[1]), self.layout[0] // self.coverage.shape[1]

    def _attend(self, query: Tensor) -> Tensor:
        layer, places = self.model.attention, self.layout[0]
        features = query.index_select(0, self.rows).add_(self.own_keys)
        features.addcmul_(self.coverage.take(places)[:, None], layer.coverage.weight[:, 0]).tanh_()
        attention = (
            torch.full_like(self.coverage, -torch.inf).put_(places, features @ layer.energy.weight[0]).softmax(1)
        )
        self.coverage += attention
        return attention


def _embeddings(model: PreTrainedModel, table: TableEncoding) -> Tensor:
    """All input embeddings (V + B * S, H): the words, then the slot types, which stand for copied values."""
    return torch.cat([model.encoder.words.weight, table.types.flatten(0, 1)])


def _entries(model: PreTrainedModel, table: TableEncoding, ids: Tensor, owners: Tensor) -> Tensor:
    """The row of `_embeddings` for each token, where `owners` gives the token's table."""
    return ids + (ids >= model.config.vocab_size) * owners * table.types.shape[1]
