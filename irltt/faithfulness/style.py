"""Learn the phrases that recur across approved descriptions. They are a shop's voice, so a judge takes them for no claim.

A text is read as words, with `{column}` for each value of its table and `|` for each stop or comma. A run of three of
these is house style if the descriptions of enough different tables have it. So "weighs {weight}" can be house style,
and this never excuses "weighs {size}".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import comb
from typing import NamedTuple

from more_itertools import consecutive_groups, sliding_window

from irltt.faithfulness.matching import mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.typed import answer_of
from irltt.tables.example import Example, Slot, Table, column_key

Trigram = tuple[str, ...]

_FEWEST_TABLES, _LEAST_SHARE, _MOST_TABLES = 3, 0.02, 500
_CHANCE = 0.002  # a phrase and a value that meet more often than this explains belong together
_BREAK = "|"
_TOKEN = re.compile(r"(?P<word>\w+(?:['’]\w+)?)|[.,;:!?\n—。，！？]|\s[-–]\s")


class Phrase(NamedTuple):
    """Recurring words. One that goes with a value, as "wash it by hand" does, is house style `only_with` that value."""

    words: str
    only_with: str = ""  # "column" or "column: value"


class _Token(NamedTuple):
    key: str
    start: int
    end: int


class HouseStyle:
    """The phrases that a user's approved descriptions share, whatever the row.

    Example:
        >>> from irltt import load_tables
        >>> rows = [{"name": name, "text": f"{name} is a joy to own."} for name in ("Alva", "Brio", "Cora")]
        >>> examples = [Example(row["id"], row["table"], row["references"]) for row in load_tables(rows)]
        >>> HouseStyle.learn(examples).phrases
        [Phrase(words='| {name} is a joy to own |', only_with='')]
    """

    def __init__(self, phrases: Iterable[Phrase] = ()) -> None:
        self.phrases = list(dict.fromkeys(phrases))
        self._conditions: dict[Trigram, set[str]] = defaultdict(set)
        for phrase in self.phrases:
            for trigram in sliding_window(phrase.words.split(), 3):
                self._conditions[trigram].add(phrase.only_with)

    def __bool__(self) -> bool:
        return bool(self.phrases)

    def __add__(self, other: "HouseStyle") -> "HouseStyle":
        return HouseStyle(self.phrases + other.phrases)

    @classmethod
    def learn(cls, examples: Iterable[Example], least_share: float = _LEAST_SHARE) -> "HouseStyle":
        """Find the phrases in the references of at least three different tables, and of `least_share` of them all."""
        described = list({repr(each.table): each for each in examples if each.references}.values())
        described = described[:: -(-len(described) // _MOST_TABLES) or 1]
        texts = [_trigrams(_tokens(each.table, each.references[0])) for each in described]
        rows: dict[Trigram, set[int]] = defaultdict(set)
        for number, trigrams in enumerate(texts):
            for trigram in trigrams:
                rows[trigram].add(number)
        fewest = max(_FEWEST_TABLES, least_share * len(texts))
        recurring = {trigram: own for trigram, own in rows.items() if len(own) >= fewest}
        traits = [_traits(each.table) for each in described]
        overall = Counter(trait for own in traits for trait in own)
        return cls(
            Phrase(words, _condition([traits[number] for number in own], overall, len(traits)))
            for words, own in _phrases(texts, recurring)
        )

    def spans(self, table: Table, text: str) -> list[Span]:
        """Return the stretches of `text` that are made of house phrases alone."""
        if not self:
            return []
        tokens, traits = _tokens(table, text), _traits(table) | {""}
        known = [at for at, trigram in enumerate(_trigrams(tokens)) if traits & self._conditions.get(trigram, set())]
        runs = [list(run) for run in consecutive_groups(known)]
        return [(tokens[run[0]].start, tokens[run[-1] + 2].end) for run in runs]


def _tokens(table: Table, text: str) -> list[_Token]:
    values = [
        _Token("{subject}" if each.is_subject else _placeholder(each.slot), *span)
        for each in mentions(table, text)
        for span in each.spans
    ]
    words = [_Token((word["word"] or _BREAK).lower().replace("’", "'"), *word.span()) for word in _TOKEN.finditer(text)]
    tokens = [_Token(_BREAK, 0, 0)]
    # The longest comes first, and a value before a word of the same length.
    for token in sorted([*values, *words, _Token(_BREAK, len(text), len(text))], key=lambda own: (own.start, -own.end)):
        if token.start >= tokens[-1].end and (token.key, tokens[-1].key) != (_BREAK, _BREAK):
            tokens.append(token)
    return tokens


def _placeholder(slot: Slot) -> str:
    answer = {True: "=yes", False: "=no", None: ""}[answer_of(slot)]
    return "{" + "_".join(column_key(slot["slot"]).split()) + answer + "}"


def _trigrams(tokens: Sequence[_Token]) -> list[Trigram]:
    return list(sliding_window((token.key for token in tokens), 3))


def _phrases(texts: list[list[Trigram]], recurring: dict[Trigram, set[int]]) -> Iterator[tuple[str, set[int]]]:
    """Join neighbouring trigrams that the same tables have into phrases, and yield each with those tables."""
    seen: set[Trigram] = set()
    for trigrams in texts:
        for rows, group in groupby(trigrams, recurring.get):
            if rows and not seen.issuperset(run := list(group)):
                seen.update(run)
                yield " ".join([*run[0][:2], *(trigram[2] for trigram in run)]), rows


def _traits(table: Table) -> set[str]:
    """List what a phrase may go with: each column that the table has, and each of its values."""
    cells = [(column_key(slot["slot"]), answer_of(slot), slot["value"].lower()) for slot in table]
    values = {f"{name}: {value if answer is None else ('no', 'yes')[answer]}" for name, answer, value in cells}
    return values | {name for name, _, _ in cells}


def _condition(tables: list[set[str]], overall: Counter[str], size: int) -> str:
    """Return the trait that the phrase's `tables` share beyond chance, by Fisher's exact test, if there is one."""
    drawn = len(tables)

    def chance(trait: str, count: int) -> float:
        ways = (comb(overall[trait], own) * comb(size - overall[trait], drawn - own) for own in range(count, drawn + 1))
        return sum(ways) / comb(size, drawn)

    counts = Counter(trait for traits in tables for trait in traits)
    chances = [(chance(trait, count), trait) for trait, count in counts.items() if 2 * count > drawn]
    least, trait = min(chances, default=(1.0, ""))
    return trait if least <= _CHANCE else ""
