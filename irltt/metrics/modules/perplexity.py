import irltt.metrics.evaluate_base


class Perplexity(irltt.metrics.evaluate_base.TableMetric):
    """The mean of the texts' perplexities under GPT-2, or under another language model."""

    extras = ("perplexity",)
