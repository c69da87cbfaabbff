"""PARENT (Dhingra et al. 2019) with word-overlap entailment: n-grams against the table and the reference."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from irltt.metrics.overlap import ORDERS, common_subsequence, ngrams
from irltt.tables.example import Table

Words = Sequence[str]

_SMOOTHING = 1e-5


def parent(table: Table, text: str, references: Sequence[str]) -> float:
    """The F score, from 0 to 1, against the reference that gives the best. Words are lower-cased."""
    entries = [_words(f"{slot.get('subject', '')} {slot['value']}") for slot in table]
    return max(parent_f(_words(text), _words(reference), entries) for reference in references)


def parent_f(text: Words, reference: Words, entries: Sequence[Words], table_weight: float | None = 0.5) -> float:
    """`table_weight` is the paper's λ. With `None` it is the share of the table that the reference leaves out."""
    known = {word for entry in entries for word in entry}
    precisions, recalls = zip(*(_order(ngrams(text, n), ngrams(reference, n), known) for n in ORDERS), strict=True)
    precision, reference_recall = _geometric_mean(precisions), _geometric_mean(recalls) or _SMOOTHING
    if table_weight is None:
        table_weight = 1 - _table_recall(reference, entries)
    recall = reference_recall ** (1 - table_weight) * (_table_recall(text, entries) or _SMOOTHING) ** table_weight
    return 2 * precision * recall / (precision + recall)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text.lower())


def _order(text: Counter[tuple[str, ...]], reference: Counter[tuple[str, ...]], known: set[str]) -> tuple[float, float]:
    def entailed(counts: Counter[tuple[str, ...]]) -> float:
        return sum(count * sum(word in known for word in gram) / len(gram) for gram, count in counts.items())

    shared, wanted = text & reference, entailed(reference)
    precision = (shared.total() + entailed(text - reference)) / text.total() if text else 0.0
    return precision, entailed(shared) / wanted if wanted else 1.0


def _geometric_mean(scores: Sequence[float]) -> float:
    """Only the orders above the first are smoothed."""
    return math.prod([scores[0], *(score or _SMOOTHING for score in scores[1:])]) ** (1 / len(scores))


def _table_recall(words: Words, entries: Sequence[Words]) -> float:
    return fmean(common_subsequence(entry, words) / len(entry) for entry in entries)
