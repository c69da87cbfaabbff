"""Packs sequences into one list of tokens, without padding, in which a shared prefix stands once."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor


class Packing:
    """Maps between N packed tokens, on which the large products run, and the padded rows that attention needs.

    Two sequences share their common prefix if they have the same entry in `roots`. Without `roots` nothing is shared,
    as an encoder needs. `tokens` and `positions` are (N,), and `mask` (rows, width) is false at padding.

    >>> packing = Packing([[7, 8, 9], [7, 8, 5]], torch.device("cpu"), roots=[0, 0])
    >>> packing.tokens.tolist(), packing.positions.tolist(), packing.places
    ([7, 8, 9, 5], [0, 1, 2, 2], [[0, 1, 2], [0, 1, 3]])
    """

    def __init__(
        self, sequences: Sequence[Sequence[int]], device: torch.device, roots: Sequence[Hashable] | None = None
    ) -> None:
        self.width = max(map(len, sequences))
        self.places: list[list[int]] = []  # for each sequence, the indices of its tokens among the N
        known: dict[tuple[Hashable, int], int] = {}
        tokens: list[int] = []
        first_places = []  # where each token first stands in the flattened (rows, width)
        for row, ids in enumerate(sequences):
            before: Hashable = ("root", row if roots is None else roots[row])
            self.places.append([])
            for position, token in enumerate(ids):
                before = place = known.setdefault((before, token), len(known))
                self.places[-1].append(place)
                if place == len(tokens):
                    tokens.append(token)
                    first_places.append(row * self.width + position)
        self.tokens, self._first_places = torch.tensor(tokens, device=device), torch.tensor(first_places, device=device)
        self.positions = self._first_places % self.width
        index = torch.tensor([row + [-1] * (self.width - len(row)) for row in self.places], device=device)
        self.mask, self._index = index >= 0, index.clamp(min=0)

    def spread(self, packed: Tensor, rows: Tensor | None = None, start: int = 0) -> Tensor:
        """(N, heads, size) to (rows, heads, width - start, size). The padding holds some other token's values."""
        index = (self._index if rows is None else self._index[rows])[:, start:]
        return packed.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)

    def gather(self, spread: Tensor) -> Tensor:
        """(rows, heads, width, size) to (N, heads * size)."""
        return spread.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self._first_places)

    def padding_bias(self) -> Tensor:
        """Added to attention scores, it hides the padding: (rows, 1, 1, width)."""
        return torch.where(self.mask, 0.0, -torch.inf)[:, None, None]
