"""Word-overlap scores of one text, each from 0 to 1. Words are split on white space, and case is kept."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

ORDERS = (1, 2, 3, 4)
_ROUGE_BETA = 1.2


def ngrams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[i:] for i in range(n)), strict=False))


@lru_cache(maxsize=256)  # a table's samples are scored one after another
def _reference_counts(references: tuple[str, ...]) -> Counter[tuple[str, ...]]:
    counts: Counter[tuple[str, ...]] = Counter()
    for reference in references:
        for n in ORDERS:
            counts |= ngrams(reference.split(), n)
    return counts


def sentence_bleu(text: str, references: Sequence[str]) -> float:
    """Unsmoothed BLEU-4, with the brevity penalty of the reference closest in length."""
    words = text.split()
    allowed = _reference_counts(tuple(references))
    product = 1.0
    for n in ORDERS:
        counts = ngrams(words, n)
        product *= (counts & allowed).total() / max(counts.total(), 1)
    if product == 0:
        return 0.0
    lengths = sorted(len(reference.split()) for reference in references)
    closest = min(lengths, key=lambda length: abs(length - len(words)))
    return product ** (1 / len(ORDERS)) * math.exp(min(0, 1 - closest / len(words)))


def common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest one, with a row of the usual table held as the bits of an integer."""
    positions: dict[str, int] = {}
    for index, word in enumerate(first):
        positions[word] = positions.get(word, 0) | 1 << index
    row = full = (1 << len(first)) - 1
    for word in second:
        matches = row & positions.get(word, 0)
        row = ((row + matches) | (row - matches)) & full
    return len(first) - row.bit_count()


def rouge_l(text: str, references: Sequence[str]) -> float:
    """ROUGE-L F, from the best precision and the best recall over the references."""
    words = text.split()
    shared = [(common_subsequence(words, other), len(other)) for other in map(str.split, references)]
    if not any(common for common, _ in shared):
        return 0.0
    precision = max(common for common, _ in shared) / len(words)
    recall = max(common / length for common, length in shared if length)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def repetition(text: str) -> float:
    """The share of distinct trigrams, so higher is better. An empty text gets 0: silence must not pay."""
    words = text.split()
    trigrams = ngrams(words, 3)
    return len(trigrams) / trigrams.total() if trigrams else float(bool(words))
