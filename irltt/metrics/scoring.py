"""Score a system: its figures and, if asked, those of each category and its difference from a baseline."""

from collections.abc import Sequence
from typing import Any

from irltt.metrics.protocols import Scoresheet
from irltt.tables.example import Example


def score_system(
    texts: Sequence[str],
    examples: Sequence[Example],
    protocol: str = "paper",
    metrics: Sequence[str] = (),
    by_category: bool = False,
    baseline: Sequence[str] | None = None,
    language_model: str | None = None,
) -> dict[str, Any]:
    fluency: Any = None
    if "perplexity" in metrics:
        from irltt.rewards.perplexity import Perplexity  # the one metric that needs torch

        fluency = Perplexity(language_model) if language_model else Perplexity()

    def sheet(system: Sequence[str]) -> Scoresheet:
        return Scoresheet(system, examples, protocol, metrics, fluency and [-score for score in fluency(system)])

    scores = sheet(texts)
    result: dict[str, Any] = scores.figures()
    if by_category:
        result["categories"] = scores.by_category()
    if baseline is not None:
        result["against_baseline"] = scores.against(sheet(baseline))
    return result
