"""Train table-to-text generators by inverse reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irltt.generation.table_to_text import TableToText
    from irltt.metrics.evaluate_module import load_metric
    from irltt.tables.io.dataset import load_tables
    from irltt.training.config import IRLConfig
    from irltt.training.trainer import IRLTrainer

__version__ = "0.1.0"
__all__ = ["IRLConfig", "IRLTrainer", "TableToText", "load_metric", "load_tables"]

# Imported on first use, so that `irltt --help` and `irltt data` start without torch.
_HOMES = {
    "IRLConfig": "irltt.training.config",
    "IRLTrainer": "irltt.training.trainer",
    "TableToText": "irltt.generation.table_to_text",
    "load_metric": "irltt.metrics.evaluate_module",
    "load_tables": "irltt.tables.io.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irltt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
