"""Find the numbers in a text that have a unit or a currency."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from irltt.faithfulness.numerals import NUMBER_WORDS, read_words
from irltt.faithfulness.terms import Term, readings
from irltt.faithfulness.typed.units import MONEY, Unit, Units, convert, is_money, units_of

_WORD = "|".join(NUMBER_WORDS)
_SPELT = re.compile(
    rf"""(?ix) (?<![\w./-]) (?:
          (?: (?P<whole>\d{{1,3}}) (?:[\s-]|(?=\D)) )?
          (?: (?P<sign>[¼-¾⅛-⅞]) | (?P<above>\d\d?)/(?P<below>[2-8]|16|32) ) (?![\d/])
        | (?: (?: (?P<figure>\d{{1,3}}) | (?P<words>(?:\w{{3,5}}ty[\s-])?(?:{_WORD})) ) [\s-]and[\s-]a[\s-] | a\s )?
          (?P<half>half) (?:\san?)? \b
        | (?: a | (?P<three>three) ) [\s-] (?P<quarter>quarters?) \sof\san? \b
        # Not "a second" or "a bar", nor the "a day" of "twice a day".
        | an? (?=\s(?:year|month|week|hour|kilo|lit[er]|met[er]|pound|foot|inch|mile|pint)) (?<!ce\sa) (?<!ce\san)
    )"""
)

# Only a text that has one of these, in lower case, is worth the slow search. `re` takes a dotless ı for an i.
_HINT = re.compile(r"half|quarter|/\d|[¼-¾⅛-⅞]|an?\s(?:yea|mon|wee|hou|met|pou|foo|[klmp]?[iı])")


def spelt_numbers(text: str) -> Iterator[tuple[float, int, int]]:
    """Yield each number with its start and its end.

    Example:
        >>> [number for number, _, _ in spelt_numbers("1 1/2 in, a quarter of a mile, two and a half kilos, a year")]
        [1.5, 0.25, 2.5, 1]
    """
    for match in _SPELT.finditer(text) if _HINT.search(text.lower()) else ():
        yield _value(match), *match.span()


def _value(match: re.Match[str]) -> float:
    whole = int(match["whole"] or match["figure"] or 0) + read_words(match["words"] or "")
    if match["sign"]:
        return whole + unicodedata.numeric(match["sign"])
    if match["above"]:
        return whole + int(match["above"]) / int(match["below"])
    if match["quarter"]:
        return 0.75 if match["three"] else 0.25
    return whole + 0.5 if match["half"] else 1


_SIGN = "[$£€¥₹₩₽₺₪฿]"
_PREFIX = re.compile(rf"(?:(?:\b[A-Z]{{1,2}})?{_SIGN}|\b(?:[A-Za-z]{{3}}|Rs\.?|kr\.?))\s?$")
_WORD = r"(?:[cm]?m|in)(?=x\d)|[^\W\d_]++[23]?(?:/[a-z]++)?+(?!\w)"
_SUFFIX = re.compile(
    rf"(?:[\s-]|(\s\())?({_WORD}|{_SIGN}(?!\d)|[%¢°℃℉\"″”′]|'(?![a-z]))(?:[\s.-]{{0,2}}({_WORD}))?(?:[\s.-]{{1,2}}({_WORD}))?"
)
# These may be something else, as in "5 m people" and "17 in stock", unless what follows them shows a unit.
AMBIGUOUS = frozenset([*"mlhtspwvACF\"”′'", "in", "second", "bar"])
_AFTER_A_UNIT = re.compile(
    r"\s*(?:$|[^\w\s-])|\s?x\s?\d|[\s-](?:and|or|by|in|of|at|long|wide|tall|high|deep|thick|across|above|away|each)\b"
)
_BEFORE_A_SIZE = re.compile(r"(?i)\b(?:an?|the|this|its)\s$")  # "a 2m cable"
_HEDGE = re.compile(r"(?i)(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|[~≈])\s?$")
_TIMES, _RANGE = re.compile(r"\s?[x×]\s?|\sby\s"), re.compile(r"\s?[-–]\s?|\sto\s")
_BETWEEN = re.compile(r"(?i)between\s$")
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?")
_FIGURE_START = re.compile(r"[\d.]")
_ORDINAL = re.compile(r"\d(?:st|nd|rd|th)$")
_AND_A_HALF = re.compile(r" and a half\b(?![\s-]+(?:an?|\w+ed)\b|-)")
_ENDS_A_PRICE = re.compile(r"\s*(?:$|[.,;:!?)—–])|\s(?:and|each|for|with|is|buys|gets)\b")
_SMALLER = {"foot": "inch", "pound": "ounce", "hour": "minute", "minute": "second", "kilogram": "gram"}
_SMALLER |= {"meter": "centimeter", "GBP": "GBP/100", "USD": "USD/100", "EUR": "EUR/100"}

_NO_UNITS: Units = frozenset()


class Measure(NamedTuple):
    """A number with the units that it may have. Each number of "40 x 60 cm" is one, and spans the whole phrase."""

    number: float
    units: Units
    start: int
    end: int
    place: int  # where the number itself starts
    spelling: str = ""
    sure: bool = True  # that it is a measure at all


@lru_cache(maxsize=256)
def measures_in(text: str) -> tuple[Measure, ...]:
    """Return the text's quantities and amounts of money, in order.

    Example:
        >>> text = "It is 40 x 60 cm and costs GBP 56, with 17 in stock."
        >>> [(each.number, text[each.start : each.end]) for each in measures_in(text)]
        [(40.0, '40 x 60 cm'), (60.0, '40 x 60 cm'), (56.0, 'GBP 56')]
    """
    return read_measures(text, readings(text)[0])


def read_measures(text: str, terms: tuple[Term, ...]) -> tuple[Measure, ...]:
    """Do the work of `measures_in`, given the text's first reading."""
    numbers = [_read(text, term) for term in terms if term.key[-1].isdigit() and _is_number(text, term)]
    if spelt := [each for number in spelt_numbers(text) if (each := _read_spelt(text, *number)).units]:
        taken = {place for each in spelt for place in range(each.start, each.end)}
        numbers = sorted([*spelt, *(each for each in numbers if each.place not in taken)], key=attrgetter("place"))
    if len(numbers) < 2:
        return tuple(numbers) if numbers and numbers[0].units else ()
    chains = [[numbers[0]]]
    for before, number in pairwise(numbers):
        if total := _added_up(text, chains[-1][-1], number):
            chains[-1][-1] = total
        elif len(chains[-1]) < 3 and _shares_a_unit(text, before, number):
            chains[-1].append(number)
        else:
            chains.append([number])
    return tuple(measure for chain in chains for measure in _with_shared_unit(chain) if measure.units)


