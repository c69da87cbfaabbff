"""Detect a text that is padded with its table's values, because it repeats them or puts them in the wrong place."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from irltt.faithfulness.matching import mentions, outside
from irltt.faithfulness.search import Span
from irltt.faithfulness.terms import keys, value_readings
from irltt.tables.example import Table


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
    usual: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for reference in references:
        for number, (_, spans) in enumerate(_places(table, reference)):
            usual[number].update(_lead_ins(spans, reference))
    shares = []
    for number, (_, spans) in enumerate(_places(table, text)):
        if known := usual[number]:
            words = {word for lead_in in known for word in lead_in}
            shares += [1 if own in known else (not words.isdisjoint(own)) / 2 for own in _lead_ins(spans, text)]
    return fmean(shares) if shares else 0.0


def _places(table: Table, text: str) -> list[tuple[str, set[Span]]]:
    """Return each value with its mentions. One inside a longer one, as "York" is in "New York", does not count."""
    found = mentions(table, text)
    everywhere = [span for mention in found for span in mention.spans]
    outermost = set(outside(everywhere, everywhere))
    return [(mention.value, outermost.intersection(mention.spans)) for mention in found]


def _times(spans: set[Span], text: str) -> int:
    """Count how often a value is said. A list has a span for each item, so its most frequent item is counted."""
    return max(Counter(keys(value_readings(text[start:end])[0]) for start, end in spans).values(), default=0)


def _lead_ins(spans: set[Span], text: str) -> list[tuple[str, ...]]:
    """Return the two words before each span, such as "born in", sorted.

    Punctuation counts as a word, and so does the start of the text.
    """
    before = (["", "", *re.findall(r"\w+|\S", text[max(0, start - 60) : start].lower())] for start, _ in spans)
    return [tuple(sorted(words[-2:])) for words in before]
