"""Compute PARENT (Dhingra et al. 2019), which compares a text's n-grams with both its table and its reference.

This is the variant with word-overlap entailment: the table entails an n-gram by the share of its words that it holds.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from statistics import fmean

from more_itertools import map_reduce
from rapidfuzz.distance import LCSseq

from irltt.faithfulness.terms import Ngrams, ngrams
from irltt.tables.example import Table

Words = Sequence[str]

_SMOOTHING = 1e-5


def parent(table: Table, text: str, references: Sequence[str]) -> float:
    """Return the F score, from 0 to 1, against the reference that gives the highest. Case is ignored."""
    entries = [_words(f"{slot.get('subject', '')} {slot['value']}") for slot in table]
    return _best_f(_words(text), list(map(_words, references)), entries, table_weight=0.5)


def parent_f(text: Words, reference: Words, entries: Sequence[Words], table_weight: float | None = 0.5) -> float:
    """Return the F score against one reference. `entries` holds the words of each of the table's values.

    `table_weight` is the paper's λ. If it is `None`, the share of the table that the reference leaves out is used.
    """
    return _best_f(text, [reference], entries, table_weight)


def _best_f(text: Words, references: Sequence[Words], entries: Sequence[Words], table_weight: float | None) -> float:
    known = {word for entry in entries for word in entry}
    own, table_recall = [ngrams(text, n) for n in (1, 2, 3, 4)], _table_recall(text, entries) or _SMOOTHING

    def f_score(reference: Words) -> float:
        by_order = [_ngram_scores(counts, ngrams(reference, n), known) for n, counts in enumerate(own, 1)]
        precision, reference_recall = map(_geometric_mean, zip(*by_order, strict=True))
        weight = 1 - _table_recall(reference, entries) if table_weight is None else table_weight
        recall = (reference_recall or _SMOOTHING) ** (1 - weight) * table_recall**weight
        return 2 * precision * recall / (precision + recall)

    return max(map(f_score, references))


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
    places = map_reduce(range(len(words)), words.__getitem__)
    return fmean(_longest_common(entry, words, places) / len(entry) for entry in entries)


def _longest_common(entry: Words, words: Words, places: dict[str, list[int]]) -> int:
    """Return the length of the longest common subsequence. `places` holds the positions of each of `words`.

    Mostly the text has the words that it shares with the entry in the entry's order, which is quick to see.
    """
    shared, last = [places[word] for word in entry if word in places], -1
    for own in shared:
        if own[-1] <= last:
            return LCSseq.similarity(entry, words)
        last = own[bisect_right(own, last)]
    return len(shared)
