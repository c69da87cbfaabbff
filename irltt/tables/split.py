"""Hold out part of a data set."""

import random
from collections.abc import Sequence

from irltt.errors import InputError
from irltt.tables.example import Example


def hold_out(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """The rest, and `share` of the tables that have references. Copies of one table stay on one side."""
    tables = list(dict.fromkeys(repr(example.table) for example in examples if example.references))
    if not tables:  # reference-free training is still validated, on its reference-free scores
        tables = list(dict.fromkeys(repr(example.table) for example in examples))
    size = max(1, round(share * len(tables)))
    if size >= len(tables):
        raise InputError(f"{len(tables)} table(s) are too few to hold out {share:.0%} and train on the rest")
    held = set(random.Random(seed).sample(tables, size))
    rest = [example for example in examples if repr(example.table) not in held]
    return rest, [example for example in examples if repr(example.table) in held]
