"""Sequences as one list of tokens, in which those that begin alike share their beginning."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor


class Packing:
    """The large products run on the N packed tokens. Only attention sees them spread into (rows, width).

    Sequences share a prefix if they have the same root. Without `roots` none do, as an encoder needs.
    """

    def __init__(
        self, sequences: Sequence[Sequence[int]], device: torch.device, roots: Sequence[Hashable] | None = None
    ) -> None:
        self.width = max(map(len, sequences))
        self.places: list[list[int]] = []  # for each sequence, where its tokens are
        known: dict[tuple[Hashable, int], int] = {}
        tokens: list[int] = []
        homes = []  # where each is first found in (rows, width)
        for row, ids in enumerate(sequences):
            before: Hashable = ("root", row if roots is None else roots[row])
            self.places.append([])
            for position, token in enumerate(ids):
                before = place = known.setdefault((before, token), len(known))
                self.places[-1].append(place)
                if place == len(tokens):
                    tokens.append(token)
                    homes.append(row * self.width + position)
        self.tokens, self._homes = torch.tensor(tokens, device=device), torch.tensor(homes, device=device)
        self.positions = self._homes % self.width
        index = torch.tensor([row + [-1] * (self.width - len(row)) for row in self.places], device=device)
        self.mask, self._index = index >= 0, index.clamp(min=0)

    def spread(self, packed: Tensor, rows: Tensor | None = None) -> Tensor:
        """(N, heads, size) to (rows, heads, width, size). The padding holds some other token's values."""
        index = self._index if rows is None else self._index[rows]
        return packed.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)

    def gather(self, spread: Tensor) -> Tensor:
        """(rows, heads, width, size) to (N, heads * size)."""
        return spread.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self._homes)

    def padding_bias(self) -> Tensor:
        """Added to attention scores, it hides the padding: (rows, 1, 1, width)."""
        return torch.where(self.mask, 0.0, -torch.inf)[:, None, None]
