"""Make damaged copies of a faithful text, on which a judge can be measured."""

import random
from collections.abc import Sequence

from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging.facts import name_slot
from irltt.faithfulness.matching import Mention, mentions
from irltt.faithfulness.typed import answer_of
from irltt.tables.example import Table


def swapped(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Case | None:
    """Exchange the values of two different columns in the text."""
    own = _movable(table, text)
    pairs = [(a, b) for a in own for b in own if a.spans[0][1] < b.spans[0][0] and a.slot["slot"] != b.slot["slot"]]
    if not (pairs := [(a, b) for a, b in pairs if a.value != b.value]):
        return None
    first, second = rng.choice(pairs)
    (a, b), (c, d) = first.spans[0], second.spans[0]
    exchanged = text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]
    return Case(table, exchanged)


def borrowed(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Case | None:
    """Put another row's value of the same column in the place of one of the text's."""
    own, values = _movable(table, text), {slot["value"] for slot in table}
    options = [
        (mention, slot["value"])
        for other in rng.sample(others, min(len(others), 50))
        for slot in other
        for mention in own
        if slot["slot"] == mention.slot["slot"] and slot["value"] and slot["value"] not in values
    ]
    if not options:
        return None
    mention, value = rng.choice(options)
    start, end = mention.spans[0]
    return Case(table, text[:start] + value + text[end:])


def _movable(table: Table, text: str) -> list[Mention]:
    """Return the values that the text has exactly once, apart from the subject and any yes or no."""
    name = name_slot(table)
    once = (each for each in mentions(table, text) if len(each.spans) == 1 and not each.is_subject)
    return [each for each in once if each.slot is not name and answer_of(each.slot) is None]
