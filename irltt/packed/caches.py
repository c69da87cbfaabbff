"""Key-value caches for decoding. A prompt's keys and values are held once, however many texts are written for it.

Shapes: H heads of keys, G query heads for each of those, R rows being written, B prompts, W tokens of the longest
prompt, D head size. Heads come first, so that the rows of one prompt can be joined without a copy.
"""

import torch
from torch import Tensor


class RowGroups:
    """Groups the rows by prompt, padded to one size, so that a single product serves all the rows of a prompt."""

    def __init__(self, prompts: int, device: torch.device) -> None:
        self.prompts, self.size = prompts, 1
        self.owners = self._index = torch.arange(prompts, device=device)

    def select(self, rows: Tensor) -> Tensor | None:
        """Go on with these rows, which may repeat. They must be sorted by the prompt that they belong to.

        Once a quarter of the prompts have no row left, the others are numbered anew, and their old numbers returned.
        """
        self.owners, kept = self.owners[rows], None
        used, owners, counts = self.owners.unique_consecutive(return_inverse=True, return_counts=True)
        if 4 * len(used) <= 3 * self.prompts:
            self.owners, self.prompts, kept = owners, len(used), used
        self.size = int(counts.max())
        ranks = torch.arange(len(rows), device=rows.device) - torch.searchsorted(self.owners, self.owners)
        self._index = self.owners * self.size + ranks
        return kept

    def by_prompt(self, rows: Tensor) -> Tensor:
        """(H, R, G, X) to (H, B, group size * G, X)."""
        if rows.shape[1] < (places := self.prompts * self.size):
            rows = rows.new_zeros(len(rows), places, *rows.shape[2:]).index_copy_(1, self._index, rows)
        return rows.reshape(len(rows), self.prompts, -1, rows.shape[3])

    def by_row(self, grouped: Tensor) -> Tensor:
        """(H, B, group size * G, X) to (H, R, G, X)."""
        rows = grouped.view(len(grouped), self.prompts * self.size, -1, grouped.shape[3])
        return rows if rows.shape[1] == len(self._index) else rows.index_select(1, self._index)


class PrefixCache:
    """Holds one layer's keys and values (H, tokens, D) for the beginning that all the prompts share."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self.keys, self.values, self.width = keys.mT.contiguous(), values.contiguous(), keys.shape[1]

    def scores(self, query: Tensor) -> Tensor:
        return (query.flatten(1, 2) @ self.keys).unflatten(1, query.shape[1:3])

    def mix(self, weights: Tensor) -> Tensor:
        return (weights.flatten(1, 2) @ self.values).unflatten(1, weights.shape[1:3])


class PromptCache:
    """Holds one layer's keys and values (H, B, W, D) for the prompts, or for what follows their shared beginning."""

    def __init__(self, keys: Tensor, values: Tensor, groups: RowGroups) -> None:
        self.keys, self.values, self.width, self.groups = (
            keys.mT.contiguous(),
            values.contiguous(),
            keys.shape[2],
            groups,
        )

    def keep(self, prompts: Tensor) -> None:
        self.keys, self.values = self.keys.index_select(1, prompts), self.values.index_select(1, prompts)

    def scores(self, query: Tensor) -> Tensor:
        """The attention scores (H, R, G, W) of scaled queries (H, R, G, D), with the padding not yet hidden."""
        return self.groups.by_row(self.groups.by_prompt(query) @ self.keys)

    def mix(self, weights: Tensor) -> Tensor:
        """The values' sum (H, R, G, D) under attention weights (H, R, G, W)."""
        return self.groups.by_row(self.groups.by_prompt(weights) @ self.values)


class CompletionCache:
    """Holds one layer's keys and values for the tokens that each row has written, in memory that grows in steps."""

    def __init__(self, max_length: int) -> None:
        self.max_length, self.width = max_length, 0
        self.stores: list[Tensor] = []  # of keys and of values, each (H, R, room, D)

    def append(self, key: Tensor, value: Tensor) -> None:
        """Add the present token's key and value, each (R, H, D). Latent attention's values are the narrower."""
        if not self.stores:
            self.stores = [value.new_empty(key.shape[1], len(key), self._room(), own.shape[2]) for own in (key, value)]
        elif self.width == self.stores[0].shape[2]:
            self.stores = [self._holding(store[:, :, : self.width]) for store in self.stores]
        for store, part in zip(self.stores, (key, value), strict=True):
            store[:, :, self.width] = part.transpose(0, 1)
        self.width += 1

    def select(self, rows: Tensor) -> None:
        self.stores = [self._selected(store, rows) for store in self.stores]

    def _room(self) -> int:
        """Most texts end long before the limit, and a large model's cache would take gigabytes for nothing."""
        return min(self.max_length, self.width + max(32, self.width // 2))

    def _holding(self, written: Tensor) -> Tensor:
        store = written.new_empty(*written.shape[:2], self._room(), written.shape[3])
        store[:, :, : self.width] = written
        return store

    def _selected(self, store: Tensor, rows: Tensor) -> Tensor:
        if len(rows) != store.shape[1]:  # a store that is not contiguous would be copied for every product
            return self._holding(store[:, :, : self.width].index_select(1, rows))
        places, written = torch.arange(len(rows), device=rows.device), store[:, :, : self.width]
        if rows.is_cpu:  # most beams keep their place
            rows, places = rows[rows != places], places[rows != places]
        written.index_copy_(1, places, written.index_select(1, rows))
        return store

    def scores(self, query: Tensor) -> Tensor:
        return query @ self.stores[0][:, :, : self.width].mT

    def mix(self, weights: Tensor) -> Tensor:
        return weights @ self.stores[1][:, :, : self.width]


def by_key_head(query: Tensor, key_heads: int) -> Tensor:
    """(R, heads, D) to (H, R, G, D)."""
    return query.unflatten(1, (key_heads, -1)).transpose(0, 1).contiguous()


def by_token(mixed: Tensor) -> Tensor:
    """(H, R, G, D) to (R, heads * D)."""
    return mixed.transpose(0, 1).flatten(1)
