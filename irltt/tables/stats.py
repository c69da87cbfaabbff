"""What a data set holds, for `irltt data stats`."""

from collections.abc import Sequence
from statistics import fmean

from irltt.tables.example import Example
from irltt.tables.matching import recall


def describe(examples: Sequence[Example]) -> dict[str, float]:
    pairs = [(example.table, text) for example in examples for text in example.references]
    stats = {
        "tables": len(examples),
        "references": len(pairs),
        "tables_without_reference": sum(not example.references for example in examples),
        "slot_types": len({slot["slot"] for example in examples for slot in example.table}),
        "slots_per_table": fmean(len(example.table) for example in examples),
    }
    if pairs:
        stats["words_per_reference"] = fmean(len(text.split()) for _, text in pairs)
        stats["recall"] = fmean(recall(table, text) for table, text in pairs)
    return stats