def is_hedged(text: str, measure: Measure) -> bool:
    return bool(_HEDGE.search(text, max(0, measure.start - 15), measure.start))


def _is_number(text: str, term: Term) -> bool:
    return term.kind != "date" and bool(_NUMBER.fullmatch(term.key)) and not _ORDINAL.search(text, term.start, term.end)


def _read(text: str, term: Term) -> Measure:
    """Read the unit on either side of a number. A currency's sign against the number outranks what follows it."""
    bare = Measure(float(term.key), _NO_UNITS, term.start, term.end, term.start)
    before, after = _with_prefix(text, bare), _with_suffix(text, bare)
    if shared := before.units & after.units:  # "$20 CAD"
        return before._replace(units=shared, end=after.end)
    is_attached = before.units and not before.spelling[-1].isalpha() and not text[term.start - 1].isspace()
    return before if is_attached or not after.units else after


def _read_spelt(text: str, number: float, start: int, end: int) -> Measure:
    """Read the unit after a fraction or a number in words. "A day" and "half an hour" may be figures of speech."""
    found = _with_suffix(text, Measure(number, _NO_UNITS, start, end, start))
    return found._replace(sure=found.sure and text[start].lower() not in "ah")


def _with_prefix(text: str, bare: Measure) -> Measure:
    # The term of "-$5" starts at its minus, and so holds the currency.
    digit = _FIGURE_START.search(text, bare.start, bare.end)
    end = digit.start() if digit else bare.start
    if (found := _PREFIX.search(text, max(0, end - 4), end)) and is_money(units := units_of(found[0].strip())):
        return Measure(bare.number, units, min(bare.start, found.start()), bare.end, bare.place, found[0].strip())
    return bare


