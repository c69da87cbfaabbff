import irltt.metrics.evaluate_base


class Parent(irltt.metrics.evaluate_base.TableMetric):
    """PARENT (Dhingra et al. 2019), with word-overlap entailment."""

    extras = ("parent",)
