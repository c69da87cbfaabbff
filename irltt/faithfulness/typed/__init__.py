"""Read the values that have a type: a yes or a no, a quantity with its unit, and money with its currency."""

from irltt.faithfulness.typed.answers import answer_of, is_required
from irltt.faithfulness.typed.cells import is_measure, spoken

__all__ = ["answer_of", "is_measure", "is_required", "spoken"]
