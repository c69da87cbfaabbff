"""Keys and values for writing a token at a time. A table's are held once, however many texts are written for it.

Shapes: R rows being written, B tables, H heads, D head size.
"""

import torch
from torch import Tensor


class Seating:
    """Lays the rows out as (tables, seats), so that one product serves all the rows of a table."""

    def __init__(self, tables: int, device: torch.device) -> None:
        self.tables, self.seats = tables, 1
        self.owners = self._index = torch.arange(tables, device=device)

    def select(self, rows: Tensor) -> None:
        """The tables of `rows` must be in order."""
        self.owners = self.owners[rows]
        seats = torch.arange(len(rows), device=rows.device) - torch.searchsorted(self.owners, self.owners)
        self.seats = int(seats.max()) + 1
        self._index = self.owners * self.seats + seats

    def by_table(self, rows: Tensor) -> Tensor:
        """(R, H, X) to (B, H, seats, X)."""
        if len(rows) < self.tables * self.seats:
            rows = rows.new_zeros(self.tables * self.seats, *rows.shape[1:]).index_copy_(0, self._index, rows)
        return rows.unflatten(0, (self.tables, self.seats)).transpose(1, 2)

    def by_row(self, seated: Tensor) -> Tensor:
        return seated.transpose(1, 2).flatten(0, 1).index_select(0, self._index)


class TableCache:
    def __init__(self, keys: Tensor, values: Tensor, padding_bias: Tensor, seating: Seating) -> None:
        self.keys, self.values = keys.mT.contiguous(), values.contiguous()
        self.padding_bias, self.seating = padding_bias, seating

    def scores(self, query: Tensor) -> Tensor:
        return self.seating.by_row((self.seating.by_table(query) @ self.keys).add_(self.padding_bias))

    def mix(self, weights: Tensor) -> Tensor:
        return self.seating.by_row(self.seating.by_table(weights) @ self.values)


class TextCache:
    """Each row's own tokens, in room that is set aside once."""

    def __init__(self, max_length: int) -> None:
        self.max_length, self.length = max_length, 0
        self.store = torch.empty(0)  # (2, R, H, max_length, D)

    def append(self, key: Tensor, value: Tensor) -> None:
        if not self.length:
            self.store = value.new_empty(2, *key.shape[:2], self.max_length, key.shape[2])
        self.store[0, :, :, self.length], self.store[1, :, :, self.length] = key, value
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
        return (weights[:, :, None] @ self.store[1, :, :, : self.length])[:, :, 0]
