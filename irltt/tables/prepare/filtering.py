"""The paper's filter: keep tables with enough slot types, and references that are complete and add little."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from irltt.faithfulness.matching import reference_recall
from irltt.tables.example import Example
from irltt.tables.prepare.entities import precisions


@dataclass
class Thresholds:
    min_slot_types: int = 7
    min_recall: float = 1.0
    min_precision: float = 0.7  # a reference must be above this; 0 lets all through


def filter_examples(
    examples: Sequence[Example], limits: Thresholds, ner_model: str | None
) -> tuple[list[Example], dict[str, dict[str, int]]]:
    """What is kept, and how many tables and references each test dropped. The slow test comes last."""
    wide = [example for example in examples if len({slot["slot"] for slot in example.table}) >= limits.min_slot_types]
    complete = _keep(
        wide, [[reference_recall(e.table, text) >= limits.min_recall for text in e.references] for e in wide]
    )
    precise = complete
    if limits.min_precision:
        scores = precisions(complete, ner_model)
        precise = _keep(complete, [[score > limits.min_precision or score == 1 for score in row] for row in scores])
    steps = {"slot_types": (examples, wide), "recall": (wide, complete), "precision": (complete, precise)}
    return precise, {
        name: {unit: n - _count(after)[unit] for unit, n in _count(before).items()}
        for name, (before, after) in steps.items()
    }


def _keep(examples: Sequence[Example], passed: list[list[bool]]) -> list[Example]:
    """A table goes once all its references have. One that never had any stays."""
    return [
        replace(example, references=[text for text, good in zip(example.references, row, strict=True) if good])
        for example, row in zip(examples, passed, strict=True)
        if any(row) or not row
    ]


def _count(examples: Sequence[Example]) -> Counter[str]:
    return Counter(tables=len(examples), references=sum(len(example.references) for example in examples))
