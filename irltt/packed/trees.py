"""Causal attention on packed tokens. Sequences that share beginnings form a tree, and a token sees its ancestors."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from irltt.packed.interface import PackedMask
from irltt.packed.layers import attention
from irltt.packed.packing import Packing

# A larger block wastes more work on pairs that are hidden, and a smaller one needs more calls.
_TOKENS_IN_A_BLOCK = {"cpu": 96, "accelerator": 2048}


class _Block(NamedTuple):
    queries: slice  # of the packed tokens
    keys: Tensor  # (K,): the indices of the packed tokens that any of those sees
    is_in_row: Tensor  # (queries, K)


class TreeAttention:
    """An `Attend` that takes the packed tokens a block at a time, so a shared prefix attends to itself only once."""

    def __init__(self, packing: Packing, block_size: int | None = None) -> None:
        size = block_size or _TOKENS_IN_A_BLOCK["cpu" if packing.tokens.is_cpu else "accelerator"]
        self.positions, self.blocks = packing.positions, list(_blocks(packing, size))
        self._biases: dict[Callable[..., Tensor], list[Tensor]] = {}  # by the rule of the mask

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, mask: PackedMask, *settings: Any) -> Tensor:
        if mask.rule not in self._biases:
            self._biases[mask.rule] = [self._bias(block, mask) for block in self.blocks]
        queries = query.split([block.queries.stop - block.queries.start for block in self.blocks])
        mixed = []
        for block, own, bias in zip(self.blocks, queries, self._biases[mask.rule], strict=True):
            seen = (_for_each_head(part.index_select(0, block.keys), own.shape[1]) for part in (key, value))
            own, keys, values = (part.transpose(0, 1)[None] for part in (own, *seen))
            mixed.append(attention(own, keys, values, bias, *settings)[0].transpose(0, 1))
        return torch.cat(mixed).flatten(1)

    def _bias(self, block: _Block, mask: PackedMask) -> Tensor:
        allowed = mask.rule(0, 0, self.positions[block.queries, None], self.positions[block.keys][None])
        return torch.where(allowed & block.is_in_row, 0.0, -torch.inf)


def _for_each_head(states: Tensor, heads: int) -> Tensor:
    return states[:, :, None].expand(-1, -1, heads // states.shape[1], -1).flatten(1, 2)


def _blocks(packing: Packing, size: int) -> Iterator[_Block]:
    """Take sequences until they bring `size` new tokens. A sequence's new tokens are its last, and stand together."""
    start, rows, counts = 0, [], list[int]()
    for row in packing.places:
        if (count := row[-1] + 1 - start - sum(counts)) > 0:
            rows.append(row)
            counts.append(count)
        if (end := start + sum(counts)) >= min(start + size, len(packing.tokens)) and rows:
            yield _block(slice(start, end), rows, counts, packing.tokens.device)
            start, rows, counts = end, [], []


def _block(queries: slice, rows: list[list[int]], counts: list[int], device: torch.device) -> _Block:
    keys, columns = torch.tensor([place for row in rows for place in row]).unique(return_inverse=True)
    is_in_row = torch.zeros(len(rows), len(keys), dtype=torch.bool)
    is_in_row[torch.repeat_interleave(torch.tensor(list(map(len, rows)))), columns] = True
    owners = torch.repeat_interleave(torch.tensor(counts))
    return _Block(queries, keys.to(device), is_in_row.to(device)[owners.to(device)])
