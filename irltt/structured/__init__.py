"""Energy networks that learn from a reward: SG-SPEN, R-SPEN and DVN. See docs/structured.md."""

from irltt.structured.config import SPENConfig
from irltt.structured.multilabel import MultiLabel
from irltt.structured.predictor import Predictor
from irltt.structured.programs import Programs
from irltt.structured.tagging import Tagging
from irltt.structured.trainer import SPENTrainer

__all__ = ["MultiLabel", "Predictor", "Programs", "SPENConfig", "SPENTrainer", "Tagging"]
