"""Train table-to-text generators by inverse reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irltt.generation.table_to_text import TableToText as TableToText
    from irltt.metrics.evaluate_module import load_metric as load_metric
    from irltt.policies.prompts import PromptFormat as PromptFormat
    from irltt.runtime.arguments import BaseConfig as BaseConfig
    from irltt.runtime.trainer import BaseTrainer as BaseTrainer
    from irltt.tables.io.dataset import load_tables as load_tables
    from irltt.training.config import IRLConfig as IRLConfig
    from irltt.training.reward_learning.learner import WeightLearner as WeightLearner
    from irltt.training.reward_learning.learner import WeightUpdate as WeightUpdate
    from irltt.training.trainer import IRLTrainer as IRLTrainer

__version__ = "0.1.0"

# Imported on first use, so that `irltt --help` and `irltt data` start without torch.
_HOMES = {
    "BaseConfig": "irltt.runtime.arguments",
    "BaseTrainer": "irltt.runtime.trainer",
    "IRLConfig": "irltt.training.config",
    "IRLTrainer": "irltt.training.trainer",
    "PromptFormat": "irltt.policies.prompts",
    "TableToText": "irltt.generation.table_to_text",
    "WeightLearner": "irltt.training.reward_learning.learner",
    "WeightUpdate": "irltt.training.reward_learning.learner",
    "load_metric": "irltt.metrics.evaluate_module",
    "load_tables": "irltt.tables.io.dataset",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irltt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
