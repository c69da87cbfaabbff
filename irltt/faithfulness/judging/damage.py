"""Make damaged copies of a faithful text, on which a judge can be tuned and measured."""

import random
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from irltt.faithfulness.judging.facts import name_slot
from irltt.faithfulness.matching import Mention, mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.sentences import sentence_spans
from irltt.faithfulness.typed import answer_of
from irltt.tables.example import Slot, Table

_VERB_BEFORE = re.compile(r"\b((?:is|are|was|were) )(?!not\b)(?:\w+ ){0,2}$")


class Damaged(NamedTuple):
    """A text that no longer fits its table."""

    table: Table
    text: str
    wrong: list[int]  # places in the text whose sentences the table does not bear out
    unstated: list[Slot]  # which the text does not state
    contradicts: bool = True  # as opposed to only adding or lacking something


def swapped(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Damaged | None:
    """Exchange the values of two different columns in the text."""
    own = _movable(table, text)
    pairs = [(a, b) for a in own for b in own if a.spans[0][1] < b.spans[0][0] and a.slot["slot"] != b.slot["slot"]]
    if not (pairs := [(a, b) for a, b in pairs if a.value != b.value]):
        return None
    first, second = rng.choice(pairs)
    (a, b), (c, d) = first.spans[0], second.spans[0]
    exchanged = text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]
    return Damaged(table, exchanged, [a, d - 1], [first.slot, second.slot])


def borrowed(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Damaged | None:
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
    return Damaged(table, text[:start] + value + text[end:], [start], [mention.slot])


def negated(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Damaged | None:
    """Turn round a yes or a no that the text states or, if there is none, put "not" just before a value."""
    stated = [each for each in mentions(table, text) if each.spans and answer_of(each.slot) is not None]
    if stated := [each for each in stated if "aliases" not in each.slot]:
        mention = rng.choice(stated)
        opposite = mention.slot | {"value": "no" if answer_of(mention.slot) else "yes"}
        changed = [opposite if slot is mention.slot else slot for slot in table]
        return Damaged(changed, text, [start for start, _ in mention.spans], [opposite])
    verbs = ((_VERB_BEFORE.search(text, 0, each.spans[0][0]), each) for each in _movable(table, text))
    if not (options := [(verb.end(1), each) for verb, each in verbs if verb]):
        return None
    at, mention = rng.choice(options)
    return Damaged(table, f"{text[:at]}not {text[at:]}", [at], [mention.slot])


def dropped_from_the_table(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Damaged | None:
    """Take a value out of the table, which makes an invention of the words that state it."""
    own = [each for each in _movable(table, text) if sum(each.value in repr(slot) for slot in table) == 1]
    if not own or len(table) < 2:
        return None
    mention = rng.choice(own)
    return Damaged([slot for slot in table if slot is not mention.slot], text, [mention.spans[0][0]], [], False)


def dropped_from_the_text(table: Table, text: str, others: Sequence[Table], rng: random.Random) -> Damaged | None:
    """Take out a sentence, though not the first, that alone states some value."""
    own = [each for each in _movable(table, text) if each.required]

    def stated_in(span: Span) -> list[Slot]:
        return [each.slot for each in own if span[0] <= each.spans[0][0] < span[1]]

    if not (options := list(filter(stated_in, sentence_spans(text, [each.spans[0] for each in own])[1:]))):
        return None
    start, end = span = rng.choice(options)
    return Damaged(table, text[:start].rstrip() + text[end:], [], stated_in(span), False)


DAMAGES: tuple[Callable[[Table, str, Sequence[Table], random.Random], Damaged | None], ...] = (
    swapped,
    borrowed,
    negated,
    dropped_from_the_table,
    dropped_from_the_text,
)


def _movable(table: Table, text: str) -> list[Mention]:
    """Return the values that the text has exactly once, apart from the subject and any yes or no."""
    name = name_slot(table)
    once = (each for each in mentions(table, text) if len(each.spans) == 1 and not each.is_subject)
    return [each for each in once if each.slot is not name and answer_of(each.slot) is None]
