import irltt.metrics.evaluate_base


class E2e(irltt.metrics.evaluate_base.TableMetric):
    """Corpus BLEU as in the E2E NLG challenge."""

    protocol = "e2e"
