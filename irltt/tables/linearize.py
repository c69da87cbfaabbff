"""Write a table as one line of text, which is what a language model reads."""

import re
from itertools import groupby

from irltt.tables.example import Slot, Table, column_key

# Saved with each model. A change to the format needs a new version beside the older ones.
LINEARIZATION_VERSION = 2


def linearize(table: Table, version: int = LINEARIZATION_VERSION) -> str:
    """Join rows with bars, and a row's slots with semicolons: `name: Ada | team: Rovers; Rovers > founded: 1900`."""
    rows = groupby(table, lambda slot: slot["row"])
    line = " | ".join("; ".join(_cell(slot, version) for slot in row) for _, row in rows)
    return " ".join(line.split())


def slot_words(name: str) -> str:
    """Turn `birthPlace` or `Birth_Place` into "birth place", which a pretrained model has read before."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def column_words(name: str) -> str:
    """Give a column's words with single spaces, for matching. A model reads `slot_words`, which must not change."""
    return column_key(slot_words(name))


def _cell(slot: Slot, version: int) -> str:
    # Version 1 ran the words of a name in camel case together.
    name = _quoted(slot_words(slot["slot"].lower() if version == 1 else slot["slot"]), "|;:>")
    subject = _quoted(slot["subject"], "|;:>") + " > " if "subject" in slot else ""
    return f"{subject}{name}: {_quoted(slot['value'], '|;')}"


def _quoted(text: str, separators: str) -> str:
    """Quote a text that holds a separator, as CSV does, so that one cell cannot be taken for several."""
    return '"' + text.replace('"', '""') + '"' if re.search(f'^"|[{separators}]', text) else text
