"""The names of the protocols and of their figures, and how a figure is printed."""

PROTOCOLS = ("paper", "e2e", "webnlg")
REFERENCE_SCORES = ("bleu", "rouge_l", "f1")  # from 0 to 100, as PARENT is
SCORES = (*REFERENCE_SCORES, "recall", "precision", "repetition")
WITH_PARENT = ("parent", "overall")  # the second is the harmonic mean of PARENT, recall, precision and repetition
EXTRA_METRICS = ("parent", "perplexity")


def format_score(name: str, value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.{2 if name in (*REFERENCE_SCORES, *EXTRA_METRICS) or abs(value) > 1 else 3}f}"
