"""Take the faulty sentences out of a text."""

from irltt.faithfulness.checks import Check
from irltt.faithfulness.sentences import sentences_of
from irltt.tables.example import Table


def without_faults(table: Table, check: Check) -> tuple[str, list[str]]:
    """Return the checked text without each sentence that has a fault, and those sentences."""
    text = check.text
    faults = [(each.start, each.end) for each in check.faults if each.start is not None and each.end is not None]
    faults += [(len(text) - 1, len(text))] * ("cut_off" in check.problems)
    spans = sentences_of(table, text)
    dropped = [(start, end) for start, end in spans if any(start < to and since < end for since, to in faults)]
    kept = " ".join(text[slice(*span)] for span in spans if span not in dropped) if dropped else text
    return kept, [text[slice(*span)] for span in dropped]
