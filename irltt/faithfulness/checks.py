"""Check one text against its table, and list what it leaves out, what it adds, and what else is wrong with it."""

import re
from collections import Counter

from irltt.faithfulness.claims import unsupported_claims
from irltt.faithfulness.matching import mentions, missing_values
from irltt.faithfulness.terms import ngrams
from irltt.tables.example import Table

FINDINGS = ("missing", "unsupported", "problems")
CAVEAT = "An empty list of unsupported values does not prove a text right: a value in the wrong role is not seen."
_LOOPS = {4: 3, 8: 2}  # a phrase of this many words is a loop if it comes this many times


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


def with_values_joined(table: Table, text: str) -> str:
    """Turn each mention of a value into one word, so that a full stop inside a value does not end a sentence."""
    letters = list(text)
    for start, end in (span for mention in mentions(table, text) for span in mention.spans):
        letters[start:end] = re.sub(r"\W", "_", text[start:end])
    return "".join(letters)


def sentences(text: str) -> list[str]:
    return [part for part in re.split(r"(?<!\b[A-Z])[.!?]+(?:\s+|$)", text) if part.strip()]


def loops(table: Table, text: str) -> bool:
    """Tell whether the text repeats itself.

    It does if it has a sentence twice, a word three times running, four words three times, or eight words twice.
    """
    text = with_values_joined(table, text)
    said = Counter(" ".join(sentence.lower().split()) for sentence in sentences(text))
    if any(count > 1 and " " in sentence for sentence, count in said.items()):
        return True
    words = re.findall(r"\w+", text.lower())
    stutters = any(first == second == third for first, second, third in ngrams(words, 3))
    return stutters or any(count >= times for n, times in _LOOPS.items() for count in ngrams(words, n).values())
