"""Measure how alike the texts of a catalogue are."""

import re
from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from more_itertools import sliding_window

from irltt.faithfulness.matching import mentions
from irltt.tables.example import Table

_WORD = re.compile(r"\w+(?:['’]\w+)?")
_PHRASE = 4  # words
_FEWEST_TEXTS, _MOST_TEXTS = 5, 2000  # that are measured


class Sameness(NamedTuple):
    """How alike some texts are. Both figures are shares from 0 to 1, and neither grows with the number of texts.

    Attributes:
        openings: The share of texts that open with the commonest first word.
        phrases: The chance that a run of four words in one text is in another too. All values count as one word.
    """

    openings: float
    phrases: float


class Catalogue:
    """Counts the openings and the phrases of texts, so that it can tell how much one more would repeat them.

    Example:
        >>> tables = [[{"slot": "name", "value": name}] for name in "ABCDE"]
        >>> texts = ["Meet A, our lamp.", "Meet B, our lamp.", "Meet C, a stool.", "We love D.", "E is new."]
        >>> Catalogue(zip(tables, texts)).sameness()
        Sameness(openings=0.6, phrases=0.16666...)
    """

    def __init__(self, described: Iterable[tuple[Table, str]] = ()) -> None:
        self.size, self.openings, self.phrases = 0, Counter[str](), Counter[tuple[str, ...]]()
        for table, text in described:
            self.add(table, text)

    def copy(self) -> "Catalogue":
        twin = Catalogue()
        twin.size, twin.openings, twin.phrases = self.size, self.openings.copy(), self.phrases.copy()
        return twin

    def add(self, table: Table, text: str) -> None:
        if self.size < _MOST_TEXTS and (opening := _opening(text)):
            self.size += 1
            self.openings[opening] += 1
            self.phrases.update(_phrases(table, text))

    def sameness(self) -> Sameness | None:
        """Return `None` if there are too few texts to tell."""
        if self.size < _FEWEST_TEXTS:
            return None
        pairs = sum(count * (count - 1) for count in self.phrases.values())
        return Sameness(max(self.openings.values()) / self.size, pairs / (self.size - 1) / (self.phrases.total() or 1))

    def excess(self, table: Table, text: str, allowed: Sameness) -> float:
        """Tell by how much a further text would be more like the others than is `allowed`. Within that, it is 0."""
        size = max(self.size, _FEWEST_TEXTS)
        shared = fmean([self.phrases[phrase] / size for phrase in _phrases(table, text)] or [0])
        return max(0.0, self.openings[_opening(text)] / size - allowed.openings) + max(0.0, shared - allowed.phrases)


def describe_sameness(written: Sameness | None, own: Sameness | None) -> str:
    """Put the variety of some texts into a sentence, beside that of the user's own."""
    if written is None:
        return ""
    theirs = f"; in your own descriptions these are {own.openings:.0%} and {own.phrases:.0%}" if own else ""
    return (
        f"{written.openings:.0%} of the texts open with the same word, and two texts share {written.phrases:.0%} of "
        f"their phrases{theirs}."
    )


def _opening(text: str) -> str:
    return word[0].lower() if (word := _WORD.search(text)) else ""


def _phrases(table: Table, text: str) -> set[tuple[str, ...]]:
    letters = list(text)
    for start, end in (span for mention in mentions(table, text) for span in mention.spans):
        letters[start:end] = ["_", *[""] * (end - start - 1)]
    return set(sliding_window(_WORD.findall("".join(letters).lower()), _PHRASE))
