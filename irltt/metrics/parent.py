"""Compute PARENT (Dhingra et al. 2019), which compares a text's n-grams with both its table and its reference.

This is the variant with word-overlap entailment: the table entails an n-gram by the share of its words that it holds.
"""

import math
import re
from collections.abc import Sequence
from statistics import fmean

from rapidfuzz.distance import LCSseq

from irltt.faithfulness.terms import Ngrams, ngrams
from irltt.tables.example import Table

Words = Sequence[str]

_SMOOTHING = 1e-5


def parent(table: Table, text: str, references: Sequence[str]) -> float:
    """Return the F score, from 0 to 1, against the reference that gives the highest. Case is ignored."""
    entries = [_words(f"{slot.get('subject', '')} {slot['value']}") for slot in table]
    return max(parent_f(_words(text), _words(reference), entries) for reference in references)


def parent_f(text: Words, reference: Words, entries: Sequence[Words], table_weight: float | None = 0.5) -> float:
    """Return the F score against one reference. `entries` holds the words of each of the table's values.

    `table_weight` is the paper's λ. If it is `None`, the share of the table that the reference leaves out is used.
    """
    known = {word for entry in entries for word in entry}
    by_order = [_ngram_scores(ngrams(text, n), ngrams(reference, n), known) for n in (1, 2, 3, 4)]
    precision, reference_recall = map(_geometric_mean, zip(*by_order, strict=True))
    reference_recall = reference_recall or _SMOOTHING
    if table_weight is None:
        table_weight = 1 - _table_recall(reference, entries)
    recall = reference_recall ** (1 - table_weight) * (_table_recall(text, entries) or _SMOOTHING) ** table_weight
    return 2 * precision * recall / (precision + recall)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text.lower())


def _ngram_scores(text: Ngrams, reference: Ngrams, known: set[str]) -> tuple[float, float]:
    """Return the precision and the recall for n-grams of one length. `known` holds the words of the table."""

    def entailed(counts: Ngrams) -> float:
        return sum(count * sum(word in known for word in gram) / len(gram) for gram, count in counts.items())

    shared, wanted = text & reference, entailed(reference)
    precision = (shared.total() + entailed(text - reference)) / text.total() if text else 0.0
    return precision, entailed(shared) / wanted if wanted else 1.0


def _geometric_mean(scores: Sequence[float]) -> float:
    """A score of zero is smoothed, except that of the unigrams, which comes first."""
    return math.prod([scores[0], *(score or _SMOOTHING for score in scores[1:])]) ** (1 / len(scores))


def _table_recall(words: Words, entries: Sequence[Words]) -> float:
    return fmean(LCSseq.similarity(entry, words) / len(entry) for entry in entries)
