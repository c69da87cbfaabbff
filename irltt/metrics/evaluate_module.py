"""Offer the metrics through the interface of Hugging Face's `evaluate` library, with no download."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from irltt.errors import InputError, unknown
from irltt.metrics.names import EXTRA_METRICS, JUDGED, PROTOCOLS
from irltt.metrics.system import score_system
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example


def load_metric(name: str) -> evaluate.Metric:
    """Return one of irltt's metrics as an `evaluate` module. See docs/metrics.md for the scores that it computes.

    Args:
        name: The protocol "paper", "e2e" or "webnlg". Or "parent", "perplexity", "support" or "coverage", which add
            that score to "paper".

    Example:
        >>> load_metric("e2e").compute(predictions=["Ada is a poet."], references=["Ada is a poet from London."])
        {'bleu': 47.39..., 'rouge_l': 80.90..., 'f1': 59.77..., 'repetition': 1.0}
    """
    if name not in (*PROTOCOLS, *EXTRA_METRICS):
        raise unknown("metric", name, (*PROTOCOLS, *EXTRA_METRICS))
    metric = TableMetric(config_name=name)
    metric.info.module_name = name  # `evaluate.combine` tells modules apart by this
    return metric


class TableMetric(evaluate.Metric):
    """Scores descriptions of tables when `compute(predictions=, references=)` is called.

    With `tables=`, it also gives the scores that compare a text with its table. `compute` passes `by_category`,
    `baseline`, `language_model` and `judge` on to `score_system`. The module's `config_name` says which metric it is.
    """

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        if self.config_name in ("perplexity", *JUDGED):
            features = [datasets.Features(predictions=text)]
        else:
            features = [datasets.Features(predictions=text, references=kind) for kind in (datasets.List(text), text)]
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)

    def _compute(self, predictions: list[str], references: Sequence = (), tables: Any = None, **options: Any) -> Any:
        if tables is None and self.config_name in ("parent", *JUDGED):
            name = self.config_name.replace("parent", "PARENT")
            raise InputError(f"{name} needs the tables; pass tables=, as for load_tables")
        examples = [Example("", []) for _ in predictions] if tables is None else read_examples(tables)
        if len(examples) != len(predictions):
            raise InputError(f"got {len(predictions)} predictions for {len(examples)} tables")
        for example, given in zip(examples, references, strict=False):
            example.references = [text for text in ([given] if isinstance(given, str) else given) if text]
        protocol, extras = (self.config_name, []) if self.config_name in PROTOCOLS else ("paper", [self.config_name])
        return score_system(predictions, examples, protocol, extras, **options)
