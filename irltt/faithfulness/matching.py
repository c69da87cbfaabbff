"""Find a table's values in a text. This one matcher serves the rewards, the metrics and the checks."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from irltt.faithfulness.terms import Term, keys, readings
from irltt.tables.example import Table

Span = tuple[int, int]

# A place inside a word, or inside a number such as 4.5 or 1,500.
_INSIDE_WORD = re.compile(r"(?<=\w)(?=\w)|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)")
# Grade A is not in "A lamp", nor the country US in "for us".
_CODES_THAT_ARE_WORDS = frozenset("A I AM AN AS AT BE BY DO HE IF IN IS IT ME MY OF ON OR SO TO UP US WE".split())


@dataclass
class Mention:
    """A value of the table, whether a text is required to mention it, and where the text does."""

    value: str
    required: bool
    spans: list[Span]  # where the text has it


def mentions(table: Table, text: str) -> list[Mention]:
    """Look for each of the table's distinct values and subjects in `text`.

    Case, accents, punctuation and the format of dates and numbers do not matter.
    """
    found: dict[str, Mention] = {}
    for slot in table:
        for value in filter(None, (slot.get("subject"), slot["value"])):
            # The "yes" of one slot is not that of another.
            has_aliases = value is slot["value"] and "aliases" in slot
            key = f"{slot['slot']}: {value}" if has_aliases else value
            if key not in found:
                spans = find_value(value, text)
                if has_aliases:
                    spans = outside(spans + _find_any(slot["aliases"], text), _find_any(slot.get("contrary", []), text))
                found[key] = Mention(value, False, spans)
            found[key].required |= "role" not in slot
    return list(found.values())


def missing_values(table: Table, text: str) -> list[str]:
    return [mention.value for mention in mentions(table, text) if mention.required and not mention.spans]


def contradictions(table: Table, text: str) -> list[Span]:
    """Find the phrases that give a slot another value than the table does, such as "family friendly" for "no".

    The phrases come from the user's aliases. One that is part of a mention of a true value does not count.
    """
    if not (contrary := [phrase for slot in table for phrase in slot.get("contrary", [])]):
        return []
    own, spans = [span for mention in mentions(table, text) for span in mention.spans], _find_any(contrary, text)
    return sorted(set(outside(spans, own + spans)) - set(own))


def recall(table: Table, text: str) -> float:
    """Return the share of the required values that `text` mentions."""
    required = [bool(mention.spans) for mention in mentions(table, text) if mention.required]
    return sum(required) / len(required) if required else 1.0


def strict_recall(table: Table, text: str) -> float:
    """Return the paper's recall: the share of distinct values that `text` spells exactly, on word boundaries."""
    values, text = {_plain(slot["value"]) for slot in table if "role" not in slot}, _plain(text)
    return sum(any(_verbatim(value, text)) for value in values) / len(values) if values else 1.0


def reference_recall(table: Table, text: str) -> float:
    """Return the higher of the two recalls, for data statistics and the filter.

    The strict one can be higher, since it finds the value "15" even in "15 May".
    """
    return max(recall(table, text), strict_recall(table, text))


def find_value(value: str, text: str) -> list[Span]:
    """Return the places where `text` mentions `value`.

    A note in brackets at the value's end may be left out, and a list may be written item by item in any order.
    """
    if spans := _find(value, text):
        return spans
    bare = re.sub(r"(?<=\S)[\s_]+\([^()]*\)\W*$", "", value)
    if bare != value and (spans := _find(bare, text)):
        return spans
    items = [_find(item, text) for item in re.split(r"[,;][\s_]+(?:and\s|or\s)?", bare) if item.strip()]
    return [span for spans in items for span in spans] if len(items) > 1 and all(items) else []


def _find_any(phrases: list[str], text: str) -> list[Span]:
    return [span for phrase in phrases for span in _find(phrase, text)]


def outside(spans: list[Span], others: list[Span]) -> list[Span]:
    """Return those of `spans` that do not lie inside a longer one of `others`."""
    return [(a, b) for a, b in spans if not any(c <= a and b <= d and (c, d) != (a, b) for c, d in others)]


def _find(phrase: str, text: str) -> list[Span]:
    if phrase in _CODES_THAT_ARE_WORDS:
        written = r"(?<=[^.!?\s]\s)A" if phrase == "A" else r"\.?".join(phrase)
        return [match.span() for match in re.finditer(rf"\b{written}\b", text)]
    (forms, is_number), indexes, spans = _sought(phrase), _indexed(text), []
    for wanted in forms:
        for terms, have, places in indexes:
            for at in places.get(wanted[0], ()):
                if have[at : at + len(wanted)] == wanted:
                    spans.append((terms[at].start, terms[at + len(wanted) - 1].end))
    # A value of symbols has no terms; and one that starts or ends with a number may have run into a date beside it.
    return spans or ([] if is_number or phrase not in text else list(_verbatim(phrase, text)))


@lru_cache(maxsize=4096)
def _sought(phrase: str) -> tuple[list[tuple[str, ...]], bool]:
    """Return the keys of each reading of `phrase`, without a leading "the", and whether it is only a number."""
    distinct = dict.fromkeys(map(keys, readings(phrase)))
    forms = [own[1:] if own[0] == "the" and len(own) > 2 else own for own in distinct if own]
    return forms, [term.kind for term in readings(phrase)[0]] == ["number"]


@lru_cache(maxsize=64)
def _indexed(text: str) -> list[tuple[tuple[Term, ...], tuple[str, ...], dict[str, list[int]]]]:
    """Return, for each reading of `text`, its terms, their keys, and the positions of each key."""
    indexes = []
    for terms in readings(text):
        places: dict[str, list[int]] = {}
        for place, term in enumerate(terms):
            places.setdefault(term.key, []).append(place)
        indexes.append((terms, keys(terms), places))
    return indexes


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _verbatim(value: str, text: str) -> Iterator[Span]:
    start = text.find(value)
    while start >= 0:
        if not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, start + len(value)):
            yield start, start + len(value)
        start = text.find(value, start + 1)
