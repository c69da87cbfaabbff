"""The metrics as `evaluate` modules. They load from the installed files, with no network."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, ClassVar

import datasets
import evaluate

from irltt.errors import InputError, unknown
from irltt.metrics.names import EXTRA_METRICS, PROTOCOLS
from irltt.metrics.scoring import score_system
from irltt.tables.example import Example
from irltt.tables.io.readers import read_examples


def load_metric(name: str) -> evaluate.Metric:
    """The `evaluate` module `paper`, `e2e`, `webnlg`, `parent` or `perplexity`; see docs/metrics.md."""
    if name not in (*PROTOCOLS, *EXTRA_METRICS):
        raise unknown("metric", name, (*PROTOCOLS, *EXTRA_METRICS))
    return evaluate.load(str(files("irltt.metrics.modules") / f"{name}.py"))


class TableMetric(evaluate.Metric):
    """`compute(predictions=, references=)`, with `tables=` and the options of `score_system` if wanted."""

    protocol: ClassVar[str] = "paper"
    extras: ClassVar[tuple[str, ...]] = ()

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        if "perplexity" in self.extras:
            features = [datasets.Features(predictions=text)]
        else:
            features = [datasets.Features(predictions=text, references=kind) for kind in (datasets.List(text), text)]
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)

    def _compute(
        self, predictions: list[str], references: Sequence[Any] = (), tables: Any = None, **options: Any
    ) -> Any:
        """Without `tables`, only the figures that need none are given."""
        if tables is None and "parent" in self.extras:
            raise InputError("PARENT needs the tables; pass tables=, as for load_tables")
        examples = [Example("", []) for _ in predictions] if tables is None else read_examples(tables)
        if len(examples) != len(predictions):
            raise InputError(f"got {len(predictions)} predictions for {len(examples)} tables")
        for example, given in zip(examples, references, strict=False):
            example.references = [text for text in ([given] if isinstance(given, str) else given) if text]
        return score_system(predictions, examples, self.protocol, self.extras, **options)
