"""Apply the paper's filter, which keeps tables with enough slot types and references that match their table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from irltt.faithfulness.matching import reference_recall
from irltt.tables.example import Example
from irltt.tables.prepare.entities import precisions


@dataclass
class Thresholds:
    """The limits that a table and its references must reach to pass the filter. The defaults are the paper's."""

    min_slot_types: int = 7
    min_recall: float = 1.0
    min_precision: float = 0.7  # a reference must be above this; 0 lets all through


def filter_examples(
    examples: Sequence[Example], limits: Thresholds, ner_model: str | None
) -> tuple[list[Example], dict[str, dict[str, int]]]:
    """Return the kept examples, and how many tables and references each test dropped. The slow test comes last."""
    wide = [example for example in examples if len({slot["slot"] for slot in example.table}) >= limits.min_slot_types]
    recalls = [[reference_recall(example.table, text) for text in example.references] for example in wide]
    complete = _keep(wide, [[recall >= limits.min_recall for recall in row] for row in recalls])
    precise = complete
    if limits.min_precision:
        scores = precisions(complete, ner_model)
        precise = _keep(complete, [[score > limits.min_precision or score == 1 for score in row] for row in scores])
    counts = [count_examples(kept) for kept in (examples, wide, complete, precise)]
    steps = zip(("slot_types", "recall", "precision"), counts, counts[1:], strict=False)
    return precise, {name: {unit: before[unit] - after[unit] for unit in before} for name, before, after in steps}


def count_examples(examples: Sequence[Example]) -> dict[str, int]:
    """Count the tables and the references."""
    return {"tables": len(examples), "references": sum(len(example.references) for example in examples)}


def _keep(examples: Sequence[Example], passed: list[list[bool]]) -> list[Example]:
    """Keep the references that passed. Drop a table that lost all of them, but keep one that never had any."""
    return [
        replace(example, references=[text for text, good in zip(example.references, row, strict=True) if good])
        for example, row in zip(examples, passed, strict=True)
        if any(row) or not row
    ]
