from .errors import InputError as InputError
from .faithfulness.judging.judge import Judge as Judge
from .generation.table_to_text import TableToText as TableToText
from .irl.learner import RewardScores as RewardScores
from .irl.learner import WeightLearner as WeightLearner
from .irl.learner import WeightUpdate as WeightUpdate
from .irl.reward import LearnedReward as LearnedReward
from .metrics.evaluate_module import load_metric as load_metric
from .policies.prompts.format import PromptFormat as PromptFormat
from .runtime.arguments import BaseConfig as BaseConfig
from .runtime.trainer import BaseTrainer as BaseTrainer
from .sheets.dataset import load_tables as load_tables
from .training.config import IRLConfig as IRLConfig
from .training.trainer import IRLTrainer as IRLTrainer

__version__: str
