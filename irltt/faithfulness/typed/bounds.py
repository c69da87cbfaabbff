"""Find the bounds in a text, such as "under £50", and tell whether they hold of the table's numbers."""

import re
from collections.abc import Iterator
from math import isclose
from typing import NamedTuple

from irltt.faithfulness.headers import implied_key
from irltt.faithfulness.search import Search
from irltt.faithfulness.terms import readings, value_readings
from irltt.faithfulness.typed.cells import cell_of, read_header, suggested_units
from irltt.faithfulness.typed.comparison import bare_numbers, numbers_among
from irltt.faithfulness.typed.measures import Measure, measures_in
from irltt.faithfulness.typed.phrases import word_families
from irltt.faithfulness.typed.units import convert, is_money
from irltt.tables.example import Slot, Table

_HINTS = frozenset("under over below above than least most up less more fewer maximum minimum exceeds within".split())
_BEFORE = re.compile(
    r"""(?ix) \b (?P<just>(?:just|slightly|a\s(?:little|bit|shade|touch))\s)?
    (?: (?P<under> under | below | (?:less|fewer|lower|cheaper|lighter|shorter|smaller)\sthan )
      | (?P<over> over | above | exceeds | (?:more|greater|higher|heavier|longer|taller|larger|bigger)\sthan )
      | (?P<at_most> up\sto | at\smost | within | maximum\sof )
      | (?P<at_least> at\sleast | minimum\sof ) ) \s $"""
)
_AFTER = re.compile(
    r"(?i)(?:\s[a-z]+)?\s(?:or\s(?:(?P<at_most>less|fewer|under|below)|(?P<at_least>more|over|above)))\b(?!\s(?:than|\d))"
)
_NEGATED = re.compile(r"(?i)(?:\bno|(?:\bnot|n['’]t|\bnever)(?:\s(?!only|just|and|but)\w+){0,2})\s$")
# After other words, "over" may mean "across", as in "arranged over 3 floors".
_BEFORE_AN_AMOUNT = re.compile(r"(?i)\b(?:has|have|with|is|are|of|at|to|well|weigh\w+|holds|boasts|measures|rated)\s$")
_NAMES_A_LIMIT = re.compile(r"\b(?:max|min|limit|threshold|cap\b|over\b|under\b|above|below|from|up to|ages?\b|free)")
_NAMES_NO_AMOUNT = re.compile(r"\b(?:year|date|id|code|zip|phone)$")
_WORDS_BEFORE = re.compile(r"(?:(?!\band\b)[^\d.!?;,\n]){0,40}$")
_WORDS_AFTER = re.compile(r"(?:[ -](?!and\b)[^\W\d]+){0,3}")


class Bound(NamedTuple):
    """The number and unit of a bound. Only a few bounds also state the value, as "up to 10 hours" does for 10."""

    start: int
    end: int
    place: int  # where the number itself starts
    holds: bool
    states: bool


class _Limit(NamedTuple):
    measure: Measure
    is_upper: bool
    is_strict: bool
    is_close: bool  # "just over 1 kg"
    may_be_a_span: bool  # "over 3 days"


def bounds_in(table: Table, search: Search) -> list[Bound]:
    """Return the bounds that speak of a number in the table. Any other is left to be looked up like any number."""
    if not search.find_any(_HINTS):
        return []
    limits = filter(None, (_limit(search.text, number) for number in _numbers(search.text)))
    return [bound for limit in limits if (bound := _judged(limit, table, search))]


def _numbers(text: str) -> Iterator[Measure]:
    """Yield the text's numbers, with or without a unit, except for those of a range or a size."""
    measures = measures_in(text)
    spans = [(each.start, each.end) for each in measures]
    yield from (each for each in measures if spans.count((each.start, each.end)) == 1)
    taken = {place for span in spans for place in range(*span)}
    for term in readings(text)[0]:
        if term.key[-1].isdigit() and term.kind != "date" and term.start not in taken:
            yield from (Measure(each, frozenset(), *term[2:], term.start) for each in numbers_among([term]))


