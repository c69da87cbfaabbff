"""Scoring protocols: how a set of texts becomes the figures that are reported."""

from collections.abc import Sequence
from statistics import fmean, harmonic_mean

from irltt.metrics.overlap import repetition, rouge_l, sentence_bleu
from irltt.tables.example import Example
from irltt.tables.matching import recall

REFERENCE_SCORES = ("bleu", "rouge_l", "f1")
PAPER_SCORES = (*REFERENCE_SCORES, "recall", "repetition")


def paper_scores(texts: Sequence[str], examples: Sequence[Example]) -> dict[str, float]:
    """BLEU, ROUGE-L and F1 (0 to 100) over the tables with references; recall and repetition (0 to 1) over all."""
    pairs = list(zip(texts, examples, strict=True))
    scores = {}
    if referenced := [(text, example.references) for text, example in pairs if example.references]:
        scores["bleu"] = 100 * fmean(sentence_bleu(*pair) for pair in referenced)
        scores["rouge_l"] = 100 * fmean(rouge_l(*pair) for pair in referenced)
        scores["f1"] = float(harmonic_mean([scores["bleu"], scores["rouge_l"]]))
    scores["recall"] = fmean(recall(example.table, text) for text, example in pairs)
    scores["repetition"] = fmean(map(repetition, texts))
    return scores


def format_score(name: str, value: float) -> str:
    return (
        str(value) if isinstance(value, int) else f"{value:.{2 if name in REFERENCE_SCORES or abs(value) > 1 else 3}f}"
    )
