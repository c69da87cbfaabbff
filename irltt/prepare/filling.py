"""Make tables to practise on that are as large as the largest, by filling empty columns with other rows' values."""

import random
from collections.abc import Sequence

from more_itertools import map_reduce

from irltt.errors import InputError
from irltt.tables.example import Example, Slot, Table

_Cell = list[list[Slot]]  # a column's values, each with its qualifiers
_ONE_SHORT = 1 / 3  # the share of tables with one column fewer, so that the model does not count on a fixed number


def filled_tables(examples: Sequence[Example], count: int, seed: int = 0) -> list[Example]:
    """Make `count` tables without a text. Each is one of `examples`, with about as many columns as the widest has.

    A model that has seldom seen a full table stops before its last value, and rewards can mend only what they see.

    Example:
        >>> from irltt.sheets.sheet import read_examples
        >>> rows = [{"name": "Alva", "wood": "oak", "price": "£9"}, {"name": "Brio", "price": "£7"}]
        >>> sorted({tuple(slot["value"] for slot in each.table) for each in filled_tables(read_examples(rows), 30)})
        [('Alva', 'oak', '£9'), ('Brio', 'oak', '£7'), ('Brio', '£7')]
    """
    if not count:
        return []
    if any("subject" in slot for each in examples for slot in each.table):
        raise InputError("filled_tables needs rows with columns; triples from other tables would be about other things")
    rng, rows = random.Random(seed), [_cells(each.table) for each in examples]
    widest_first = sorted(rows, key=len, reverse=True)  # so the columns keep their usual order
    columns = map_reduce((pair for row in widest_first for pair in row.items()), lambda p: p[0], lambda p: p[1])
    filled = []
    for number, at in enumerate(rng.choices(range(len(rows)), k=count)):
        empty = [name for name in columns if name not in rows[at]]
        room = len(widest_first[0]) - (rng.random() < _ONE_SHORT) - len(rows[at])
        cells = rows[at] | {name: rng.choice(columns[name]) for name in rng.sample(empty, max(0, room))}
        values = (value for name in columns for value in cells.get(name, []))
        table = [slot | {"row": row} for row, value in enumerate(values, 1) for slot in value]
        filled.append(Example(f"{examples[at].id} (filled {number})", table, extra=examples[at].extra, is_derived=True))
    return filled


def _cells(table: Table) -> dict[str, _Cell]:
    return map_reduce(map_reduce(table, lambda slot: slot["row"]).values(), lambda value: value[0]["slot"])
