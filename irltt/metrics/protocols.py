"""Scoring protocols: how a set of texts becomes the figures that are reported."""

import re
from collections.abc import Callable, Sequence
from statistics import harmonic_mean

import numpy as np
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from irltt.errors import unknown
from irltt.faithfulness.claims import precision
from irltt.faithfulness.matching import recall, strict_recall
from irltt.metrics.names import EXTRA_METRICS, PROTOCOLS, SCORES
from irltt.metrics.overlap import repetition, rouge_l, sentence_bleu
from irltt.metrics.parent import parent
from irltt.tables.example import Example

_UNSEEN_IN_WEBNLG_2017 = {"Artist", "Athlete", "CelestialBody", "MeanOfTransportation", "Politician"}
_13A = Tokenizer13a()
_TOKENIZERS: dict[str, Callable[[str], str]] = {
    "paper": str,
    "e2e": lambda text: _13A(text.lower()),
    "webnlg": lambda text: " ".join(" ".join(re.split(r"(\W)", text.lower())).split()),
}
_CORPUS_BLEU = BLEU(tokenize="none", effective_order=True, force=True)


class Scoresheet:
    """Each text's part in each figure, so that the figures of any subset or resample follow without rescoring."""

    def __init__(
        self,
        texts: Sequence[str],
        examples: Sequence[Example],
        protocol: str = "paper",
        extras: Sequence[str] = (),
        perplexities: Sequence[float] | None = None,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise unknown("protocol", protocol, PROTOCOLS)
        for name in set(extras) - set(EXTRA_METRICS):
            raise unknown("metric", name, EXTRA_METRICS)
        self.examples, self.protocol = examples, protocol
        rows = [_score(text, example, protocol, extras) for text, example in zip(texts, examples, strict=True)]
        self.parts = {}  # by figure: a row for each text, NaN where the figure does not apply to it
        for name in dict.fromkeys(name for row in rows for name in row):
            blank = np.full_like(next(row[name] for row in rows if name in row), np.nan, dtype=float)
            self.parts[name] = np.array([row.get(name, blank) for row in rows], dtype=float)
        if perplexities is not None:
            self.parts["perplexity"] = np.array(perplexities, dtype=float)

    def figures(self, rows: Sequence[int] | np.ndarray | slice = slice(None)) -> dict[str, float]:
        figures = {}
        for name, parts in self.parts.items():
            if not np.isnan(chosen := parts[rows]).all():
                figures[name] = _corpus_bleu(np.nansum(chosen, 0)) if chosen.ndim == 2 else float(np.nanmean(chosen))
        if "bleu" in figures:
            bleu, rouge = figures["bleu"], figures["rouge_l"]
            figures["f1"] = 2 * bleu * rouge / (bleu + rouge) if bleu else 0.0
        if "parent" in figures and "recall" in figures:
            parts_of_one = [figures["parent"] / 100, figures["recall"], figures["precision"], figures["repetition"]]
            figures["overall"] = 100.0 * harmonic_mean(parts_of_one)
        return {name: figures[name] for name in (*SCORES, *EXTRA_METRICS, "overall") if name in figures}

    def by_category(self) -> dict[str, dict[str, float]]:
        groups: dict[str, list[int]] = {}
        for row, example in enumerate(self.examples):
            groups.setdefault(example.column("category") or "(none)", []).append(row)
        groups = dict(sorted(groups.items()))
        if self.protocol == "webnlg" and (unseen := _UNSEEN_IN_WEBNLG_2017 & groups.keys()) and unseen != groups.keys():
            sides = {"seen": groups.keys() - unseen, "unseen": unseen}
            groups = {side: [row for name in names for row in groups[name]] for side, names in sides.items()} | groups
        return {name: {"tables": len(rows), **self.figures(rows)} for name, rows in groups.items()}

    def against(self, baseline: "Scoresheet", resamples: int = 1000, seed: int = 0) -> dict[str, dict[str, float]]:
        """Each figure less the baseline's, with a 95% paired bootstrap interval over the tables."""
        rng, size = np.random.default_rng(seed), len(self.examples)
        ours, theirs = self.figures(), baseline.figures()
        draws = []
        for _ in range(resamples):
            rows = rng.integers(size, size=size)
            first, second = self.figures(rows), baseline.figures(rows)
            draws.append([first.get(name, np.nan) - second.get(name, np.nan) for name in ours])
        lows, highs = np.nanpercentile(draws, [2.5, 97.5], axis=0).tolist()
        return {
            name: {"baseline": theirs[name], "difference": ours[name] - theirs[name], "low": low, "high": high}
            for name, low, high in zip(ours, lows, highs, strict=True)
        }


def _score(text: str, example: Example, protocol: str, extras: Sequence[str]) -> dict[str, float | list[int]]:
    row: dict[str, float | list[int]] = {"repetition": repetition(text)}
    if example.table:
        row["recall"] = (strict_recall if protocol == "paper" else recall)(example.table, text)
        row["precision"] = precision(example.table, text)
    if example.references:
        words, references = _TOKENIZERS[protocol](text), list(map(_TOKENIZERS[protocol], example.references))
        if protocol == "webnlg":
            references = [*references, "", ""][:3]
        row["bleu"] = 100 * sentence_bleu(words, references) if protocol == "paper" else _bleu_counts(words, references)
        row["rouge_l"] = 100 * rouge_l(words, references)
        if "parent" in extras:
            row["parent"] = 100 * parent(example.table, text, example.references)
    return row


def _bleu_counts(text: str, references: list[str]) -> list[int]:
    score = _CORPUS_BLEU.sentence_score(text, references)
    return [*score.counts, *score.totals, score.sys_len, score.ref_len]


def _corpus_bleu(totals: np.ndarray) -> float:
    counts = totals.astype(int).tolist()
    return BLEU.compute_bleu(counts[:4], counts[4:8], *counts[8:]).score
