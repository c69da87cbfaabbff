"""Turn a set of texts into the scores that are reported, by the protocol "paper", "e2e" or "webnlg"."""

import re
from collections.abc import Callable, Mapping, Sequence
from statistics import harmonic_mean
from typing import Any

import numpy as np
from more_itertools import map_reduce
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from irltt.errors import unknown
from irltt.faithfulness.claims import precision
from irltt.faithfulness.matching import recall, strict_recall
from irltt.metrics.names import EXTRA_METRICS, JUDGED, PROTOCOLS, SCORES
from irltt.metrics.overlap import bleu_statistics, repetition, rouge_l, sentence_bleu
from irltt.metrics.parent import parent
from irltt.tables.example import Example
from irltt.tables.prompts import prompt_of

_UNSEEN_IN_WEBNLG_2017 = {"Artist", "Athlete", "CelestialBody", "MeanOfTransportation", "Politician"}
_13A = Tokenizer13a()
_TOKENIZERS: dict[str, Callable[[str], str]] = {
    "paper": str,
    "e2e": lambda text: _13A(text.lower()),
    "webnlg": lambda text: " ".join(" ".join(re.split(r"(\W)", text.lower())).split()),
}


class Scoresheet:
    """Scores each text once and keeps the results, so that any subset or resample of the texts is quick to sum up.

    Args:
        texts: One description for each of `examples`.
        protocol: "paper", "e2e" or "webnlg"; see docs/metrics.md.
        extras: With "parent" among them, PARENT is computed too.
        perplexities: The perplexity of each text, if their mean is to be reported.
        judged: The judge's result for each text, if its scores are to be reported.
    """

    def __init__(
        self,
        texts: Sequence[str],
        examples: Sequence[Example],
        protocol: str = "paper",
        extras: Sequence[str] = (),
        perplexities: Sequence[float] | None = None,
        judged: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise unknown("protocol", protocol, PROTOCOLS)
        for name in set(extras) - set(EXTRA_METRICS):
            raise unknown("metric", name, EXTRA_METRICS)
        self.examples, self.protocol = examples, protocol
        rows = [_score(text, example, protocol, extras) for text, example in zip(texts, examples, strict=True)]
        self.parts = {}  # for each score, a row for each text; NaN where the score does not apply to the text
        for name in dict.fromkeys(name for row in rows for name in row):
            blank = np.full_like(next(row[name] for row in rows if name in row), np.nan, dtype=float)
            self.parts[name] = np.array([row.get(name, blank) for row in rows], dtype=float)
        if perplexities is not None:
            self.parts["perplexity"] = np.array(perplexities, dtype=float)
        if judged is not None:
            self.parts |= {name: np.array([result[name] for result in judged], dtype=float) for name in JUDGED}
            self.parts["ready"] = np.array([result["verdict"] == "ready" for result in judged], dtype=float)

    def figures(self, rows: Sequence[int] | np.ndarray | slice = slice(None)) -> dict[str, float]:
        """Return the scores of all the texts, or of those in `rows`. A row that is listed twice counts twice."""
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
        return {name: figures[name] for name in (*SCORES, *EXTRA_METRICS, "ready", "overall") if name in figures}

    def by_category(self) -> dict[str, dict[str, float]]:
        """Return the scores of each category and, for WebNLG, of the seen and the unseen categories together."""
        categories = [example.column("category") or "(none)" for example in self.examples]
        groups = dict(sorted(map_reduce(range(len(categories)), categories.__getitem__).items()))
        if self.protocol == "webnlg" and (unseen := _UNSEEN_IN_WEBNLG_2017 & groups.keys()) and unseen != groups.keys():
            sides = {"seen": groups.keys() - unseen, "unseen": unseen}
            groups = {side: [row for name in names for row in groups[name]] for side, names in sides.items()} | groups
        return {name: {"tables": len(rows), **self.figures(rows)} for name, rows in groups.items()}

    def against(self, baseline: "Scoresheet", resamples: int = 1000, seed: int = 0) -> dict[str, dict[str, float]]:
        """Return each score's difference from the baseline's, with a 95% paired bootstrap interval over the tables."""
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
    if example.table and not prompt_of(example.table):
        row["recall"] = (strict_recall if protocol == "paper" else recall)(example.table, text)
        row["precision"] = precision(example.table, text)
    if example.references:
        words, references = _TOKENIZERS[protocol](text), list(map(_TOKENIZERS[protocol], example.references))
        if protocol == "webnlg":
            references = [*references, "", ""][:3]  # the challenge used exactly three
        row["bleu"] = 100 * sentence_bleu(words, references) if protocol == "paper" else _bleu_counts(words, references)
        row["rouge_l"] = 100 * rouge_l(words, references)
        if "parent" in extras:
            row["parent"] = 100 * parent(example.table, text, example.references)
    return row


def _bleu_counts(text: str, references: list[str]) -> list[int]:
    """Return a text's BLEU statistics as one row. Summing such rows gives the statistics of a corpus."""
    score = bleu_statistics(text, references)
    return [*score.counts, *score.totals, score.sys_len, score.ref_len]


def _corpus_bleu(totals: np.ndarray) -> float:
    """Return what sacrebleu's `corpus_score` gives for the texts whose statistics sum to `totals`."""
    counts = totals.astype(int).tolist()
    return BLEU.compute_bleu(counts[:4], counts[4:8], *counts[8:]).score
