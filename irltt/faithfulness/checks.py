"""Check one text against its table, and list what it leaves out, what it adds, and what else is wrong with it."""

from collections import Counter

from irltt.faithfulness.claims import unsupported_claims
from irltt.faithfulness.matching import missing_values
from irltt.faithfulness.repeats import loops
from irltt.tables.example import Table

FINDINGS = ("missing", "unsupported", "problems")
CAVEAT = "An empty list of unsupported values does not prove a text right: a value in the wrong role is not seen."


def check_text(table: Table, text: str, cut_off: bool = False) -> dict[str, list[str]]:
    """Return the values that `text` misses, its claims that the table does not support, and its other problems.

    `cut_off` says that generation stopped at the length limit, which cannot be seen from the text.

    Example:
        >>> table = [{"slot": "name", "value": "Ada"}, {"slot": "born", "value": "1815"}]
        >>> check_text(table, "Ada was born in Oslo.")
        {'missing': ['1815'], 'unsupported': ['Oslo'], 'problems': []}
    """
    problems = {"empty": not text.strip(), "cut_off": cut_off, "loops": loops(table, text)}
    return {
        "missing": missing_values(table, text),
        "unsupported": unsupported_claims(table, text),
        "problems": [name for name, found in problems.items() if found],
    }


def summarize_findings(counts: Counter[str]) -> str:
    """Sum up a check in words. `counts` counts the "texts", and those with each kind of finding or an "error"."""
    errors = f" {counts['error']} row(s) could not be described." if counts["error"] else ""
    return (
        f"Of {counts['texts']} texts, {counts['missing']} leave a value out, {counts['unsupported']} add one, and "
        f"{counts['problems']} loop, are cut off or are empty.{errors} {CAVEAT}"
    )
