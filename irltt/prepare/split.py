"""Split a data set so that no table, no reference and no group is on two sides."""

import random
from collections.abc import Iterator, Mapping, Sequence

from irltt.errors import InputError, unknown
from irltt.tables.example import Example, column_key


def split(
    examples: Sequence[Example], shares: Mapping[str, float], seed: int, group_by: str | None = None
) -> dict[str, list[Example]]:
    """Return `train` and a part for each of `shares`. Tables without references stay in `train`, unless all are so."""
    if group_by and not any(example.column(group_by) for example in examples):
        names = dict.fromkeys(slot["slot"] for example in examples for slot in example.table)
        raise unknown("column to group by", group_by, names)
    groups = _groups(examples, group_by)
    groups = [group for group in groups if any(examples[index].references for index in group)] or groups
    total = sum(map(len, groups))
    random.Random(seed).shuffle(groups)
    sides: dict[int, str] = {}
    for name, share in shares.items():
        wanted = max(1, round(share * total)) if share else 0
        if wanted and len(groups) < 2:
            raise InputError(f"{total} table(s), with copies and groups kept together, are too few for a {name} split")
        sides |= {index: name for group in _take(groups, wanted) for index in group}
        groups = [group for group in groups if group[0] not in sides]
    return {name: [e for i, e in enumerate(examples) if sides.get(i, "train") == name] for name in ("train", *shares)}


def _take(groups: list[list[int]], wanted: int) -> list[list[int]]:
    """Take groups of up to `wanted` tables in all, or the smallest group if none fits. Always leave one behind."""
    taken: list[list[int]] = []
    room = wanted
    for group in groups:
        if len(group) <= room and len(taken) < len(groups) - 1:
            taken.append(group)
            room -= len(group)
    return taken or ([min(groups, key=len)] if wanted else [])


def _groups(examples: Sequence[Example], group_by: str | None) -> list[list[int]]:
    """Group the indices of examples that share a table, a reference or a group, directly or through others."""
    leaders = list(range(len(examples)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first: dict[object, int] = {}
    for index, example in enumerate(examples):
        for key in _identities(example, group_by):
            leaders[leader(index)] = leader(first.setdefault(key, index))
    groups: dict[int, list[int]] = {}
    for index in range(len(examples)):
        groups.setdefault(leader(index), []).append(index)
    return list(groups.values())


def _identities(example: Example, group_by: str | None) -> Iterator[object]:
    yield frozenset((slot.get("subject"), column_key(slot["slot"]), slot["value"].lower()) for slot in example.table)
    yield from (" ".join(text.lower().split()) for text in example.references)
    if group_by and (value := example.column(group_by)):
        yield ("group", value.lower())
