"""Measure how often people's descriptions state each column, in its own words or in others.

No model is used. Other words are a value's own words in another form, the words of the column's name, and any word
that goes with one of the column's values far more often than chance would have it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import comb

from more_itertools import map_reduce

from irltt.faithfulness.matching import mentions, outside
from irltt.faithfulness.search import Span
from irltt.faithfulness.typed import answer_of, is_measure
from irltt.tables.example import Example, Slot, Table, column_key
from irltt.tables.kinds import is_subjects_name
from irltt.tables.linearize import slot_words

_WORD = re.compile(r"[^\W\d_]{3,}")
_ENDING = re.compile(r"(?<=\w{3})(?:ings?|ed|en|ly|e?s|e)$")
_EMPTY_WORDS = frozenset("the and for with from not than out all has have can are was non per less more any".split())
_MOST_OF_A_TEXT = 0.6  # a cell that holds more of a description is a copy of it, and no fact
_SIGNIFICANT = 0.01  # the chance that any word is tied to any value by accident


@dataclass
class Stating:
    """How the descriptions treat one column. Each share is of the values that the described rows have in it.

    Attributes:
        exact: The share that the matcher finds.
        loose: The share that are stated in any words.
        texts: The share of all descriptions in which the matcher finds one of its values.
    """

    exact: float = 0.0
    loose: float = 0.0
    texts: float = 0.0


@dataclass
class _Cell:
    """One value of a described row, and the signs that its description states it."""

    row: int
    slot: Slot
    is_found: bool
    has_a_word: bool  # of the value
    is_named: bool  # a word of the column's name
    is_tied: bool = False  # a word that goes with the value

    @property
    def trait(self) -> tuple[str, str]:
        return column_key(self.slot["slot"]), self.slot["value"].lower()


def stating(examples: Sequence[Example], suspects: Collection[str]) -> dict[str, Stating]:
    """Measure each column of the described `examples`. For one of the `suspects` only its very values count."""
    texts = [(each.table, text) for each in examples for text in each.references[:3]]
    words = [_stems(text) for _, text in texts]
    cells = [cell for row, (table, text) in enumerate(texts) for cell in _cells(row, table, text, words[row], suspects)]
    columns = map_reduce(cells, lambda cell: cell.trait[0])
    for own in columns.values():
        _discount_chance(own, [text for _, text in texts])
    free = [own - {word for slot in table for word in _stems(slot["value"])} for (table, _), own in zip(texts, words)]  # noqa: B905
    _tie_words({name: own for name, own in columns.items() if name not in suspects}, free)
    return {name: _summed(own, len(texts), name in suspects) for name, own in columns.items()}


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word) for word in _WORD.findall(text.lower()) if word not in _EMPTY_WORDS}


def _cells(row: int, table: Table, text: str, words: set[str], suspects: Collection[str]) -> Iterable[_Cell]:
    spans = [_spans(slot, text) for slot in table]
    trusted = [column_key(slot["slot"]) not in suspects for slot in table]
    others = [span for own, is_trusted in zip(spans, trusted, strict=True) if is_trusted for span in own]
    held = Counter(word for slot in table for word in _stems(slot["value"]) | _stems(slot_words(slot["slot"])))
    said = {word for start, end in others for word in _stems(text[start:end])}
    for slot, own, is_trusted in zip(table, spans, trusted, strict=True):
        if _is_a_copy(slot, text):
            yield _Cell(row, slot, False, False, False)
            continue
        # A cost that equals the price is not stated by it, nor is "oak" by the name "Oak Lane".
        own = [span for span in outside(own, others) if is_trusted or span not in others]
        has_a_word = any(_is_among(word, words - said) for word in _stems(slot["value"])) and answer_of(slot) is None
        is_named = any(word in words - said and held[word] == 1 for word in _stems(slot_words(slot["slot"])))
        yield _Cell(row, slot, bool(own), has_a_word, is_named)


def _spans(slot: Slot, text: str) -> list[Span]:
    found = [] if _is_a_copy(slot, text) else mentions([slot], text)
    return [span for mention in found if not mention.is_subject for span in mention.spans]


def _is_a_copy(slot: Slot, text: str) -> bool:
    return len(slot["value"]) > max(20, _MOST_OF_A_TEXT * len(text)) and not is_subjects_name(slot["slot"])


def _is_among(word: str, words: set[str]) -> bool:
    """A compound is stated by its first part, as "riverside" is by "river"."""
    return word in words or any(word[:end] in words for end in range(5, len(word) - 2))


def _is_short(slot: Slot) -> bool:
    return answer_of(slot) is None and (
        len(slot["value"]) < 3 or not _WORD.search(slot["value"]) and not is_measure(slot)
    )


def _discount_chance(cells: list[_Cell], texts: Sequence[str]) -> None:
    """A bare number or a letter turns up in a text by accident, as the stock 2 does in "two drawers"."""
    found = sum(cell.is_found for cell in cells)
    if found and 2 * found <= len(cells) and all(_is_short(cell.slot) for cell in cells if cell.is_found):
        by_chance = sum(bool(_spans(cell.slot, texts[cell.row - 1])) for cell in cells)
        if found < 2 + 3 * by_chance:
            for cell in cells:
                cell.is_found = False


def _tie_words(columns: dict[str, list[_Cell]], words: Sequence[set[str]]) -> None:
    """Give each word to the value that it goes with most surely, by Fisher's exact test, if that is sure enough."""
    rows_of: dict[str, set[int]] = defaultdict(set)
    for row, own in enumerate(words):
        for word in own:
            rows_of[word].add(row)
    by_value = map_reduce((cell for own in columns.values() for cell in own), lambda cell: cell.trait)
    values = {trait: rows for trait, own in by_value.items() if len(rows := {cell.row for cell in own}) > 2}
    exact = {name: sum(cell.is_found for cell in own) / len(own) for name, own in columns.items()}
    frequent = {word: rows for word, rows in rows_of.items() if len(rows) > 2}
    for rows in frequent.values():
        # Of two columns that go together, the one that is stated anyway explains the word.
        chances = (
            (_chance(rows, own, len(words)), -exact[trait[0]], trait)
            for trait, own in values.items()
            if 2 * len(rows & own) > max(len(own), len(rows))
        )
        chance, _, trait = min(chances, default=(1.0, 0.0, ("", "")))
        if chance * len(frequent) <= _SIGNIFICANT:
            for cell in by_value[trait]:
                cell.is_tied |= cell.row in rows


