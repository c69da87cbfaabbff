"""Find the numbers, dates and names in a text, and tell which of them the table supports. No model is used.

Names are recognised by their capitals. `openers.py` judges a sentence's first word, which always has one.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, starmap
from operator import itemgetter
from typing import NamedTuple

from irltt.faithfulness.headers import implied_key
from irltt.faithfulness.matching import Pair
from irltt.faithfulness.openers import is_ordinary, may_open_a_name
from irltt.faithfulness.scripts import beyond_alphabets
from irltt.faithfulness.search import Span
from irltt.faithfulness.terms import Term, keys, readings, value_readings
from irltt.faithfulness.typed.bounds import Bound
from irltt.faithfulness.typed.comparison import contradicted_slots, in_wrong_units, with_likely_units
from irltt.faithfulness.typed.countries import country_names
from irltt.faithfulness.typed.hours import hours_of, vouched_by
from irltt.faithfulness.typed.measures import Measure
from irltt.tables.example import Slot, Table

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
_PEOPLES = {
    "american": "united states", "british": "united kingdom", "english": "england", "french": "france",
    "dutch": "netherlands", "spanish": "spain", "swiss": "switzerland", "greek": "greece", "german": "germany",
    "irish": "ireland", "scottish": "scotland", "welsh": "wales", "danish": "denmark", "polish": "poland",
    "finnish": "finland", "norwegian": "norway", "swedish": "sweden", "turkish": "turkey", "filipino": "philippines",
    "portuguese": "portugal", "belgian": "belgium", "america": "united states", "usa": "united states",
}  # fmt: skip
_LONGEST_INITIALS = 12
_BEFORE_A_SENTENCE = re.compile(r"[.!?:\n•|]")
_DEGREE = re.compile(r"(?i)\b(?:zero|100\s?%)\s$")


class Claim(NamedTuple):
    """A name, number, date or contradiction that stands at `text[start:end]`, and whether the table supports it."""

    start: int
    end: int
    supported: bool
    against: Slot | None = None  # the slot that it contradicts, if that is known


def claims(table: Table, text: str) -> list[Claim]:
    """Return the text's claims in order. What is ambiguous is read in the way that the table supports best."""
    return claims_in(Pair(table, text))


def claims_in(pair: Pair) -> list[Claim]:
    text, comparison, said = pair.text, pair.comparison, pair.statements()
    # The table vouches for the "1.07" and the "GB" of a measure that agrees with it, and for the "Wi-Fi" of `wifi`.
    typed = [_with_degree(text, each.words) for _, each in said]
    typed += [(each.start, each.end) for each in comparison.supported] if comparison else []
    found = _best_reading(pair, typed)
    if not all(claim.supported for claim in found) and (rarer := _hours_and_units(pair)):
        found = _best_reading(pair, typed + rarer)
    if comparison and (doubted := [each for each in comparison.measures if each not in comparison.supported]):
        found = _with_wrong_measures(pair, found, doubted)
    for bound in pair.bounds:
        found = [_under_a_bound(claim, bound) for claim in found]
    found += [Claim(*span, False, slot) for span, slot in pair.contradictions(said).items()]
    return sorted(found, key=itemgetter(0, 1, 2))


def _best_reading(pair: Pair, typed: list[Span]) -> list[Claim]:
    facts, vouched = _facts_of(pair.table), set(chain.from_iterable(starmap(range, typed)))
    found, *others = [
        list(_claims(facts, pair.text, _without_false_numerals(pair, terms), vouched)) for terms in readings(pair.text)
    ]
    return min(found, *others, key=lambda reading: sum(not claim.supported for claim in reading)) if others else found


def _hours_and_units(pair: Pair) -> list[Span]:
    times = [span for hours in filter(None, map(hours_of, pair.table)) for span in vouched_by(hours, pair.text)]
    return times + with_likely_units(pair.table, pair.text)


