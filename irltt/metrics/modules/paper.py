import irltt.metrics.evaluate_base


class Paper(irltt.metrics.evaluate_base.TableMetric):
    """Mean sentence BLEU, ROUGE-L, their F1 and strict recall, as in Ghosh et al. (2021)."""

    protocol = "paper"
