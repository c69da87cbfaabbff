"""Read the quantities and amounts of money in a slot, whose unit may stand in the cell or in the column's name."""

import re
from functools import lru_cache
from typing import NamedTuple

from irltt.faithfulness.headers import implied_key
from irltt.faithfulness.terms import value_readings
from irltt.faithfulness.typed.answers import answer_of
from irltt.faithfulness.typed.measures import AMBIGUOUS, Measure, measures_in, read_measures
from irltt.faithfulness.typed.units import MONEY, Units, is_cased_symbol, is_money, units_of
from irltt.tables.example import Slot
from irltt.tables.linearize import column_words

# These are also words, or short for something else, as in `built_in`, `price_min` and `vitamin_c`. In a column's
# name they are units only beside a word for what they measure.
_DOUBTFUL = re.compile(
    r"[a-z]|in|mi|min|ms|sec|ha|cc|cl|gr|gb|hr|hp|ah|mw|nm|ft|bar|mp|ma|db|lm|cal|cad|aud|rs|kr|gal|yard|foot|degrees?|cent|rand"
)
_MEASURED = {
    "length": "length|width|height|depth|diameter|radius|size|thick|distance|elevation|altitude|dimension|span|screen"
    "|cable|cord|hose|range|waist|chest",
    "area": "area|size|land|plot",
    "volume": "volume|capacity|size|engine|displacement|tank",
    "mass": "weight|mass|load|capacity|protein|fat|sugar|salt|carb|fib|serving|net",
    "time": "time|duration|length|life|prep|cook|walk|latency",
    "temperature": "temp",
    "power": "power|watt|output",
    "voltage": "volt",
    "current": "current|amp",
    "torque": "torque",
    "light": "bright|light|flux|output",
    "loudness": "noise|sound|loud|volume",
    "resolution": "camera|resolution|sensor",
    "charge": "batter|capacity",
    "pressure": "pressure|baro",
    "frequency": "freq|clock|refresh|speed",
    "bandwidth": "speed|bandwidth|rate|load",
    "resistance": "resist|impedance",
    "energy": "energy|calor|batter|capacity|consum",
    "data": "storage|memory|ram|size|capacity|disk|ssd|data",
    MONEY: "price|cost|fee|rent|salary",
}
_NAMES_AN_AMOUNT = re.compile(
    "|".join([*_MEASURED.values(), r"s$|\b(?:count|number|num|qty|quantity|year|id|rating)\b"])
)
_NAMES_A_DATE = re.compile("second|minute|hour|day|week|month|year")
# The unit of "price per kg" or "cost/kg" is not that of the value.
_BEFORE_A_RATE = re.compile(rf"(?:\bper\s?\(?\d*|(?:{_MEASURED[MONEY]})\s?/)\s?$")
_PORTION = re.compile(r"(?i)[\s_]*(?:per[\s_]|/(?=\d))[\w ]{1,20}(?=\)?$)")  # "fat (g per 100 g)"
_PIECE = re.compile(r"(?<![^\W_])[^\W_]|(?<=[a-z])[A-Z]|[^\w\s()\[\],.:/-]")
_FIGURES = re.compile(r"[-−]?[\d.,]*\d(?:\s?[-–x×]\s?[\d.,]*\d){0,2}")
_DIGIT = re.compile(r"\d")
_BETWEEN_MEASURES = re.compile(r"[\s()x×–-]*|\s(?:to|by)\s")
_GARMENT = re.compile(r"(?:2[4-9]|[3-5]\d)[LW]")  # a jacket's chest and length, or a waist
_HOLDS_A_FIT = re.compile(r"^(?!.*(?:engine|tank|bottle|pack|bag|bin|volume|capacity)).*size")
_RATE = re.compile(r"(?i)(?:\s?(?:/|per\s)\s?[a-z]+|\s?(?:pcm|pw|each)|\.[–-])$")


class Header(NamedTuple):
    """A column's name, cut into what it measures and its unit."""

    words: str
    spelling: str = ""
    units: Units = frozenset()


class Cell(NamedTuple):
    """The measures in a slot. It `is_whole` if they are all that it holds."""

    measures: tuple[Measure, ...] = ()
    is_whole: bool = False
    lent_unit: str = ""  # the spelling in the column's name, if that is where the unit stands


_NO_MEASURES = Cell()


@lru_cache(maxsize=4096)
def read_header(name: str) -> Header:
    """Find the unit at the end of a column's name, as in `weight_g`, `heightCm`, `Price (£)` or `size in inches`."""
    return _split(name) or _split(_PORTION.sub("", name[:200])) or Header(column_words(name))


def _split(name: str) -> Header | None:
    for piece in list(_PIECE.finditer(name))[-4:]:
        before, spelling = column_words(name[: piece.start()]), name[piece.start() :].rstrip(")]. ").replace("_", " ")
        words = before.rstrip(" ([,.:/-").removesuffix(" in").removesuffix("(in").rstrip()
        if name[: piece.start()][-1:].isalpha() or len(spelling) == 1 or not is_cased_symbol(spelling):
            spelling = _as_written(spelling)
        if units := _units_in_header(words, spelling):
            return None if _BEFORE_A_RATE.search(before) else Header(words or column_words(name), spelling, units)
    return None


