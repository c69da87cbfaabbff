"""Turn the value of a cell, whatever its type, into the text that a table holds."""

import datetime
import math
import re
import unicodedata
from typing import Any

from irltt.errors import InputError
from irltt.tables.limits import MAX_CELL_CHARACTERS

_SURROGATE = re.compile("[\ud800-\udfff]")


class TypedNumber(str):
    """A JSON number with a fraction, kept as it was written so that `1.10` does not lose its last digit."""


def as_text(value: Any) -> str:
    """Return a cell as stripped, NFC-normalised text. A cell without a value gives the empty string."""
    if value is None:
        return ""
    text = str(value) if type(value) in (str, int, TypedNumber) else _to_string(value)
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(f"a cell has {len(text):,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")
    if "_x000D_" in text:  # how Excel stores a carriage return, which also finds its way into exports
        text = re.sub("_x000D_(?:\r?\n)?", "\n", text)
    text = text.replace("\r\n", "\n").strip()
    if text.isascii():
        return text
    if _SURROGATE.search(text):
        raise InputError(f"{text!r:.40} holds half of a surrogate pair, which is not text")
    return unicodedata.normalize("NFC", text)


def _to_string(value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, InputError):  # a cell that could not be read
        raise value
    if isinstance(value, float) and len(repr(value)) > 16 and abs(value) < 1e9:
        from numpy import float32  # slow to import

        if float(float32(value)) == value:
            return str(float32(value))  # 19.99 from a float32 column, and not 19.989999771118164
    if isinstance(value, dict | list | tuple | set | bytes):
        raise InputError(f"expected text or a number, got {value!r:.40}")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_texts(value: Any) -> list[str]:
    """Return the non-empty texts of a cell that holds one value or a list of them."""
    if isinstance(value, (list, tuple)):
        return list(filter(None, map(as_text, value)))
    return [text] if (text := as_text(value)) else []