def _under_a_bound(claim: Claim, bound: Bound) -> Claim:
    if bound.holds and bound.start <= claim.start < bound.end:
        return Claim(claim.start, claim.end, True)
    return claim._replace(supported=False) if claim.start <= bound.place < claim.end else claim


def _with_degree(text: str, span: Span) -> Span:
    """Take in the number of "100% vegan" or "zero sugar", which counts nothing."""
    degree = _DEGREE.search(text, max(0, span[0] - 6), span[0])
    return (degree.start(), span[1]) if degree else span


def _with_wrong_measures(pair: Pair, found: list[Claim], doubted: list[Measure]) -> list[Claim]:
    """Refuse a number of the table's that has the wrong unit, and name the slot that each wrong measure is about."""
    wrong = in_wrong_units(pair.table, doubted)
    if not wrong and all(claim.supported for claim in found):
        return found
    unmentioned = [each.slot for each in pair.mentions() if not (each.spans or each.is_subject)]
    slots = {measure.place: slot for measure, slot in contradicted_slots(pair.table, unmentioned, doubted).items()}
    whole = {(each.start, each.end): Claim(each.start, each.end, False, slots.get(each.place)) for each in wrong[::-1]}
    replaced = {place for span in whole for place in range(*span)}
    kept = (claim for claim in found if claim.start not in replaced)
    return [
        *whole.values(),
        *(each if each.supported else each._replace(against=slots.get(each.start)) for each in kept),
    ]


def unsupported_claims(table: Table, text: str) -> list[str]:
    return list(dict.fromkeys(text[claim.start : claim.end] for claim in claims(table, text) if not claim.supported))


def precision(table: Table, text: str) -> float:
    """Return the share of distinct claims that are supported. An empty text gets 0."""
    found = {text[claim.start : claim.end].lower(): claim.supported for claim in claims(table, text)}
    return sum(found.values()) / len(found) if found else float(bool(text.strip()))


class _Facts:
    """Holds the terms of a table's values, subjects, aliases and slot names, in which claims are looked up.

    Each kind of look-up has a set of its own, which is built when it is first needed.
    """

    def __init__(self, cells: tuple[tuple[str, str], ...], others: tuple[str, ...]) -> None:
        self._cells, self._others = cells, others
        values = {*others, *[value for _, value in cells]}
        self._value_keys = {term.key for value in values for terms in value_readings(value) for term in terms}
        self._runs: dict[int, set[tuple[str, ...]]] = {}
        self._initials: dict[int, set[str]] = {}

    def has_key(self, key: str) -> bool:
        return key in self._value_keys or key in self.keys

    def has_date(self, parts: list[str]) -> bool:
        """Tell whether the table has the date, as one value or spread over columns such as year, month and day."""
        return self._has_run(parts) or all({part, part.removeprefix("day ")} & self._lone for part in parts)

    def has_word(self, key: str, word: str) -> bool:
        if key in self._value_keys or key in _COMMON or key in self.keys:
            return True
        if (country := _PEOPLES.get(key.removesuffix("s"))) and self._has_run(country.split()):
            return True
        if word.isupper() and len(key) > 1 and self._has_initials(key):
            return True
        # Plurals, and peoples: "Italians" from "Italy".
        stem = _stem(key)
        return len(stem) > 3 and stem in self._stems

    def _has_run(self, wanted: list[str]) -> bool:
        if (length := len(wanted)) not in self._runs:
            lines = [keys(terms) for terms in self._phrases if len(terms) >= length]
            self._runs[length] = {line[at : at + length] for line in lines for at in range(len(line))}
        return tuple(wanted) in self._runs[length]

    def _has_initials(self, key: str) -> bool:
        if (length := len(key)) not in self._initials and length <= _LONGEST_INITIALS:
            lines = ("".join(term.key[0] for term in terms if term.key not in _COMMON) for terms in self._phrases)
            self._initials[length] = {line[at : at + length] for line in lines for at in range(len(line))}
        return key in self._initials.get(length, ())

    @cached_property
    def keys(self) -> set[str]:
        return {term.key for terms in self._phrases for term in terms} | self._implied

    @cached_property
    def _phrases(self) -> list[tuple[Term, ...]]:
        texts = {*self._others, *[text for name, value in self._cells for text in (_in_words(name), value)]}
        return [terms for text in texts for terms in value_readings(text)]

    @cached_property
    def _implied(self) -> set[str]:
        return {key for name, value in self._cells if (key := implied_key(name, value))}

    @cached_property
    def _lone(self) -> set[str]:
        return {term.key for terms in self._phrases for term in terms if term.kind != "date"} | self._implied

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(_stem, self.keys))


