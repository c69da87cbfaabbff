"""The components that need no model."""

from collections.abc import Sequence
from typing import Any

from irltt.faithfulness import claims, matching, padding
from irltt.metrics import overlap
from irltt.metrics.parent import parent
from irltt.tables.example import Table


class Recall:
    """The share of the table's values that the text mentions or, if `strict`, spells exactly as the table does."""

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict

    def __call__(self, completions: Sequence[str], tables: Sequence[Table], **_: Any) -> list[float]:
        recall = matching.strict_recall if self.strict else matching.recall
        return [recall(table, text) for table, text in zip(tables, completions, strict=True)]


class Precision:
    """The share of the text's numbers, dates and names that the table supports."""

    def __call__(self, completions: Sequence[str], tables: Sequence[Table], **_: Any) -> list[float]:
        return [claims.precision(table, text) for table, text in zip(tables, completions, strict=True)]


class Repetition:
    """The share of the text's trigrams that are distinct."""

    def __call__(self, completions: Sequence[str], **_: Any) -> list[float]:
        return [overlap.repetition(text) for text in completions]


class Concision:
    """The share of the text's mentions of values that are not repeats."""

    def __call__(self, completions: Sequence[str], tables: Sequence[Table], **_: Any) -> list[float]:
        return [padding.concision(table, text) for table, text in zip(tables, completions, strict=True)]


class Bleu:
    """Sentence BLEU-4, from 0 to 1."""

    needs_references = True

    def __call__(self, completions: Sequence[str], references: Sequence[Sequence[str]], **_: Any) -> list[float | None]:
        pairs = zip(completions, references, strict=True)
        return [overlap.sentence_bleu(text, given) if given else None for text, given in pairs]


class Parent:
    """PARENT's F score, from 0 to 1."""

    needs_references = True

    def __call__(
        self, completions: Sequence[str], tables: Sequence[Table], references: Sequence[Sequence[str]], **_: Any
    ) -> list[float | None]:
        return [parent(*row) if row[2] else None for row in zip(tables, completions, references, strict=True)]


class Placement:
    """How far the text leads up to each value with the words that the references use for it."""

    needs_references = True

    def __call__(
        self, completions: Sequence[str], tables: Sequence[Table], references: Sequence[Sequence[str]], **_: Any
    ) -> list[float | None]:
        rows = zip(tables, completions, references, strict=True)
        return [padding.placement(*row) if row[2] else None for row in rows]
