"""This module names the protocols and their scores. It imports nothing, so that `irltt --help` starts quickly."""

PROTOCOLS = ("paper", "e2e", "webnlg")
REFERENCE_SCORES = ("bleu", "rouge_l", "f1")  # from 0 to 100, as PARENT is
SCORES = (*REFERENCE_SCORES, "recall", "precision", "repetition")
WITH_PARENT = ("parent", "overall")  # the second is the harmonic mean of PARENT, recall, precision and repetition
JUDGED = ("support", "coverage")  # to ask for either gives both, and "ready", the share of texts with that verdict
EXTRA_METRICS = ("parent", "perplexity", *JUDGED)


def format_score(name: str, value: float) -> str:
    """Format a score for print: with two decimals on a scale up to 100, and with three on a scale up to 1."""
    if isinstance(value, int):
        return str(value)
    return f"{value:.{2 if name in (*REFERENCE_SCORES, 'parent', 'perplexity') or abs(value) > 1 else 3}f}"