_facts = lru_cache(maxsize=64)(_Facts)  # a table's references and samples are checked one after another


def _facts_of(table: Table) -> _Facts:
    others = [slot["subject"] for slot in table if "subject" in slot]
    others += [alias for slot in table if "aliases" in slot for alias in slot["aliases"]]
    others += [name for slot in table if len(slot["value"]) < 4 for name in country_names(slot)]
    return _facts(tuple([(slot["slot"], slot["value"]) for slot in table]), tuple(others))


@lru_cache(maxsize=4096)
def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", name)


@lru_cache(maxsize=4096)
def _stem(key: str) -> str:
    return re.sub(r"(?:ians?|ans?|ese|ia|es|[aeioys])$", "", key)


def _without_false_numerals(pair: Pair, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """Drop each numeral that a value shares with the next word: 王五年轻 ("Wang Wu is young") has no "five years"."""
    if not beyond_alphabets(pair.text) or not any(term.kind == "numeral" for term in terms):
        return terms
    own = _facts_of(pair.table).keys
    taken = {place for mention in pair.mentions() for span in mention.spans for place in range(*span)}
    false = (term for term in terms if term.kind == "numeral" and term.key not in own)
    dropped = {term for term in false if not taken.isdisjoint(range(term.start, term.end))}
    return tuple(term for term in terms if term not in dropped)


def _claims(facts: _Facts, text: str, terms: tuple[Term, ...], vouched: set[int]) -> Iterator[Claim]:
    name: list[Term] = []
    date: list[str] = []
    for index, (key, kind, start, end) in enumerate(terms):
        if kind == "word":
            if key in _COMMON:
                continue
            if not text[start:end].islower() and _is_name(facts, text, terms, index):
                if name and text[name[-1].end : start] not in (" ", "_", "-"):
                    yield _name_claim(facts, text, name, vouched)
                    name = []
                name.append(terms[index])
                continue
            if not key.isdigit():
                continue
        if kind == "date":  # its parts are terms with one place
            date.append(key)
            if index + 1 == len(terms) or terms[index + 1].start != start:
                yield Claim(start, end, facts.has_date(date))
                date = []
        elif kind == "number" or key != "1":
            # The word "one" is mostly a pronoun, and "no two are alike" counts nothing.
            is_idiom = key == "2" and text[max(0, start - 3) : end].lower() == "no two"
            yield Claim(start, end, start in vouched or facts.has_key(key) or is_idiom)
    if name:
        yield _name_claim(facts, text, name, vouched)


def _name_claim(facts: _Facts, text: str, name: list[Term], vouched: set[int]) -> Claim:
    for key, _, start, end in name:
        if not (start in vouched or facts.has_word(key, text[start:end])):
            return Claim(name[0].start, name[-1].end, False)
    return Claim(name[0].start, name[-1].end, True)


def _is_name(facts: _Facts, text: str, terms: tuple[Term, ...], index: int) -> bool:
    key, _, start, end = terms[index]
    word = text[start:end]
    if word == word.lower() or len(word) == 1:
        return False
    if index and not _BEFORE_A_SENTENCE.search(text, terms[index - 1].end, start):
        return True
    if word[1:] != word[1:].lower():
        return True
    following = text[end : end + 120]
    if key.isdigit() or not may_open_a_name(word, following):
        return False
    return facts.has_word(key, word) or not is_ordinary(word, following)
