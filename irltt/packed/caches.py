"""Key-value caches for decoding. A prompt's keys and values are held once, however many texts are written for it.

Shapes: R rows being written, B prompts, W tokens of the longest prompt, H heads, D head size.
"""

import torch
from torch import Tensor

from irltt.packed.layers import soft_cap


class RowGroups:
    """Groups the rows by prompt, padded to one size, so that a single product serves all the rows of a prompt."""

    def __init__(self, prompts: int, device: torch.device) -> None:
        self.prompts, self.size = prompts, 1
        self.owners = self._index = torch.arange(prompts, device=device)

    def select(self, rows: Tensor) -> None:
        """Go on with these rows, which may repeat. They must be sorted by the prompt that they belong to."""
        self.owners = self.owners[rows]
        ranks = torch.arange(len(rows), device=rows.device) - torch.searchsorted(self.owners, self.owners)
        self.size = int(ranks.max()) + 1
        self._index = self.owners * self.size + ranks

    def by_prompt(self, rows: Tensor) -> Tensor:
        """(R, H, X) to (B, H, group size, X)."""
        if len(rows) < self.prompts * self.size:
            rows = rows.new_zeros(self.prompts * self.size, *rows.shape[1:]).index_copy_(0, self._index, rows)
        return rows.unflatten(0, (self.prompts, self.size)).transpose(1, 2)

    def by_row(self, grouped: Tensor) -> Tensor:
        """(B, H, group size, X) to (R, H, X)."""
        return grouped.transpose(1, 2).flatten(0, 1).index_select(0, self._index)


class PromptCache:
    """Holds one layer's keys and values (B, H, W, D) for the prompts."""

    def __init__(self, keys: Tensor, values: Tensor, padding_bias: Tensor, groups: RowGroups) -> None:
        self.keys, self.values = keys.mT.contiguous(), values.contiguous()
        self.padding_bias, self.groups = padding_bias, groups

    def scores(self, query: Tensor, cap: float | None = None) -> Tensor:
        """The attention scores (R, H, W) of scaled queries (R, H, D). Padding gets -inf."""
        return self.groups.by_row(soft_cap(self.groups.by_prompt(query) @ self.keys, cap).add_(self.padding_bias))

    def mix(self, weights: Tensor) -> Tensor:
        """The values' sum (R, H, D) under attention weights (R, H, W)."""
        return self.groups.by_row(self.groups.by_prompt(weights) @ self.values)


class CompletionCache:
    """Holds one layer's keys and values for the tokens that each row has written, in memory that is allocated once."""

    def __init__(self, max_length: int) -> None:
        self.max_length, self.length = max_length, 0
        self.store = torch.empty(0)  # (2, R, H, max_length, D)

    def append(self, key: Tensor, value: Tensor) -> None:
        if not self.length:
            self.store = value.new_empty(2, *key.shape[:2], self.max_length, key.shape[2])
            self.value_size = value.shape[2]  # latent attention has values that are narrower than its keys
        self.store[0, :, :, self.length], self.store[1, :, :, self.length, : self.value_size] = key, value
        self.length += 1

    def select(self, rows: Tensor) -> None:
        if not self.length:
            return
        count, written = len(rows), self.store[:, :, :, : self.length]
        places = torch.arange(count, device=rows.device)
        if count > self.store.shape[1]:
            self.store = written.new_empty(2, count, *self.store.shape[2:])
        elif rows.is_cpu:  # most beams keep their place
            rows, places = rows[rows != places], places[rows != places]
        self.store[:, :, :, : self.length].index_copy_(1, places, written.index_select(1, rows))
        self.store = self.store[:, :count]

    def scores(self, query: Tensor) -> Tensor:
        return (query[:, :, None] @ self.store[0, :, :, : self.length].mT)[:, :, 0]

    def mix(self, weights: Tensor) -> Tensor:
        return (weights[:, :, None] @ self.store[1, :, :, : self.length, : self.value_size])[:, :, 0]
