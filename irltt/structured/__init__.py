"""Train structured prediction energy networks (SPENs) from a reward, by SG-SPEN, R-SPEN or DVN.

A network gives each pair of an input and an output an energy, and predicts by looking for an output of low energy.
The methods and the equation numbers are those of Rooshenas et al. (NeurIPS 2019). See docs/structured.md.
"""

from irltt.structured.config import SPENConfig
from irltt.structured.multilabel import MultiLabel
from irltt.structured.predictor import Predictor
from irltt.structured.programs import Programs
from irltt.structured.tagging import Tagging
from irltt.structured.trainer import SPENTrainer

__all__ = ["MultiLabel", "Predictor", "Programs", "SPENConfig", "SPENTrainer", "Tagging"]
