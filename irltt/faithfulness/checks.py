"""The faithfulness check of one text: what it leaves out, what it adds, and whether it is whole."""

import re
from collections import Counter

from irltt.faithfulness.claims import unsupported_claims
from irltt.faithfulness.matching import mentions, missing_values
from irltt.tables.example import Table

FINDINGS = ("missing", "unsupported", "problems")
CAVEAT = "An empty list of unsupported values does not prove a text right: a value in the wrong role is not seen."


def check_text(table: Table, text: str, cut_off: bool = False) -> dict[str, list[str]]:
    problems = {"empty": not text.strip(), "cut_off": cut_off, "loops": loops(table, text)}
    return {
        "missing": missing_values(table, text),
        "unsupported": unsupported_claims(table, text),
        "problems": [name for name, found in problems.items() if found],
    }


def summarize_findings(counts: Counter[str]) -> str:
    """`counts` has the number of "texts", and of those with each kind of finding or an "error"."""
    errors = f" {counts['error']} row(s) could not be described." if counts["error"] else ""
    return (
        f"Of {counts['texts']} texts, {counts['missing']} leave a value out, {counts['unsupported']} add one, and "
        f"{counts['problems']} loop, are cut off or are empty.{errors} {CAVEAT}"
    )


def with_values_joined(table: Table, text: str) -> str:
    """`text` with each of the table's values made one word, without the full stops that it may hold."""
    letters = list(text)
    for start, end in (span for mention in mentions(table, text) for span in mention.spans):
        letters[start:end] = re.sub(r"\W", "_", text[start:end])
    return "".join(letters)


def sentences(text: str) -> list[str]:
    return [part for part in re.split(r"(?<!\b[A-Z])[.!?]+(?:\s+|$)", text) if part.strip()]


def loops(table: Table, text: str) -> bool:
    """A sentence said twice, a word three times running, four words three times, or eight words twice."""
    text = with_values_joined(table, text)
    said = Counter(" ".join(sentence.lower().split()) for sentence in sentences(text))
    if any(count > 1 and " " in sentence for sentence, count in said.items()):
        return True
    words = re.findall(r"\w+", text.lower())

    def most(size: int) -> int:
        return max(Counter(zip(*(words[i:] for i in range(size)), strict=False)).values(), default=0)

    return (
        most(8) >= 2 or most(4) >= 3 or any(a == b == c for a, b, c in zip(words, words[1:], words[2:], strict=False))
    )
