"""This module names the protocols and their scores. It imports little, so that `irltt --help` starts quickly."""

from typing import Any

PROTOCOLS = ("paper", "e2e", "webnlg")
REFERENCE_SCORES = ("bleu", "rouge_l", "f1")  # from 0 to 100, as PARENT is
SCORES = (*REFERENCE_SCORES, "recall", "precision", "repetition")
WITH_PARENT = ("parent", "overall")  # the second is the harmonic mean of PARENT, recall, precision and repetition
JUDGED = ("support", "coverage")  # to ask for either gives both, and "ready", the share of texts with that verdict
EXTRA_METRICS = ("parent", "perplexity", *JUDGED)
WEIGHT_HEADINGS = ("reward", "weight", "95% interval", "influence")


def format_weight(value: float) -> str:
    """Format a reward weight with three decimals, or with three digits if its reward's scale makes it smaller."""
    return f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value + 0.0:.3f}"


def format_interval(bounds: tuple[float, float]) -> str:
    return " to ".join(map(format_weight, bounds))


def weight_rows(weights: dict[str, float], evidence: dict[str, Any]) -> list[list[str]]:
    """Return a row under `WEIGHT_HEADINGS` for each reward. Its influence is its weight times its spread."""
    return [
        [
            name,
            format_weight(weight),
            format_interval(evidence["intervals"][name]),
            f"{weight * evidence['spreads'][name]:+.2f}",
        ]
        for name, weight in weights.items()
    ]


def format_score(name: str, value: float) -> str:
    """Format a score for print: with two decimals on a scale up to 100, and with three on a scale up to 1."""
    if isinstance(value, int):
        return str(value)
    return f"{value:.{2 if name in (*REFERENCE_SCORES, 'parent', 'perplexity') or abs(value) > 1 else 3}f}"
