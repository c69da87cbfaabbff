"""Score the texts of one system. `irltt evaluate` and `load_metric` both call this."""

from collections.abc import Sequence
from typing import Any

from irltt.metrics.names import JUDGED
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
    judge: Any = None,
) -> dict[str, Any]:
    """Return the scores of `texts`, which hold one description for each of `examples`.

    Args:
        protocol: "paper", "e2e" or "webnlg". It decides how words are split and how BLEU and recall are computed.
        metrics: Further scores to compute: any of "parent", "perplexity", "support" and "coverage".
        by_category: Add the scores of each category, under "categories".
        baseline: Another system's texts. The differences from it are added under "against_baseline".
        language_model: The model for perplexity, in place of GPT-2.
        judge: A `Judge`, or the name of its model, in place of the default one. It adds "support" and "coverage".
    """
    perplexities = None
    if "perplexity" in metrics:
        from irltt.metrics.perplexity import GPT2, LanguageModel  # it needs torch, as the judge does

        perplexities = LanguageModel(language_model or GPT2).perplexities
    if judge or set(JUDGED) & set(metrics):
        from irltt.faithfulness.judging.judge import as_judge
        from irltt.faithfulness.judging.style import HouseStyle

        judge = as_judge(judge or True, HouseStyle.learn(examples))

    def sheet(system: Sequence[str]) -> Scoresheet:
        judged = judge(examples, system) if judge else None
        return Scoresheet(system, examples, protocol, metrics, perplexities(system) if perplexities else None, judged)

    scores = sheet(texts)
    result: dict[str, Any] = scores.figures()
    if by_category:
        result["categories"] = scores.by_category()
    if baseline is not None:
        result["against_baseline"] = scores.against(sheet(baseline))
    return result