def _as_written(spelling: str) -> str:
    """Undo the case that a column's name has forced on a unit, as in `heightCm`, `price_gbp` and `power_w`."""
    if spelling.lower() in ("a", "c", "f", "v", "w") or (len(spelling) == 3 and is_money(units_of(spelling))):
        return spelling.upper()
    return spelling.lower() if spelling.isalpha() and spelling.istitle() else spelling


def _units_in_header(words: str, spelling: str) -> Units:
    if _NAMES_A_DATE.fullmatch(spelling.lower()):
        return frozenset()
    fitting = _fitting(words, units_of(spelling))
    return fitting if fitting or _DOUBTFUL.fullmatch(spelling.lower()) else units_of(spelling)


@lru_cache(maxsize=4096)
def _fitting(words: str, units: Units) -> Units:
    """Keep the units whose dimension the words suggest."""
    return frozenset(unit for unit in units if re.search(_MEASURED.get(unit.dimension, "(?!)"), words))


def suggested_units(slot: Slot, units: Units) -> Units:
    """Keep the units whose dimension the column's name suggests."""
    return _fitting(read_header(slot["slot"]).words, units)


def may_have_unit(slot: Slot, units: Units) -> bool:
    """Tell whether a bare number may be in one of these units. A count of `cores` is not, nor a `weight` in GB."""
    words = read_header(slot["slot"]).words
    return bool(suggested_units(slot, units)) or not _NAMES_AN_AMOUNT.search(words)


def cell_of(slot: Slot) -> Cell:
    return _read_cell(slot["slot"], slot["value"]) if _DIGIT.search(slot["value"]) else _NO_MEASURES


@lru_cache(maxsize=2**14)
def _read_cell(name: str, value: str) -> Cell:
    header = read_header(name)
    if len(value) < 60 and _FIGURES.fullmatch(value):
        if not header.units:
            return _NO_MEASURES
        # Any length will do to read the figures, and is then replaced.
        found = [each._replace(units=header.units) for each in measures_in(f"{value} cm")]
        if found and (scaled := implied_key(name, value)) and scaled[-1].isdigit():
            found = [found[0]._replace(number=float(scaled.removeprefix("day ")))]
        return Cell(tuple(found), bool(found), header.spelling)
    found = [_in_column(header, value, each) for each in read_measures(value, value_readings(value)[0])]
    if not found:
        return _NO_MEASURES
    rate = _RATE.search(value[-20:]) if is_money(found[-1].units) else None  # a text words it as it likes
    value = value.removesuffix(rate[0]) if rate else value
    return Cell(tuple(found), all(each.sure for each in found) and _has_only(value, found))


def _has_only(value: str, measures: list[Measure]) -> bool:
    if len(measures) == 1 and (measures[0].start, measures[0].end) == (0, len(value)):
        return True
    edges = [0, *(edge for span in dict.fromkeys((each.start, each.end) for each in measures) for edge in span), None]
    rest = (value[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return all(map(_BETWEEN_MEASURES.fullmatch, rest))


def _in_column(header: Header, value: str, measure: Measure) -> Measure:
    """Let the column's name say which "pounds" are meant, and whether "1990s", "1080p" or "12C" has a unit at all."""
    if _GARMENT.fullmatch(value, measure.start, measure.end) and _HOLDS_A_FIT.match(header.words):
        return measure._replace(sure=False)
    if fitting := _fitting(header.words, measure.units):
        return measure if fitting == measure.units else measure._replace(units=fitting)
    is_code = measure.spelling in AMBIGUOUS and " " not in value[measure.start : measure.end]
    return measure._replace(sure=False) if is_code else measure


def unit_in(slot: Slot) -> Units:
    """Return the units that a slot names, if its column holds nothing but a unit or a currency."""
    return units_of(slot["value"]) if _holds_a_unit(slot["slot"]) else frozenset()


@lru_cache(maxsize=4096)
def _holds_a_unit(name: str) -> bool:
    return bool(re.search(r"\b(?:currency(?: code)?|units?|uom)$", column_words(name)))


def is_measure(slot: Slot) -> bool:
    """Tell whether the slot holds a quantity with a unit, or an amount of money, and nothing else."""
    return cell_of(slot).is_whole


def spoken(slot: Slot) -> tuple[str, str]:
    """Return the column's name in words and without its unit, and the value with that unit.

    Example:
        >>> [spoken({"slot": name, "value": "12", "row": 1}) for name in ("weight_g", "price (GBP)")]
        [('weight', '12 g'), ('price', '£12')]
    """
    name, value, cell = slot["slot"], slot["value"], cell_of(slot)
    if (answer := answer_of(slot)) is not None:
        return column_words(name), "yes" if answer else "no"
    if not cell.is_whole or implied_key(name, value):  # "sales (million USD)" cannot do without its unit
        return column_words(name), value
    header = read_header(name)
    unit = {"GBP": "£", "EUR": "€", "USD": "$", "C": "°C", "F": "°F", "pct": "%"}.get(cell.lent_unit, cell.lent_unit)
    if unit and is_money(header.units) and not unit[-1].isalpha():
        return header.words, unit + value
    return header.words, value + " " * (unit not in ("", "%")) + unit
