"""Measure a data set as the paper's Table 3 does, and warn if its references are not fit to imitate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from irltt.faithfulness.matching import mentions, reference_recall
from irltt.faithfulness.sentences import sentences_of
from irltt.faithfulness.typed import answer_of, is_required
from irltt.prepare.filtering import count_examples, precisions
from irltt.tables.example import Example, Table, is_context

_FIT = 0.9  # a recall or a precision under this is worth a warning


def describe(examples: Sequence[Example], ner_model: str | None = None) -> dict[str, Any]:
    """Return the figures by name, and a list of sentences under "warnings"."""
    stats: dict[str, Any] = {
        **count_examples(examples),
        "tables_without_reference": sum(not example.references for example in examples),
        "slot_types": len({slot["slot"] for example in examples for slot in example.table}),
        "slots_per_table": fmean(len(example.table) for example in examples),
        "duplicate_tables": len(examples) - len({_identity(example.table) for example in examples}),
    }
    if stats["references"]:
        stats |= _of_references(examples, ner_model)
    required = {slot["slot"] for example in examples for slot in example.table if not is_context(slot)}
    return stats | {"warnings": _warnings(stats, required)}


def _identity(table: Table) -> tuple[object, ...]:
    """Leave the aliases out: they follow from the values, and can be many."""
    return tuple((slot["slot"], slot["value"], slot["row"], slot.get("subject"), slot.get("role")) for slot in table)


def _of_references(examples: Sequence[Example], ner_model: str | None) -> dict[str, Any]:
    totals: Counter[str] = Counter()
    recalls: list[float] = []
    by_column: dict[str, list[bool]] = defaultdict(list)
    for example in examples:
        units = example.extra.get("units")  # WikiPerson's files count a value or an entity as one word
        for text in example.references:
            words = units if isinstance(units, int) else len(text.split())
            count = len(sentences_of(example.table, text))
            totals.update(words=words, sentences=max(count, 1), slots=len(example.table))
            recalls.append(reference_recall(example.table, text))
            for slot in example.table:
                if is_required(slot) or (is_context(slot) and answer_of(slot) is not False):
                    by_column[slot["slot"]].append(any(m.spans for m in mentions([slot], text) if not m.is_subject))
    column_recalls = {name: fmean(found) for name, found in by_column.items()}
    return {
        "duplicate_references": len(recalls) - len({text for example in examples for text in example.references}),
        "recall": fmean(recalls),
        "precision": fmean(score for scores in precisions(examples, ner_model) for score in scores),
        "sentences_per_reference": totals["sentences"] / len(recalls),
        "slots_per_sentence": totals["slots"] / totals["sentences"],
        "words_per_sentence": totals["words"] / totals["sentences"],
        "words_per_reference": totals["words"] / len(recalls),
        "recall_per_column": dict(sorted(column_recalls.items(), key=lambda pair: pair[1])),
    }


def _warnings(stats: dict[str, Any], required: set[str]) -> list[str]:
    if not stats["references"]:
        return ["There are no references: only the stage rl can train on this (see --text-column)."]
    warnings = []
    if weak := [name for name, share in stats["recall_per_column"].items() if share < _FIT and name in required]:
        warnings.append(
            f"The references often leave out {', '.join(map(repr, weak[:5]))}{' and more' * (len(weak) > 5)}, and a "
            "model will learn to. Give such columns aliases or another role, or set reward_targets."
        )
    if stats["precision"] < _FIT:
        warnings.append(
            "The references hold names or numbers that their tables lack, and a model will learn to invent them. "
            "Add those columns, filter with `irltt data prepare`, or set reward_targets."
        )
    if stats["duplicate_tables"] or stats["duplicate_references"]:
        warnings.append("There are duplicates. `irltt data prepare` and recipes keep them on one side of a split.")
    return warnings
