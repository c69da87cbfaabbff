"""A table as one line of text, for models that read text."""

import re

from irltt.tables.example import Slot, Table

# Saved with each model. A change to the format needs a new version beside this one.
LINEARIZATION_VERSION = 1


def linearize(table: Table) -> str:
    """`name: Ada | team: Rovers; Rovers > founded: 1900`: a bar between rows, a semicolon within one."""
    line = ""
    for index, slot in enumerate(table):
        if index:
            line += "; " if slot["row"] == table[index - 1]["row"] else " | "
        line += _cell(slot)
    return " ".join(line.split())


def _cell(slot: Slot) -> str:
    name = _quoted(slot["slot"].lower().replace("_", " "), "|;:>")
    subject = _quoted(slot["subject"], "|;:>") + " > " if "subject" in slot else ""
    return f"{subject}{name}: {_quoted(slot['value'], '|;')}"


def _quoted(text: str, separators: str) -> str:
    """As in CSV, so that a cell cannot pass for several."""
    return '"' + text.replace('"', '""') + '"' if re.search(f'^"|[{separators}]', text) else text
