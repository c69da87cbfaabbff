"""Score one text by the words that it shares with its references, or repeats itself.

Each score runs from 0 to 1. Words are split on white space, and case is kept.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, BLEUScore

from irltt.faithfulness.terms import ngrams

_ROUGE_BETA = 1.2


@lru_cache(maxsize=256)  # a table's samples are scored one after another
def _bleu_against(*references: str) -> BLEU:
    return BLEU(tokenize="none", force=True, references=[[reference] for reference in references])


def bleu_statistics(text: str, references: Sequence[str]) -> BLEUScore:
    """Have sacrebleu count the text's n-grams, those that match, and the lengths for the brevity penalty."""
    return _bleu_against(*references).corpus_score([text], None)


def sentence_bleu(text: str, references: Sequence[str]) -> float:
    """Return unsmoothed BLEU-4, with the brevity penalty of the reference closest in length."""
    found = bleu_statistics(text, references)
    if not all(found.counts):
        return 0.0
    # sacrebleu's own `score` goes through logarithms and differs in the last digit, which would change a seeded run.
    precisions = [matches / total for matches, total in zip(found.counts, found.totals, strict=True)]
    return math.prod(precisions) ** (1 / 4) * found.bp


def rouge_l(text: str, references: Sequence[str]) -> float:
    """Return ROUGE-L's F score (Lin 2004), from the best precision and the best recall over the references."""
    words = text.split()
    shared = [(LCSseq.similarity(words, other), len(other)) for other in map(str.split, references)]
    if not any(common for common, _ in shared):
        return 0.0
    precision = max(common for common, _ in shared) / len(words)
    recall = max(common / length for common, length in shared if length)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def repetition(text: str) -> float:
    """Return the share of trigrams that are distinct. An empty text gets 0, so that saying nothing does not pay."""
    words = text.split()
    trigrams = ngrams(words, 3)
    return len(trigrams) / trigrams.total() if trigrams else float(bool(words))