def _limit(text: str, measure: Measure) -> _Limit | None:
    if before := _BEFORE.search(text, max(0, measure.start - 30), measure.start):
        is_upper, is_strict = bool(before["under"] or before["at_most"]), bool(before["under"] or before["over"])
        if _NEGATED.search(text, max(0, (start := before.start()) - 30), start):
            is_upper, is_strict = not is_upper, not is_strict
        is_amount = is_money(measure.units) or _BEFORE_AN_AMOUNT.search(text, max(0, start - 12), start)
        may_be_a_span = before[0].lower() == "over " and not is_amount
        return _Limit(measure, is_upper, is_strict, bool(before["just"]), may_be_a_span)
    after = _AFTER.match(text, measure.end)
    return _Limit(measure, bool(after["at_most"]), False, False, False) if after else None


def _judged(limit: _Limit, table: Table, search: Search) -> Bound | None:
    """Where several columns may be meant, the bound must hold of them all."""
    measure = limit.measure
    in_words = (slot for slot in table if not _is_amount(slot))  # such as "less than £20"
    if any(measure.number in bare_numbers(slot) or _has_the_number(slot, measure) for slot in in_words):
        return None
    meant = _meant(measure, table, search)
    equal = [slot for slot, amounts in meant if any(isclose(each, measure.number) for each in amounts)]
    others = [each for _, amounts in meant for each in amounts if not isclose(each, measure.number)]
    if not meant or any(_may_state(limit, slot) for slot in equal):
        return None
    if not equal and any(_has_the_number(slot, measure) for slot, _ in meant):  # "under 27 inches" for 27 cm is a slip
        return None
    holds = bool(others) and all((each < measure.number) == limit.is_upper for each in others)
    holds |= bool(equal) and not limit.is_strict
    states = holds and not equal and (limit.is_close or not (limit.is_strict or is_money(measure.units)))
    return Bound(measure.start, measure.end, measure.place, holds, states)


def _has_the_number(slot: Slot, measure: Measure) -> bool:
    return any(each.number == measure.number for each in cell_of(slot).measures)


def _may_state(limit: _Limit, slot: Slot) -> bool:
    """Tell whether a bound on the value itself is a way to give it, as "seats up to 6" is."""
    is_a_limit = _NAMES_A_LIMIT.search(read_header(slot["slot"]).words)
    return bool(is_a_limit) or limit.may_be_a_span or not (limit.is_strict or is_money(limit.measure.units))


def _is_amount(slot: Slot) -> bool:
    terms = value_readings(slot["value"])[0]
    return cell_of(slot).is_whole or (len(terms) == 1 and terms[0].kind == "number")


def _meant(measure: Measure, table: Table, search: Search) -> list[tuple[Slot, list[float]]]:
    """Return the slots that a bound may speak of, each with its amounts in the bound's unit."""
    found = [(slot, amounts) for slot in table if _is_amount(slot) and (amounts := _amounts(slot, measure))]
    if named := [each for each in found if _is_named(each[0], measure, search)]:
        return named
    if not measure.units:
        return [each for each in found if measure.number in each[1]]
    fitting = [each for each in found if cell_of(each[0]).measures or suggested_units(each[0], measure.units)]
    return [each for each in fitting if read_header(each[0]["slot"]).words == "price"] or fitting


def _amounts(slot: Slot, measure: Measure) -> list[float]:
    if not (own := cell_of(slot).measures):
        if _NAMES_NO_AMOUNT.search(read_header(slot["slot"]).words):
            return []
        return list(numbers_among(value_readings(implied_key(slot["slot"], slot["value"]) or slot["value"])[0]))
    if not measure.units or all(each.units & measure.units for each in own):
        return [each.number for each in own]
    converted = (convert(each.number, unit, other) for each in own for unit in each.units for other in measure.units)
    return [number for number in converted if number is not None]


def _is_named(slot: Slot, measure: Measure, search: Search) -> bool:
    """Tell whether a word of the column's name stands beside the bound."""
    before = _WORDS_BEFORE.search(search.text, max(0, measure.start - 40), measure.start)
    after = _WORDS_AFTER.match(search.text, measure.end)
    start, end = before.start() if before else measure.start, after.end() if after else measure.end
    families = word_families(" ".join(re.findall(r"[^\W\d_]{3,}", read_header(slot["slot"]).words)))
    return any(start <= place < end for family in families for place, _ in search.find_any(family))