def _chance(one: set[int], other: set[int], size: int) -> float:
    shared = range(len(one & other), len(one) + 1)
    return sum(comb(len(other), n) * comb(size - len(other), len(one) - n) for n in shared) / comb(size, len(one))


def _summed(cells: list[_Cell], texts: int, is_suspect: bool) -> Stating:
    if is_suspect:  # a flag is named by accident too, and "each one" does not state a 1
        stated = {cell.row for cell in cells if cell.is_found and cell.slot["value"] not in ("0", "1")}
        cells = [_Cell(cell.row, cell.slot, cell.row in stated, False, False) for cell in cells]
    # A "no" may go unsaid, so it counts only where it is said.
    cells = [c for c in cells if answer_of(c.slot) is not False or c.is_found or c.is_tied] or cells
    is_a_number = all(_is_short(cell.slot) or is_measure(cell.slot) for cell in cells)
    is_a_flag = all(answer_of(cell.slot) is not None for cell in cells)

    def share(signs: Iterable[bool]) -> float:
        return sum(signs) / len(cells)

    exact = share(cell.is_found for cell in cells)
    worded = share(cell.is_found or cell.has_a_word or cell.is_tied for cell in cells)
    named = share(cell.is_found or cell.has_a_word or cell.is_tied or cell.is_named for cell in cells)
    # "Price" in a text is no sign of a second price, and a word here and there is no sign of anything.
    is_shown = exact or (not is_a_number and worded >= 0.3) or (is_a_flag and named >= 0.5)
    loose = 0.0 if not is_shown else exact if is_a_number else named
    return Stating(exact, loose, len({cell.row for cell in cells if cell.is_found}) / texts)
