"""Write a workbook's value as its number format shows it."""

import datetime
import math
import re
from decimal import Decimal
from typing import Any

from irltt.tables.cells import as_text

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)  # also colours and conditions
_FIRST_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')


def shown(value: Any, number_format: str) -> str:
    """Write a value no more exactly than the sheet shows it.

    >>> shown(2_500_000, '$0.0,,"M"'), shown(datetime.date(2024, 3, 1), "mmm-yy")
    ('$2.5M', 'March 2024')
    """
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return _moment(value, number_format)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return as_text(value)
    # Excel's General and scientific formats drop digits to fit a column, and nobody writes 1.50E+03 in a text.
    plain = f"{Decimal(f'{value:.15g}'):f}" if isinstance(value, float) else str(value)
    if number_format == "General" or re.search("e[+-]", _codes(number_format)) or not math.isfinite(float(plain)):
        return plain
    first_section: Any = _FIRST_SECTION.match(number_format)
    # Accountants' formats show a loss in brackets or in red, and zero as a dash. The first section keeps the number.
    for pattern in (number_format, first_section[0]):
        text = _formatted(value, pattern)
        if _tells(value, text, pattern):
            return text
    return plain


def in_full(value: Any, number_format: str) -> str:
    """Write a value for a CSV file: as the sheet shows it if that loses nothing, and otherwise without its format.

    >>> in_full(89.5, '"£"0.00'), in_full(89.5, '"£"0'), in_full(0.125, "0.0%")
    ('£89.50', '89.5', '12.5%')
    """
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.date):
        return as_text(value)
    text = shown(value, number_format)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return text
    digits, plain = re.sub(r"[^\d.]", "", text), shown(value, "General")
    scale = 100 if "%" in _codes(number_format) else 1
    is_whole = re.fullmatch(r"\d+(\.\d+)?", digits) and Decimal(digits) == abs(Decimal(plain)) * scale
    return text if is_whole else plain


def _tells(value: float, text: str, pattern: str) -> bool:
    """Tell whether `text` still has the digits and the sign of `value`, or else is a word that stands for it."""
    if not re.search(r"\d", text):
        return bool(re.search(r"\w", text)) and not re.search("[0#?]", _codes(pattern))
    return value >= 0 or "-" in text or not re.search("[1-9]", text)


def _moment(value: Any, number_format: str) -> str:
    """Spell a date in one way whatever order the sheet shows it in, because 01/02/24 can be read in several."""
    codes = _codes(number_format).partition(";")[0]
    has_day, has_time = bool(re.search("(?<!d)dd?(?!d)", codes)), bool(re.search("[hs]", codes))
    if isinstance(value, datetime.date) and "y" in codes and has_day:
        if has_time and "s" not in codes and " " in as_text(value):
            return f"{value:%Y-%m-%d} {_formatted(value, 'h:mm AM/PM' if 'am/pm' in codes else 'hh:mm')}"
        return as_text(value) if has_time else as_text(value)[:10]
    if isinstance(value, datetime.date) and "m" in codes and not has_time and ("y" in codes or has_day):
        return _formatted(value, "d mmmm" if has_day else "mmmm yyyy") or as_text(value)
    if re.fullmatch("general|h+:mm:ss", codes):
        return as_text(value)
    serial = value / datetime.timedelta(days=1) if isinstance(value, datetime.timedelta) else value
    return _formatted(serial, number_format) or as_text(value)


def _codes(number_format: str) -> str:
    return _LITERALS.sub("", number_format).lower()


def _formatted(value: Any, number_format: str) -> str:
    """Return what Excel shows, without its padding. The result is empty for a format that Excel would refuse."""
    from xlfmt import format_value  # only workbooks need it

    try:
        text = " ".join(format_value(value, number_format).split())
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return ""
    return re.sub(r"^(\W*)\.(?=\d)", r"\g<1>0.", text)  # "#.##" shows a half as .5
