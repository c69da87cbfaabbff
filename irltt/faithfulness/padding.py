"""Detect a text that is padded with its table's values, because it repeats them or puts them in the wrong place."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from irltt.faithfulness.matching import Span, mentions, outside
from irltt.faithfulness.terms import keys, readings
from irltt.tables.example import Table

_LEAD_IN = 2  # words before a value that show its role, such as "born in"


def concision(table: Table, text: str) -> float:
    """Return the share of mentions that are not repeats. A value may come once for each slot that holds it."""
    slots = Counter(value for slot in table for value in (slot.get("subject"), slot["value"]))
    counts = [(_times(spans, text), slots[value]) for value, spans in _places(table, text)]
    total = sum(count for count, _ in counts)
    return sum(map(min, counts)) / total if total else float(bool(text.strip()))


def placement(table: Table, text: str, references: Sequence[str]) -> float:
    """Return the share of the two words before each mention that a reference also has before that value, on average.

    A value that no reference mentions is left out. A text without mentions gets 0.
    """
    known = [[_lead_ins(spans, reference) for _, spans in _places(table, reference)] for reference in references]
    shares = []
    for number, (_, spans) in enumerate(_places(table, text)):
        if usual := [words for reference in known for words in reference[number]]:
            shares += [max((own & words).total() for words in usual) / _LEAD_IN for own in _lead_ins(spans, text)]
    return fmean(shares) if shares else 0.0


def _places(table: Table, text: str) -> list[tuple[str, set[Span]]]:
    """Return each value with its mentions. One inside a longer one, as "York" is in "New York", does not count."""
    found = mentions(table, text)
    everywhere = [span for mention in found for span in mention.spans]
    return [(mention.value, set(outside(mention.spans, everywhere))) for mention in found]


def _times(spans: set[Span], text: str) -> int:
    """Count how often a value is said. A list has a span for each item, so its most frequent item is counted."""
    return max(Counter(keys(readings(text[start:end])[0]) for start, end in spans).values(), default=0)


def _lead_ins(spans: set[Span], text: str) -> list[Counter[str]]:
    """Return the words before each span. Punctuation counts as a word, and so does the start of the text."""
    before = ([""] * _LEAD_IN + re.findall(r"\w+|\S", text[max(0, start - 60) : start].lower()) for start, _ in spans)
    return [Counter(words[-_LEAD_IN:]) for words in before]