def _with_suffix(text: str, bare: Measure) -> Measure:
    if not (found := _SUFFIX.match(text, bare.end)):
        return bare
    for end in (found.end(word) for word in (4, 3, 2) if found[word]):
        spelling = text[found.start(2) : end]
        if not (units := units_of(spelling)) or (found[1] and not text.startswith(")", end)):
            continue
        sure = spelling not in AMBIGUOUS or bool(_AFTER_A_UNIT.match(text, end))
        sure |= spelling in ("m", "l", '"') and bool(_BEFORE_A_SIZE.search(text, max(0, bare.start - 5), bare.start))
        if spelling in ("W", "L") and _TIMES.match(text, end):  # the width of "120W x 60D"
            break
        if spelling.lower() == "in" and text[bare.end].isspace() and not (sure and spelling.islower()):
            break
        sure &= text[bare.start : bare.end].lower() != "one"  # "one day" and "this one bar"
        if half := text[bare.start].isalpha() and _AND_A_HALF.match(text, end):  # "a metre and a half"
            return bare._replace(number=bare.number + 0.5, units=units, end=half.end(), spelling=spelling, sure=sure)
        return Measure(bare.number, units, bare.start, end + bool(found[1]), bare.place, spelling, sure)
    return bare


def _added_up(text: str, first: Measure, second: Measure) -> Measure | None:
    """Read "5 ft 10 in" or "1 hour and 30 minutes" as one measure in the smaller unit, and "two euros fifty" too."""
    gap = text[first.end : second.start]
    is_spoken_price = gap == " " and first.start == first.place and is_money(first.units) and not second.units
    if is_spoken_price and second.number in range(5, 100) and _ENDS_A_PRICE.match(text, second.end):
        money = frozenset(unit for unit in first.units if unit.dimension == MONEY)
        return first._replace(number=round(first.number + second.number / 100, 2), units=money, end=second.end)
    if gap in (" ", " and ", ""):
        for unit in first.units:
            if (smaller := Unit(_SMALLER.get(unit.name, ""), unit.dimension)) in second.units:
                total = round((convert(first.number, unit, smaller) or 0) + second.number, 6)
                return second._replace(number=total, units=frozenset([smaller]), start=first.start, place=first.place)
    return None


def _shares_a_unit(text: str, first: Measure, second: Measure) -> bool:
    """Tell whether two numbers are a size or a range with one unit, as "40 x 60 cm" and "£20-25" are."""
    if first.units and (second.units or first.start == first.place):
        return False
    gap = text[first.end : second.start]
    if _TIMES.fullmatch(gap):  # not "2 x 500 ml"
        return not first.units and all(unit.dimension == "length" for unit in second.units)
    is_range = _RANGE.fullmatch(gap) or (gap == " and " and _BETWEEN.search(text, max(0, first.start - 8), first.start))
    return bool(is_range) and first.number < second.number


def _with_shared_unit(chain: list[Measure]) -> list[Measure]:
    if len(chain) == 1:
        return chain
    lender = next((measure for measure in chain if measure.units), chain[0])
    whole = lender._replace(start=chain[0].start, end=chain[-1].end)
    return [own if own.units and own != lender else whole._replace(number=own.number, place=own.place) for own in chain]
