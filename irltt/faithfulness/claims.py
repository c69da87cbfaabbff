"""Find the numbers, dates and names in a text, and tell which of them the table supports. No model is used.

Names are recognised by their capitals, with English words to tell them from a sentence's first word.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from irltt.faithfulness.matching import contradictions
from irltt.faithfulness.terms import Term, keys, readings
from irltt.tables.example import Table

_COMMON = frozenset(
    """
    a about after all also although an and another any as at because before both but by despite during each either
    every for from he her here him his however i if in inside it its many meanwhile more moreover most much near
    neither no nor not now of on once other our over per prior she since so some such that the their then there
    therefore these they this those though through thus to today under unlike until upon we what when where whereas
    which while whilst who whose with within without yes yet you your born made built known found led part mr mrs ms
    dr st
    """.split()
)
# After a sentence's first word, these show that it is the subject and so probably a name.
_AFTER_A_NAME = re.compile(r"['’]s\b|\s*[,(]|\s+(?:and|are|were|had|can|[a-z]+(?:s|ed))\b")
_PEOPLES = {
    "american": "united states", "british": "united kingdom", "english": "england", "french": "france",
    "dutch": "netherlands", "spanish": "spain", "swiss": "switzerland", "greek": "greece", "german": "germany",
    "irish": "ireland", "scottish": "scotland", "welsh": "wales", "danish": "denmark", "polish": "poland",
    "finnish": "finland", "norwegian": "norway", "swedish": "sweden", "turkish": "turkey", "filipino": "philippines",
    "portuguese": "portugal", "belgian": "belgium", "america": "united states", "usa": "united states",
}  # fmt: skip


class Claim(NamedTuple):
    """A name, number or date that stands at `text[start:end]`, and whether the table supports it."""

    start: int
    end: int
    supported: bool


def claims(table: Table, text: str) -> list[Claim]:
    """Return the text's claims in order. An ambiguous date is read in the way that the table supports best."""
    facts = _Facts(table)
    by_reading = [list(_claims(facts, text, terms)) for terms in readings(text)]
    found = min(by_reading, key=lambda reading: sum(not claim.supported for claim in reading))
    return sorted([*found, *(Claim(*span, supported=False) for span in contradictions(table, text))])


def unsupported_claims(table: Table, text: str) -> list[str]:
    return list(dict.fromkeys(text[claim.start : claim.end] for claim in claims(table, text) if not claim.supported))


def precision(table: Table, text: str) -> float:
    """Return the share of distinct claims that are supported. An empty text gets 0."""
    found = {text[claim.start : claim.end].lower(): claim.supported for claim in claims(table, text)}
    return sum(found.values()) / len(found) if found else float(bool(text.strip()))


class _Facts:
    """Holds the terms of a table's values, subjects, aliases and slot names, in which claims are looked up."""

    def __init__(self, table: Table) -> None:
        texts = [text for slot in table for text in (slot["value"], slot.get("subject", ""), *slot.get("aliases", []))]
        names = [re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", slot["slot"]) for slot in table]
        phrases = [terms for text in texts + names for terms in readings(text)]
        self.lines = [f" {' '.join(keys(terms))} " for terms in phrases]
        self.keys = {term.key for terms in phrases for term in terms}
        self.lone = {term.key for terms in phrases for term in terms if term.kind != "date"}
        self.initials = ["".join(term.key[0] for term in terms if term.key not in _COMMON) for terms in phrases]

    def has_date(self, parts: list[str]) -> bool:
        """Tell whether the table has the date, as one value or spread over columns such as year, month and day."""
        line = f" {' '.join(parts)} "
        return any(line in own for own in self.lines) or all(part.removeprefix("day ") in self.lone for part in parts)

    def has_word(self, key: str, word: str) -> bool:
        country = _PEOPLES.get(key.removesuffix("s"))
        if key in self.keys or key in _COMMON or any(f" {country} " in own for own in self.lines):
            return True
        if word.isupper() and len(key) > 1 and any(key in initials for initials in self.initials):
            return True
        # Plurals, and peoples: "Italians" from "Italy".
        stem = _stem(key)
        return len(stem) > 3 and any(own.startswith(stem) and _stem(own) == stem for own in self.keys)


def _stem(key: str) -> str:
    return re.sub(r"(?:ians?|ans?|ese|ia|es|[aeioys])$", "", key)


def _claims(facts: _Facts, text: str, terms: tuple[Term, ...]) -> Iterator[Claim]:
    name: list[Term] = []
    for _, group in groupby(enumerate(terms), key=lambda pair: pair[1].start):
        (index, term), *rest = group
        is_name = _is_name(text, terms, index)
        if name and not (is_name and re.fullmatch(r"[ _-]", text[name[-1].end : term.start])):
            yield _name_claim(facts, text, name)
            name = []
        if is_name:
            name.append(term)
        elif term.kind == "date":
            yield Claim(term.start, term.end, facts.has_date([term.key, *(part.key for _, part in rest)]))
        elif term.kind == "number" or (term.key.isdigit() and term.key != "1"):  # "one" is mostly a pronoun
            yield Claim(term.start, term.end, term.key in facts.keys)
    if name:
        yield _name_claim(facts, text, name)


def _name_claim(facts: _Facts, text: str, name: list[Term]) -> Claim:
    supported = all(facts.has_word(term.key, text[term.start : term.end]) for term in name)
    return Claim(name[0].start, name[-1].end, supported)


def _is_name(text: str, terms: tuple[Term, ...], index: int) -> bool:
    term = terms[index]
    word = text[term.start : term.end]
    if term.kind != "word" or word == word.lower() or term.key in _COMMON or len(word) == 1:
        return False
    if index and not re.search(r"[.!?:\n]", text[terms[index - 1].end : term.start]):
        return True
    if word[1:] != word[1:].lower():
        return True
    if re.search(r"...(?:ed|ing|ly)$", word) or term.key.isdigit():
        return False
    following = text[term.end : term.end + 40]
    return bool(_AFTER_A_NAME.match(following) or following[1:2].isupper())
