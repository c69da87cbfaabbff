"""Read the quantity or the amount of money in a slot, whose unit may stand in the cell or in the column's name."""

import re
from functools import lru_cache
from typing import NamedTuple

from irltt.faithfulness.typed.answers import answer_of
from irltt.faithfulness.typed.units import Units, is_money, units_of
from irltt.tables.example import Slot
from irltt.tables.linearize import slot_words

# These are also words, or short for something else, as in `built_in`, `price_min` and `vitamin_c`. In a column's
# name they are units only beside a word for what they measure.
_DOUBTFUL = re.compile(r"[a-z]|in|mi|min|ms|sec|ha|cc|cl|gr|gb|hr|hp|ah|mw|bar|cal|cad|rs|gal|yard|foot|degrees?|cent")
_MEASURED = {
    "length": "length|width|height|depth|diameter|radius|size|thick|distance|elevation|altitude|dimension|span|screen",
    "area": "area|size|land|plot", "volume": "volume|capacity|size|engine|displacement",
    "mass": "weight|mass|load|capacity|protein|fat|sugar|salt|carb|fib|serving|net",
    "time": "time|duration|length|life|prep|cook|walk|latency", "temperature": "temp", "power": "power|watt|output",
    "voltage": "volt", "charge": "batter|capacity", "pressure": "pressure", "energy": "energy|calor",
    "data": "storage|memory|ram|size|capacity|disk|ssd|data", "money": "price|cost|fee|rent|salary",
}  # fmt: skip
_NAMES_A_DATE = re.compile("second|minute|hour|day|week|month|year")
_NUMBERS = re.compile(r"[-−]?[\d.,]*\d(?:\s?[-–x×]\s?[\d.,]*\d){0,2}")


class Header(NamedTuple):
    """A column's name, cut into what it measures and its unit."""

    words: str
    spelling: str = ""
    units: Units = frozenset()


@lru_cache(maxsize=4096)
def read_header(name: str) -> Header:
    """Find the unit at the end of a column's name, as in `weight_g`, `heightCm`, `Price (£)` or `size in inches`."""
    pieces = list(re.finditer(r"[^\W_]+(?:/[hs]\b)?|[^\w\s()\[\],.:/-]", name[-80:]))
    starts = {piece.start() for piece in pieces} | {hump.end() for hump in re.finditer("[a-z](?=[A-Z])", name[-80:])}
    for start in sorted(starts)[-4:]:
        before, spelling = name[:-80] + name[-80:][:start], name[-80:][start:].rstrip(")]. ").replace("_", " ")
        words = re.sub(r"(?:\bin)?[\s(\[,.:/-]*$", "", _in_words(before)).strip()
        if units := _units_in_header(words, spelling):
            is_rate = re.search(r"\bper(?: \d+)?$", words) or (
                before.endswith("/") and re.search(_MEASURED["money"], words)
            )
            if is_rate:
                break
            return Header(words or _in_words(name), _as_written(spelling), units)
    return Header(_in_words(name))


def _in_words(name: str) -> str:
    return " ".join(slot_words(name).split())


def _as_written(spelling: str) -> str:
    """Undo the case that a column's name has forced on a unit, as in `heightCm`, `price_gbp` and `power_w`."""
    if len(spelling) == 1:
        return spelling.lower() if units_of(spelling.lower()) else spelling.upper()
    if len(spelling) == 3 and is_money(units_of(spelling)):
        return spelling.upper()
    return spelling.lower() if spelling.isalpha() and spelling.istitle() else spelling


def _units_in_header(words: str, spelling: str) -> Units:
    units = units_of(_as_written(spelling))
    if _NAMES_A_DATE.fullmatch(spelling.lower()):
        return frozenset()
    fitting = frozenset(unit for unit in units if re.search(_MEASURED.get(unit.dimension, "$^"), words))
    return fitting if fitting or _DOUBTFUL.fullmatch(spelling.lower()) else units


def is_measure(slot: Slot) -> bool:
    """Tell whether the slot holds a quantity with a unit, or an amount of money."""
    if _NUMBERS.fullmatch(slot["value"]):
        return bool(read_header(slot["slot"]).units)
    parts = _NUMBERS.split(slot["value"])
    return len(parts) == 2 and bool(units_of("".join(parts).strip(" ()")))


def spoken(slot: Slot) -> tuple[str, str]:
    """Return the column's name in words and without its unit, and the value with that unit.

    Example:
        >>> [spoken({"slot": name, "value": "12", "row": 1}) for name in ("weight_g", "price (GBP)")]
        [('weight', '12 g'), ('price', '£12')]
    """
    header, value = read_header(slot["slot"]), slot["value"]
    if (answer := answer_of(slot)) is not None:
        return _in_words(slot["slot"]), "yes" if answer else "no"
    if not (header.units and is_measure(slot)):
        return _in_words(slot["slot"]), value
    if not _NUMBERS.fullmatch(value):
        return header.words, value
    sign = {"GBP": "£", "EUR": "€", "USD": "$"}.get(header.spelling, header.spelling)
    if is_money(header.units) and not sign[-1].isalpha():
        return header.words, sign + value
    return header.words, value + " " * (sign != "%") + sign
