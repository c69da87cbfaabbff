"""Cut a text into sentences, and word each so that it stands by itself."""

import re
from collections.abc import Sequence

from irltt.faithfulness.matching import mentions
from irltt.faithfulness.search import Span
from irltt.tables.example import Table

_ABBREVIATIONS = "Mr|Mrs|Ms|Dr|St|Mt|Jr|Sr|No|Prof|Gen|Rev|vs|ca|approx|incl|e\\.g|i\\.e".split("|")
_INITIAL = r"(?<!\d )\b[A-Z]"  # which the unit of "40 W." is not
_NOT_AFTER_ONE = "".join(rf"(?<!\b{word}\.)" for word in (_INITIAL, *_ABBREVIATIONS))
_SENTENCE_END = re.compile(rf"(?:\.{_NOT_AFTER_ONE}|[!?](?! [a-z]))[\"”’')\]]{{0,3}}(?=\s)|[。！？؟۔।॥။។\n]")
_PRONOUN = re.compile(r"(?i)\b(?:(?P<own>its|his|their)|(?P<short>it|he|she)['’]s|it|he|she|they|(?<![\w,] )her)\b")
_BULLET = re.compile(r"[-–•*]\s+")
_GREETING = re.compile(r"(?i)(?:oh,? )?(?:meet|introducing|presenting|discover|say hello to|hello,?)\s+")


def sentence_spans(text: str, values: Sequence[Span] = ()) -> list[Span]:
    """Return the place of each sentence. None ends inside one of the table's `values`, such as "Yahoo! Japan"."""
    inside = {place for start, end in values for place in range(start + 1, end)}
    ends = [mark.end() for mark in _SENTENCE_END.finditer(text) if mark.end() not in inside]
    parts = ((start, end, text[start:end]) for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [
        (end - len(part.lstrip()), start + len(part.rstrip()))
        for start, end, part in parts
        if any(map(str.isalnum, part))
    ]


def sentences_of(table: Table, text: str) -> list[Span]:
    return sentence_spans(text, [span for each in mentions(table, text) for span in each.spans])


def as_statement(sentence: str, subject: str) -> str:
    """Word a sentence as a plain statement that names its subject.

    Example:
        >>> as_statement("It's red.", "Mira"), as_statement("Meet Mira.", "Mira")
        ('Mira is red.', 'This is Mira.')
    """
    if bullet := _BULLET.match(sentence):
        item = as_statement(sentence[bullet.end() :], subject)
        return item if subject in item else f"{subject}: {item.rstrip('.')}."
    if greeting := _GREETING.match(sentence):
        sentence = f"This is {sentence[greeting.end() :]}"
    if not (pronoun := _PRONOUN.search(sentence)) or subject in sentence[: pronoun.end() + len(subject)]:
        return sentence
    is_possessive = pronoun["own"] or pronoun[0].lower() == "her"
    named = subject + ("'s" if is_possessive else " is" if pronoun["short"] else "")
    return sentence[: pronoun.start()] + named + sentence[pronoun.end() :]
