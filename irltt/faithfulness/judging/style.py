"""Learn the phrases that recur across approved descriptions. They are a shop's voice, and no claim to a judge.

A text is read as words, with `{column}` for each value of its table and `|` for each stop or comma. A run of three of
these is house style if the descriptions of enough different tables have it. So "weighs {weight}" can be house style,
and this never excuses "weighs {size}". Only digests of the runs are kept, so that a shared model shows no one's prose.
"""

import functools
import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import comb
from pathlib import Path
from typing import Any, NamedTuple

from more_itertools import consecutive_groups, sliding_window

from irltt.errors import reading
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.typed import answer_of
from irltt.faithfulness.variety import Catalogue, Sameness
from irltt.pretrained.loading import find_file, loading
from irltt.pretrained.saved import STYLE_FILE, SavedWriter
from irltt.storage.files import read_json, write_json
from irltt.tables.example import Example, Slot, Table, column_key
from irltt.tables.prompts import prompt_of

_FEWEST_TABLES, _LEAST_SHARE, _MOST_TABLES = 3, 0.02, 500
_CHANCE = 0.002  # a phrase and a value that meet more often than this explains belong together
_BREAK, _ALWAYS = "|", ""
_TOKEN = re.compile(r"(?P<word>\w+(?:['’]\w+)?)|[.,;:!?\n—。，！？]|\s[-–]\s")


class _Token(NamedTuple):
    key: str
    start: int
    end: int


class HouseStyle:
    """The phrases that a user's approved descriptions share, whatever the row.

    A phrase that goes with one value, as "wash it by hand" may, is house style only for tables that have that value.

    Args:
        phrases: For the digest of each run of three words, the digests of the columns or values that it may go with.
        sameness: How alike those descriptions are, which is how alike generated texts may be.

    Example:
        >>> from irltt.sheets.sheet import read_examples
        >>> rows = [{"name": name, "text": f"{name} is a joy to own."} for name in ("Alva", "Brio", "Cora")]
        >>> style = HouseStyle.learn(read_examples(rows))
        >>> style.spans([{"slot": "name", "value": "Dag", "row": 1}], "Dag is a joy to own. It is waterproof.")
        [(0, 20)]
    """

    def __init__(self, phrases: Mapping[str, Iterable[str]] | None = None, sameness: Sameness | None = None) -> None:
        self.sameness = sameness
        self.phrases = {words: sorted(set(conditions)) for words, conditions in sorted((phrases or {}).items())}

    def __bool__(self) -> bool:
        return bool(self.phrases or self.sameness)

    def __add__(self, other: "HouseStyle") -> "HouseStyle":
        both = self.phrases | other.phrases
        return HouseStyle(
            {words: self.phrases.get(words, []) + both[words] for words in both}, self.sameness or other.sameness
        )

    @classmethod
    def learn(cls, examples: Iterable[Example]) -> "HouseStyle":
        """Find the phrases in the references of at least three different tables, and of 2% of all."""
        described = list({repr(each.table): each for each in examples if _shows_a_voice(each)}.values())
        described = described[:: -(-len(described) // _MOST_TABLES) or 1]
        rows: dict[str, set[int]] = defaultdict(set)
        for number, each in enumerate(described):
            for words in _trigrams(_tokens(each.table, each.references[0])):
                rows[words].add(number)
        traits = [_traits(each.table) for each in described]
        overall = Counter(trait for own in traits for trait in own)
        condition = functools.cache(lambda own: _condition([traits[number] for number in own], overall, len(traits)))
        fewest = max(_FEWEST_TABLES, _LEAST_SHARE * len(described))
        phrases = {_digest(words): [condition(frozenset(own))] for words, own in rows.items() if len(own) >= fewest}
        return cls(phrases, Catalogue((each.table, each.references[0]) for each in described).sameness())

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **hub: Any) -> "HouseStyle":
        """Load the style that was saved with a model, in a folder or on the Hub. It is empty if the model has none."""
        name = SavedWriter.folder_in(os.fspath(name)) or name if SavedWriter.is_all_of(os.fspath(name)) else name
        with loading(name := os.path.expanduser(name)):
            path = find_file(name, STYLE_FILE, **hub)
        with reading(path, "a house style"):
            content = read_json(path) if path else {"phrases": {}}
            return cls(content["phrases"], Sameness(*own) if (own := content.get("sameness")) else None)

    def save(self, folder: Path) -> None:
        if self.phrases or self.sameness:
            write_json(folder / STYLE_FILE, {"phrases": self.phrases, "sameness": self.sameness})

    def share(self, table: Table, text: str) -> float:
        """Return the share of the text's runs of three words that are house phrases."""
        runs = _trigrams(_tokens(table, text))
        traits = _traits(table) | {_ALWAYS}
        return sum(not traits.isdisjoint(self.phrases.get(_digest(words), ())) for words in runs) / max(1, len(runs))

    def spans(self, table: Table, text: str) -> list[Span]:
        """Return the stretches of `text` that are made of house phrases alone."""
        if not self.phrases:
            return []
        tokens, traits = _tokens(table, text), _traits(table) | {_ALWAYS}
        conditions = (self.phrases.get(_digest(words), ()) for words in _trigrams(tokens))
        runs = map(list, consecutive_groups(at for at, own in enumerate(conditions) if not traits.isdisjoint(own)))
        return [(tokens[run[0]].start, tokens[run[-1] + 2].end) for run in runs]


def _shows_a_voice(example: Example) -> bool:
    """What irltt derived is not the user's, and an answer to a prompt has no values to tell from its phrases."""
    return bool(example.references) and not example.is_derived and not prompt_of(example.table)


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


def _trigrams(tokens: list[_Token]) -> list[str]:
    return [" ".join(keys) for keys in sliding_window((token.key for token in tokens), 3)]


def _digest(words: str) -> str:
    return hashlib.blake2b(words.encode(errors="replace"), digest_size=8).hexdigest()


def _traits(table: Table) -> set[str]:
    """List what a phrase may go with: each column that the table has, and each of its values."""
    cells = [(column_key(slot["slot"]), answer_of(slot), slot["value"].lower()) for slot in table]
    values = {f"{name}: {value if answer is None else ('no', 'yes')[answer]}" for name, answer, value in cells}
    return set(map(_digest, values | {name for name, _, _ in cells}))


def _condition(tables: list[set[str]], overall: Counter[str], size: int) -> str:
    """Return the trait that the phrase's `tables` share beyond chance, by Fisher's exact test, if there is one."""
    drawn = len(tables)

    def chance(trait: str, count: int) -> float:
        ways = (comb(overall[trait], own) * comb(size - overall[trait], drawn - own) for own in range(count, drawn + 1))
        return sum(ways) / comb(size, drawn)

    counts = Counter(trait for traits in tables for trait in traits)
    chances = [(chance(trait, count), trait) for trait, count in counts.items() if 2 * count > drawn]
    least, trait = min(chances, default=(1.0, _ALWAYS))
    return trait if least <= _CHANCE else _ALWAYS
