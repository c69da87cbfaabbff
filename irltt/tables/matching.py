"""Find a table's values in a text."""

import re
import unicodedata

from irltt.tables.example import Table

# A place inside a word, or inside a number such as 4.5 or 1,500.
_INSIDE_WORD = re.compile(r"(?<=\w)(?=\w)|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)")


def distinct_values(table: Table) -> list[str]:
    return list(dict.fromkeys(slot["value"] for slot in table))


def missing_values(table: Table, text: str) -> list[str]:
    """The values that `text` does not hold whole, as spelt, on word boundaries."""
    text = _plain(text)
    return [value for value in distinct_values(table) if not _mentions(text, _plain(value))]


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _mentions(text: str, value: str) -> bool:
    start = text.find(value)
    while start >= 0:
        if not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, start + len(value)):
            return True
        start = text.find(value, start + 1)
    return False


def recall(table: Table, text: str) -> float:
    """The share of the table's distinct values that `text` mentions."""
    return 1 - len(missing_values(table, text)) / len(distinct_values(table))
