"""Read what a column's name adds to its value: 2.4 under "visitors (in millions)" is also 2,400,000."""

import re
from functools import lru_cache

from irltt.faithfulness.dates import day_key, month_key
from irltt.faithfulness.numerals import power_of, read_figure
from irltt.faithfulness.terms import value_readings
from irltt.tables.linearize import slot_words

_CURRENCY = r"(?:[$£€¥₹]|\b(?:usd|eur|gbp|chf|jpy|cny|cad|aud|sek|nok|dkk))"
_SCALE = re.compile(
    rf"""
      \b(?P<word>thousand|million|billion|trillion|mn|bn)s?\b
    | {_CURRENCY}\s?(?P<letter>[kmb])\b | \(\s?(?P<before_currency>[kmb])\s?{_CURRENCY}
    | (?:[('’×]|\bx|\bin|{_CURRENCY})\s?1?(?P<zeros>(?:[,']?000){{1,3}})(?:s\b|\s?\)|$)
    | [(:]\s?(?P<han>[十百千]?[万萬亿億]|兆|千(?=[人円元])|[백천]?[만억]|천(?=\s?[명원]))
    """,
    re.VERBOSE,
)
_RATE = re.compile(r"(?:\bper\b|[/每])\s?[\d,]*\s?\w*")  # the scale of "cases per million" is not the value's
_ACCOUNTING_NEGATIVE = re.compile(r"\(\s?(?:[$£€¥₹]\s?[\d,.]+|[\d,]+\.\d\d)\s?\)")
_MONTH = re.compile(r"(?:\w+ )?month(?: of \w+)?|(?:\w\w|\w)?[月월]份?")
_DAY = re.compile(r"(?:\w+ )?day(?: of \w+)?|(?:\w\w|\w)?[日일]")


def implied_key(name: str, value: str) -> str | None:
    """Return the key of a term that `value` also stands for in the column `name`: a scaled number, a month or a day.

    An amount in brackets, such as ($5.00), also stands for a negative one, as it does in accounts.

    Example:
        >>> implied_key("sales ($m)", "-2.5"), implied_key("height (m)", "2.5"), implied_key("birth_month", "03")
        ('-2500000', None, 'march')
    """
    unit, is_loss = _unit(name), value[:1] == "(" and bool(_ACCOUNTING_NEGATIVE.fullmatch(value))
    if not (unit or is_loss):
        return None
    terms = value_readings(value)[0]
    if len(terms) != 1 or terms[0].kind != "number" or not value[terms[0].end - 1].isdecimal():
        return None
    key = terms[0].key
    if not isinstance(unit, str):
        return "-" * (is_loss or key.startswith("-")) + read_figure(key.lstrip("-"), unit or 0)
    if not re.fullmatch(r"\d\d?", key) or not 1 <= int(key) <= (12 if unit == "month" else 31):
        return None
    return month_key(key) if unit == "month" else day_key(key)


@lru_cache(maxsize=4096)
def _unit(name: str) -> int | str | None:
    """Return the power of ten that the name states, or "month" or "day"."""
    words = slot_words(name).replace("（", "(").replace("：", ":")
    words = _RATE.sub("/", words)
    if scale := _SCALE.search(words):
        return scale[0].count("0") if scale["zeros"] else power_of(scale[scale.lastindex or 0])
    return "month" if _MONTH.fullmatch(words) else "day" if _DAY.fullmatch(words) else None
