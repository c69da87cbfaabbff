"""Cut a text into the sentences and clauses that are judged, and word each so that it stands by itself."""

import re
from collections.abc import Iterator, Sequence

from irltt.faithfulness.search import Span

_ABBREVIATIONS = "Mr|Mrs|Ms|Dr|St|Mt|Jr|Sr|No|Prof|Gen|Rev|vs|ca|approx|incl|e\\.g|i\\.e".split("|")
_NOT_AFTER_ONE = "".join(rf"(?<!\b{word})" for word in ("[A-Z]", *_ABBREVIATIONS))
_SENTENCE_END = re.compile(rf"(?:{_NOT_AFTER_ONE}\.|[!?])[\"”’')\]]{{0,3}}(?=\s)|[。！？؟۔।॥။។\n]")
_CLAUSE_END = re.compile(r"[,;:](?=\s)|\s[-–]\s|—")
_PRONOUN = re.compile(r"(?i)\b(?:(?P<own>its|his|their)|(?P<short>it|he|she)['’]s|it|he|she|they|(?<![\w,] )her)\b")


def sentence_spans(text: str, values: Sequence[Span]) -> list[Span]:
    """Return the place of each sentence. None ends inside one of the table's `values`, such as "Yahoo! Japan"."""
    return list(_split(text, (0, len(text)), _SENTENCE_END, values))


def clause_spans(text: str, sentence: Span, values: Sequence[Span]) -> list[Span]:
    """Return the places of the parts of a sentence between its commas, colons, semicolons and dashes."""
    return list(_split(text, sentence, _CLAUSE_END, values))


def with_subject(sentence: str, subject: str) -> str:
    """Put `subject` in place of the sentence's first pronoun: "It's red" becomes "Mira is red"."""

    def named(pronoun: re.Match[str]) -> str:
        is_possessive = pronoun["own"] or pronoun[0].lower() == "her"
        return subject + ("'s" if is_possessive else " is" if pronoun["short"] else "")

    return _PRONOUN.sub(named, sentence, count=1)


def _split(text: str, whole: Span, end_mark: re.Pattern[str], values: Sequence[Span]) -> Iterator[Span]:
    inside = {place for start, end in values for place in range(start + 1, end)}
    ends = [mark.end() for mark in end_mark.finditer(text, *whole) if mark.end() not in inside]
    for start, end in zip([whole[0], *ends], [*ends, whole[1]], strict=True):
        part = text[start:end]
        if any(map(str.isalnum, part)):
            yield end - len(part.lstrip()), start + len(part.rstrip())
