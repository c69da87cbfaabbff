import irltt.metrics.evaluate_base


class Webnlg(irltt.metrics.evaluate_base.TableMetric):
    """Corpus BLEU as in the WebNLG 2017 challenge."""

    protocol = "webnlg"
